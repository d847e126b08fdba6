"""`scen predict` and `scen retrieve`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from ..options import STORE, Devices, Json, OwnMethod, StoreUri, grouped

if TYPE_CHECKING:
    from scen import Predictor

    from ..predictions import Predictions

Model = Annotated[
    str,
    Argument(metavar="RUN", help="A run id, a prefix, latest[:NAME], production:NAME or an exported folder."),
]
Images = Annotated[
    list[str], Argument(metavar="IMAGES...", help="Files, folders, s3:// prefixes, or tables of paths.")
]


def share(text: str) -> float:
    """A bare 90 is not taken for a percentage, since 1 could then mean either."""
    with suppress(ValueError):
        if 0 <= (value := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) <= 1:
            return value
    raise BadParameter(
        f"'{text}' is not a share. Give one from 0 to 1, as in 0.9, or a percentage, as in 90%."
    )


@dataclass
class Choosing:
    """How pairs are chosen, for `predict` and `tag` alike."""

    topk: Annotated[int, Option(min=1, help="Pairs for each image.")] = 3
    precision: Annotated[
        float | None,
        Option(parser=share, metavar="P", help="Accept the answers that are right this often, such as 0.9."),
    ] = None
    unseen_share: Annotated[
        float | None,
        Option(parser=share, metavar="S", help="The share of images that show an unseen pair, such as 0.1."),
    ] = None
    pairs: Annotated[str, Option(metavar="feasible|seen|FILE", help="The pairs that may be named.")] = (
        "feasible"
    )
    bias: Annotated[float | None, Option(help="Favour for unseen pairs, in place of their share.")] = None


@dataclass
class Answering:
    """Where the model is, and where its rows go."""

    output: Annotated[Path | None, Option(metavar="FILE", help="Write a .csv or .parquet file.")] = None
    force: Annotated[bool, Option("--force", help="Replace FILE even if it holds no predictions.")] = False
    method: OwnMethod = None
    store: StoreUri = STORE
    devices: Devices = None
    json: Json = False

    def answer(self, run: str, ask: Callable[[Predictor], Predictions]) -> None:
        import scen

        from ..predictions import writer

        write = writer(self.output, self.json, self.force)
        write(ask(scen.load(run, store=self.store, device=self.devices, method=self.method)))


@grouped
def predict(run: Model, images: Images, choosing: Choosing, answering: Answering) -> None:
    """Name the state and the object in each image.

    Example: scen predict latest photos/ --output predictions.csv
    """
    answering.answer(run, lambda model: model.stream(images, **asdict(choosing)))


@grouped
def retrieve(
    run: Model,
    state: Annotated[str, Argument(metavar="STATE")],
    object: Annotated[str, Argument(metavar="OBJECT")],
    images: Images,
    answering: Answering,
    topk: Annotated[int, Option(min=1, help="How many images.")] = 10,
) -> None:
    """Rank images by the probability that they show a pair.

    Example: scen retrieve latest sliced apple photos/ --topk 5
    """
    answering.answer(run, lambda model: model.stream_retrieval(state, object, images, topk=topk))
