"""`scen export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..options import STORE, OwnMethod, RunName, StoreUri


def export(
    run: RunName,
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A new or empty folder.")],
    onnx: Annotated[
        bool, Option("--onnx", help="Add one graph from pixels to probabilities, which needs no PyTorch.")
    ] = False,
    method: OwnMethod = None,
    store: StoreUri = STORE,
) -> None:
    """Write a folder that predicts with no store and no network.

    Example: scen export latest my-model
    """
    from scen.inference.export import export
    from scen.runs.references import find_run
    from scen.store.store import open_store

    opened = open_store(store)
    export(opened, find_run(opened, run), folder, onnx=onnx, method=method)
    print(folder)
