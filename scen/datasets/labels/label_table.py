"""A dataset's rows from its label table, or from several that are parts of one."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from scen.datasets.labels.tables import read_table
from scen.datasets.labels.typed_tables import holds_images, parquet_images
from scen.datasets.rows import (
    Embedded,
    Labels,
    Pair,
    Row,
    counted,
    examples,
    fold,
    is_one_pair,
    parse_split,
    split_in_name,
    tidy_names,
)
from scen.errors import ScenError
from scen.pairs import Split

_LIST = re.compile(r"""\[\s*['"{].*\]|\{\s*['"].*\}""")


class TableFile(NamedTuple):
    key: str  # Its path from the image root.
    uri: str
    read: Callable[[], bytes]


def read_label_table(data: bytes, uri: str, names: Mapping[str, str]) -> tuple[list[Row], str]:
    """The rows, and the image column's header. `names` gives the table's own name for any column."""
    headers, table = read_table(data, uri, ("image", "state", "object"), ("split", "group"), names)
    rows = []
    pairs: dict[Pair, Pair] = {}  # Each pair is checked and kept once, however many rows have it.
    for line, cells in table:
        written = cells["state"], cells["object"]
        pair = pairs.get(written) or pairs.setdefault(written, _pair(written, f"{uri}, row {line}"))
        if all(pair) and not cells["image"]:
            raise ScenError(f"{uri}, row {line}: '{' '.join(pair)}' has no image. Add it, or delete the row.")
        has_split = cells.get("split") and is_one_pair(pair)
        split = parse_split(cells["split"], f"{uri}, row {line}") if has_split else None
        image = cells["image"].replace("\\", "/").replace("\0", "")
        rows.append(Row(image, pair, split, fold(cells["group"]) if "group" in cells else "", line))
    return rows, headers["image"]


def read_tables(tables: list[TableFile], names: Mapping[str, str]) -> Labels:
    folder = posixpath.commonpath([posixpath.dirname(table.key) for table in tables])
    splits = splits_of_tables([table.key for table in tables])
    rows: list[Row] = []
    unlabelled: list[Row] = []
    embedded = []
    for table in tables:
        data = table.read()
        own, column = read_label_table(data, table.uri, names)
        if len(tables) > 1:
            own = [_as_part(row, table.key.removeprefix(f"{folder}/"), splits.get(table.key)) for row in own]
        start = len(rows)
        rows += [row for row in own if row.image and any(row.pair)]
        unlabelled += [row for row in own if not (row.image and any(row.pair))]
        if table.key.lower().endswith(".parquet") and holds_images(data, table.uri, column):
            embedded.append(Embedded(range(start, len(rows)), partial(_images_in, table, column)))
    origin = tables[0].uri + (f" and {counted(len(tables) - 1, 'more table')}" if tables[1:] else "")
    _check_splits([row for row in rows if not row.is_partial], origin)
    shown = examples(row.image or f"row {row.line}" for row in unlabelled)
    note = f"Left out {counted(len(unlabelled), 'row')} with no label or no image: {shown}."
    folders = tuple(dict.fromkeys((folder, posixpath.join(folder, "images"), posixpath.dirname(folder))))
    return Labels(
        origin, rows, folders, None, (note,) if unlabelled else (), tuple(embedded), tuple(unlabelled)
    )


def splits_of_tables(keys: list[str]) -> dict[str, Split]:
    """The split that each table's name or folder gives, if all have one and they are not all the same."""
    named = {key: filter(None, map(split_in_name, reversed(key.split("/")))) for key in keys}
    splits = {key: split for key in keys if (split := next(named[key], None))}
    return splits if len(splits) == len(keys) and len(set(splits.values())) > 1 else {}


def _pair(written: Pair, where: str) -> Pair:
    for noun, text in zip(("state", "object"), written, strict=True):
        if _LIST.fullmatch(text):
            raise ScenError(
                f"{where}: the {noun} is a list of labels, {text:.100}. Write several {noun}s as a|b."
            )
    return tidy_names(written[0]), tidy_names(written[1])


def _as_part(row: Row, key: str, split: Split | None) -> Row:
    """With its path from the folder that the tables share, and not from its own table's or split's."""
    folder, name = posixpath.split(key)
    row = row._replace(split=row.split or split)
    if not row.image:
        return row
    if not folder:
        return row._replace(other_paths=(posixpath.join(posixpath.splitext(name)[0], row.image),))
    if ":" in row.image or row.image.startswith((f"{folder}/", "/")):
        return row
    return row._replace(image=f"{folder}/{row.image}", other_paths=(f"{folder}/images/{row.image}",))


def _check_splits(rows: list[Row], origin: str) -> None:
    unsplit = [row for row in rows if row.split is None]
    if 0 < len(unsplit) < len(rows):
        raise ScenError(
            f"{origin}, row {unsplit[0].line}: the split is empty, though other rows have one. "
            "Write train, val or test in every row, or remove the column to have the images split for you."
        )


def _images_in(table: TableFile, column: str) -> Iterator[tuple[int, bytes]]:
    return parquet_images(table.read(), table.uri, column)
