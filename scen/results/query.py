"""Read-only SQL over the store's tables."""

import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from scen.errors import ScenError
from scen.results.mirror import SOURCE, mirror
from scen.store.store import Store

# The keys of schemas.SCHEMAS, which is not imported because pyarrow would double a query's time.
TABLES = ("runs", "metrics", "history", "curves", "predictions", "trials", "importances", "members")

_READING = (duckdb.StatementType.SELECT, duckdb.StatementType.MULTI)  # MULTI is how PIVOT parses.
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}

TableRow = dict[str, Any]


class Table(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]

    def as_dicts(self) -> list[TableRow]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def query(store: Store, sql: str, parameters: Sequence[object] = (), *, runs: Sequence[str] = ()) -> Table:
    """Run one SELECT. With `runs`, the files of all other runs stay unread, which a large store needs."""
    with tempfile.TemporaryDirectory(prefix="scen-") as scratch, duckdb.connect(config=_SETTINGS) as db:
        try:
            db.execute("SET temp_directory = ?", [scratch])
            statements = db.extract_statements(sql)
            if len(statements) != 1 or statements[0].type not in _READING:
                raise ScenError("The tables are read-only. Give one SELECT, such as: SELECT * FROM runs")
            _attach(db, store, sql, runs, Path(scratch))
            db.execute(sql, parameters)
            return Table(_distinct([column[0] for column in db.description]), db.fetchall())
        except duckdb.Error as error:
            raise ScenError(
                f"{error}\nThe tables are {', '.join(TABLES)}. List a table's columns with: DESCRIBE runs"
            ) from None


def _attach(
    db: duckdb.DuckDBPyConnection, store: Store, sql: str, runs: Sequence[str], scratch: Path
) -> None:
    """Make a view of each table that the SQL names, and then bar every other file."""
    named = [table for table in TABLES if re.search(rf"\b{table}\b", sql, re.IGNORECASE)]
    with ThreadPoolExecutor() as pool:
        mirrors = dict(zip(named, pool.map(lambda table: mirror(store, table, runs), named), strict=True))
    if not any(mirrors.values()) and next(store.location.list("results"), None) is None:
        raise ScenError(
            f"{store.uri} holds no results. Run `scen demo` or `scen train DATASET`, "
            "or name another store with --store."
        )
    paths = []
    for table in named or TABLES:  # With none named, SHOW TABLES and "Did you mean" still know them all.
        path = str(mirrors.get(table) or _empty(table, scratch))
        columns = duckdb.SQLExpression(f"COLUMNS(lambda name: name != '{SOURCE}')")
        db.read_parquet(path, hive_partitioning=False).select(columns).create_view(table)
        paths.append(path)
    db.execute("SET allowed_paths = ?", [paths])
    db.execute("SET TimeZone = 'UTC'; SET enable_external_access = false")


def _empty(table: str, scratch: Path) -> Path:
    import pyarrow.parquet as pq

    from scen.results.schemas import SCHEMAS

    path = scratch / f"{table}.parquet"
    pq.ParquetWriter(path, SCHEMAS[table]).close()
    return path


def _distinct(columns: list[str]) -> list[str]:
    """A join can repeat a name, and one of the two would vanish from a row's dict."""
    uses: Counter[str] = Counter()
    names = []
    for column in columns:
        names.append(f"{column}_{uses[column]}" if uses[column] else column)
        uses[column] += 1
    return names
