"""`scen score`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from scen.errors import ScenError

from ..options import Json


def score(
    file: Annotated[
        Path, Argument(metavar="FILE.npz", help="scores [N, P], pairs [P, 2], truth [N] and seen [P].")
    ],
    topk: Annotated[int, Option(min=1, help="A prediction is right if the truth is among this many.")] = 1,
    bias: Annotated[
        float | None, Option(help="A bias chosen on other images, for the deployed figures.")
    ] = None,
    json: Json = False,
) -> None:
    """Evaluate anybody's score matrix by the field's protocol.

    Example: scen score scores.npz --topk 2 --json
    """
    from zipfile import BadZipFile

    import numpy as np

    import scen
    from scen.results.query import Table

    from ..terminal import print_json, print_table

    names = ("scores", "pairs", "truth", "seen")
    try:
        with np.load(file) as arrays:
            matrices = [arrays[name] for name in names]
    except KeyError, ValueError, TypeError, EOFError, BadZipFile:
        raise ScenError(
            f"{file} is not an .npz file of the plain arrays {', '.join(names)}. Save it with numpy.savez."
        ) from None
    metrics = scen.score(*matrices, topk=topk, bias=bias)._asdict()
    if json:
        print_json(metrics)
    else:
        print_table(
            Table(["metric", "value"], [(k, round(v, 2)) for k, v in metrics.items() if v is not None])
        )
