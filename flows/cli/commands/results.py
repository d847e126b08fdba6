"""`scen results`."""

from typing import Annotated

from typer import Argument, Option

from scen.errors import ScenError

from ..options import STORE, Format, Json, StoreUri


def results(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="An ablation or a study to compare.")] = None,
    dataset: Annotated[str | None, Option(help="Only this dataset's runs.")] = None,
    format: Format = "table",
    store: StoreUri = STORE,
    json: Json = False,
) -> None:
    """List configs with their seeds' mean and spread, best validation first.

    Example: scen results --format latex
    """
    from scen.results.spread import as_numbers
    from scen.results.summary import summarise, summarise_members
    from scen.store.store import open_store

    from ..terminal import print_as

    if name and dataset:
        raise ScenError("An ablation or a study has one dataset. Give its name or --dataset, not both.")
    opened = open_store(store)
    rows = summarise_members(opened, name) if name else summarise(opened, dataset)
    print_as(as_numbers(rows) if json or format == "csv" else rows, format, json)
