"""Parquet and JSON tables, whose cells can be more than text."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from scen.errors import ScenError

NumberedRows = Iterator[tuple[int, Iterable[object]]]  # The header is row 0.

_IMAGES_AT_A_TIME = 64


def parquet_rows(data: bytes, uri: str) -> NumberedRows:
    """A column of images gives their paths, and one of Hugging Face's class numbers their names."""
    import pyarrow as pa

    with _parquet(data, uri) as file:
        columns: dict[str, list[object]] = {}
        for field in file.schema_arrow:
            if _holds_images(field):
                columns[field.name] = _image_names(file, field, uri)
            elif not pa.types.is_nested(field.type) or _lists_text(field):
                values = file.read(columns=[field.name]).column(0).to_pylist()
                names = _class_names(file, field.name)
                columns[field.name] = [names.get(value) for value in values] if names else values
        yield from enumerate([columns, *zip(*columns.values(), strict=True)])


def holds_images(data: bytes, uri: str, column: str) -> bool:
    with _parquet(data, uri) as file:
        return any(field.name == column and _holds_images(field) for field in file.schema_arrow)


def parquet_images(data: bytes, uri: str, column: str) -> Iterator[tuple[int, bytes]]:
    with _parquet(data, uri) as file:
        batches = file.iter_batches(_IMAGES_AT_A_TIME, columns=[column])
        for number, cell in enumerate((cell for batch in batches for cell in batch[0].to_pylist()), start=1):
            if image := cell["bytes"] if isinstance(cell, dict) else cell:
                yield number, image


def json_rows(lines: list[str], uri: str) -> NumberedRows:
    """A list of records, or one record on each line."""
    if not _is_one_a_line(lines, uri):
        records = _record_list(_parse("".join(lines), uri, 1), uri)
    else:
        records = {number: _parse(line, uri, number) for number, line in enumerate(lines, 1) if line.strip()}
    for number, record in records.items():
        if not isinstance(record, dict):
            raise ScenError(f"{uri}, row {number}: found {record!r:.100}. Write an object for each image.")
        if {"data", "annotations"} <= set(record):
            raise ScenError(
                f"{uri} is Label Studio's full JSON, which SCEN does not read. Export JSON-MIN or CSV."
            )
    header = list(dict.fromkeys(name for record in records.values() for name in record))
    yield 0, header
    yield from ((number, map(record.get, header)) for number, record in records.items())


def _is_one_a_line(lines: list[str], uri: str) -> bool:
    """Programs write either form under either suffix, so the first lines decide where they can."""
    starts = [line[0] for line in lines[:2]]
    return starts == ["{", "{"] or not (uri.lower().endswith(".json") or starts[:1] == ["["])


def _parse(text: str, uri: str, first_line: int) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise ScenError(f"{uri}, row {line}: this is not JSON ({error.msg}). Correct the row.") from None


def _record_list(document: object, uri: str) -> dict[int, Any]:
    if isinstance(document, list):
        return dict(enumerate(document, start=1))
    is_coco = isinstance(document, dict) and {"images", "annotations"} <= set(document)
    raise ScenError(
        f"{uri} is {'in COCO format' if is_coco else 'not a list of records'}, which SCEN does not read. "
        "Write a table with image, state and object columns."
    )


@contextmanager
def _parquet(data: bytes, uri: str) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        yield pq.ParquetFile(pa.BufferReader(data))
    except (pa.ArrowException, OSError) as error:
        raise ScenError(f"{uri} is not a readable Parquet file ({error}). Write it again.") from None


def _holds_images(field: Any) -> bool:
    import pyarrow as pa

    if pa.types.is_struct(field.type):
        return "bytes" in field.type.names
    return field.type in (pa.binary(), pa.large_binary(), pa.binary_view())


def _lists_text(field: Any) -> bool:
    return "string" in str(getattr(field.type, "value_type", ""))


def _image_names(file: Any, field: Any, uri: str) -> list[object]:
    paths = [None] * file.metadata.num_rows
    if "path" in getattr(field.type, "names", ()):
        paths = [cell and cell["path"] for cell in file.read(columns=[f"{field.name}.path"])[0].to_pylist()]
    return [path or f"{uri.rpartition('/')[2]}/{number}" for number, path in enumerate(paths, start=1)]


def _class_names(file: Any, column: str) -> dict[int, str]:
    described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    return dict(enumerate(described.get("info", {}).get("features", {}).get(column, {}).get("names", ())))
