"""`scen export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ..options import (
    STORE,
    RunName,
    StoreUri,
)


def export(
    run: RunName,
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A new or empty folder.")],
    store: StoreUri = STORE,
) -> None:
    """Write a folder that predicts with no store and no network.

    Example: scen export latest my-model
    """
    from scen.inference.export import export
    from scen.runs.run import find_run
    from scen.store.store import open_store

    opened = open_store(store)
    export(opened, find_run(opened, run), folder)
    print(folder)
