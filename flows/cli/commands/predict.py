"""`scen predict` and `scen retrieve`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..options import (
    STORE,
    Devices,
    Json,
    OwnMethod,
    StoreUri,
)

Model = Annotated[
    str, Argument(metavar="RUN", help="A run id, a prefix, latest[:NAME] or an exported folder.")
]
Images = Annotated[list[str], Argument(metavar="IMAGES...", help="Files, folders or s3:// prefixes.")]
Force = Annotated[bool, Option("--force", help="Let --output replace a file that holds no predictions.")]
Output = Annotated[Path | None, Option(metavar="FILE", help="Write a .csv or .parquet file.")]


def predict(
    run: Model,
    images: Images,
    topk: Annotated[int, Option(min=1, help="Pairs for each image.")] = 3,
    pairs: Annotated[
        str, Option(metavar="feasible|seen|FILE", help="The pairs that may be named.")
    ] = "feasible",
    bias: Annotated[
        float | None, Option(help="Favour for unseen pairs. By default, validation's choice.")
    ] = None,
    output: Output = None,
    force: Force = False,
    method: OwnMethod = None,
    store: StoreUri = STORE,
    devices: Devices = None,
    json: Json = False,
) -> None:
    """Name the state and the object in each image.

    Example: scen predict latest photos/ --output predictions.csv
    """
    import scen

    from ..predictions import writer

    write = writer(output, json, force)
    write(
        scen.load(run, store=store, device=devices, method=method).stream(
            images, topk=topk, pairs=pairs, bias=bias
        )
    )


def retrieve(
    run: Model,
    state: Annotated[str, Argument(metavar="STATE")],
    object: Annotated[str, Argument(metavar="OBJECT")],
    images: Images,
    topk: Annotated[int, Option(min=1, help="How many images.")] = 10,
    output: Output = None,
    force: Force = False,
    method: OwnMethod = None,
    store: StoreUri = STORE,
    devices: Devices = None,
    json: Json = False,
) -> None:
    """Rank images by the probability that they show a pair.

    Example: scen retrieve latest sliced apple photos/ --topk 5
    """
    import scen

    from ..predictions import writer

    write = writer(output, json, force)
    write(
        scen.load(run, store=store, device=devices, method=method).stream_retrieval(
            state, object, images, topk=topk
        )
    )
