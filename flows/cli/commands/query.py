"""`scen query`."""

from typing import Annotated

from typer import Argument

from ..options import STORE, Format, Json, StoreUri


def query(
    sql: Annotated[str, Argument(metavar="SQL", help="One SELECT, in DuckDB's dialect.")],
    format: Format = "table",
    store: StoreUri = STORE,
    json: Json = False,
) -> None:
    """Query the tables, such as runs, metrics, predictions and tags. "SHOW TABLES" lists them all.

    Example: scen query "SELECT run_id, val_auc FROM runs ORDER BY val_auc DESC"
    """
    from scen.results.query import query
    from scen.store.store import open_store

    from ..terminal import print_as

    print_as(query(open_store(store), sql), format, json)
