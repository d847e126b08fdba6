"""How one result becomes one Parquet file. Only writers import this, as pyarrow is slow to load."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from scen.results.columns import BOOL, FLOAT, INT, TABLES, TEXT, TIME

type Rows = Sequence[Mapping[str, Any]] | pa.Table | pa.RecordBatchReader

_TYPES = {
    TEXT: pa.string(),
    INT: pa.int64(),
    FLOAT: pa.float64(),
    BOOL: pa.bool_(),
    TIME: pa.timestamp("ms", tz="UTC"),
}

SCHEMAS: dict[str, pa.Schema] = {
    table: pa.schema({name: _TYPES[kind] for name, kind in columns.items()})
    for table, columns in TABLES.items()
}


def table_key(table: str, name: str) -> str:
    """Where the result called `name` is published. The key is fixed, so publishing again doubles no row."""
    return f"results/{table}/{name}.parquet"


def to_parquet(table: str, rows: Rows) -> bytes:
    """Rows as a Parquet file with the table's schema. Of a stream, only the compressed bytes are held."""
    schema, file = SCHEMAS[table], io.BytesIO()
    if not isinstance(rows, pa.Table | pa.RecordBatchReader):
        rows = pa.Table.from_pylist(rows, schema)
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for part in [rows] if isinstance(rows, pa.Table) else rows:
            writer.write(part.select(schema.names).cast(schema))
    return file.getvalue()
