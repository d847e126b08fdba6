"""Read-only SQL over the store's tables."""

import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from scen.errors import ScenError
from scen.results.columns import TABLES
from scen.results.mirror import SOURCE, mirror
from scen.store.store import Store

_WRITE = re.compile(rb"(copy|delete|insert|merge|update)\b", re.IGNORECASE)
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
    try:
        with suppress(duckdb.IOException):  # The cache may be deleted at any time, a mirror with it.
            return _run(store, sql, parameters, runs)
        return _run(store, sql, parameters, runs)
    except duckdb.Error as error:
        raise ScenError(
            f"{error}\nThe tables are {', '.join(TABLES)}. List a table's columns with: DESCRIBE runs"
        ) from None


def _run(store: Store, sql: str, parameters: Sequence[object], runs: Sequence[str]) -> Table:
    with tempfile.TemporaryDirectory(prefix="scen-") as scratch, duckdb.connect(config=_SETTINGS) as db:
        db.execute("SET temp_directory = ?", [scratch])
        if not _only_reads(db, sql):
            raise ScenError("The tables are read-only. Give one SELECT, such as: SELECT * FROM runs")
        _attach(db, store, sql, runs)
        db.execute(sql, parameters)
        return Table(_distinct([column[0] for column in db.description]), db.fetchall())


def _only_reads(db: duckdb.DuckDBPyConnection, sql: str) -> bool:
    types = [statement.type for statement in db.extract_statements(sql)]
    if _nests_a_write(sql):
        return False
    if types != [duckdb.StatementType.MULTI]:
        return types == [duckdb.StatementType.SELECT]
    # Any statement with a PIVOT in it has that type. One that only reads is also valid as a subquery.
    try:
        db.extract_statements(f"FROM ({sql.replace(';', ' ')}\n)")
    except duckdb.ParserException:
        return False
    return True


def _nests_a_write(sql: str) -> bool:
    """`WITH done AS (COPY …) SELECT …` has the type of a SELECT."""
    text = sql.encode()  # The tokens' places are in bytes.
    starts = [start for start, kind in duckdb.tokenize(sql) if kind != duckdb.token_type.comment]
    return any(text.startswith(b"(", one) and _WRITE.match(text, two) for one, two in pairwise(starts))


def _attach(db: duckdb.DuckDBPyConnection, store: Store, sql: str, runs: Sequence[str]) -> None:
    """Make a view of each table that the SQL names, and then bar every other file."""
    named = [table for table in TABLES if re.search(rf"\b{table}\b", sql, re.IGNORECASE)]
    with ThreadPoolExecutor() as pool:
        mirrors = dict(zip(named, pool.map(lambda table: mirror(store, table, runs), named), strict=True))
    if not any(mirrors.values()) and next(store.location.list("results"), None) is None:
        raise ScenError(
            f"{store.uri} holds no results. Run `scen demo` or `scen train DATASET`, "
            "or name another store with --store."
        )
    for table in named or TABLES:  # With none named, SHOW TABLES and "Did you mean" still know them all.
        db.execute(f"CREATE VIEW {table} AS {_whole(table, mirrors.get(table))}")
    db.execute("SET allowed_paths = ?", [[str(path) for path in mirrors.values() if path]])
    db.execute("SET TimeZone = 'UTC'; SET enable_external_access = false")


def _whole(table: str, path: Path | None) -> str:
    """SQL for the table with every column, also those that its files are too old to have."""
    nulls = ", ".join(f'NULL::{kind} AS "{name}"' for name, kind in TABLES[table].items())
    sql = f"SELECT {nulls} WHERE false"
    if path:
        file = f"read_parquet({duckdb.ConstantExpression(str(path))}, hive_partitioning = false)"
        sql += f" UNION ALL BY NAME SELECT * EXCLUDE {SOURCE} FROM {file}"
    if table == "runs":  # Runs had no method while there was only one.
        return f"SELECT * REPLACE (coalesce(method, 'scen') AS method) FROM ({sql})"
    return sql


def _distinct(columns: list[str]) -> list[str]:
    """A join can repeat a name, and one of the two would vanish from a row's dict."""
    uses: Counter[str] = Counter()
    names = []
    for column in columns:
        names.append(f"{column}_{uses[column]}" if uses[column] else column)
        uses[column] += 1
    return names
