"""Tables as people save them: finding the header, and the columns under their usual names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from scen.datasets.labels.cells import Sheet, read_sheets
from scen.datasets.rows import Pair, Row, fold, parse_split, tidy
from scen.errors import ScenError

# Written without spaces, underscores or hyphens, which do not count in a header.
ALIASES = {
    "image": ("file", "path", "filename", "filepath", "imagepath", "imagefile", "imagename", "img", "photo"),
    "state": ("attr", "attribute"),
    "object": ("obj",),
    "split": ("set", "subset", "partition"),
    "group": ("groupid",),
}
HEADER_ROWS = 50  # Titles and remarks above the header.

Cells = dict[str, str]


class Header(NamedTuple):
    cells: list[str]
    columns: dict[str, int]


def read_label_table(data: bytes, uri: str, names: Mapping[str, str]) -> list[Row]:
    """`names` gives the table's own name for any of image, state, object, split and group."""
    rows = []
    pairs: dict[Pair, Pair] = {}  # One copy of each pair, however many rows have it.
    for line, cells in read_table(data, uri, ("image", "state", "object"), ("split", "group"), names):
        pair = (tidy(cells["state"]), tidy(cells["object"]))
        split = parse_split(cells["split"], f"{uri}, row {line}") if cells.get("split") else None
        image = cells["image"].replace("\\", "/").replace("\0", "")
        rows.append(Row(image, pairs.setdefault(pair, pair), split, fold(cells.get("group", "")), line))
    unsplit = [row for row in rows if row.split is None]
    if 0 < len(unsplit) < len(rows):
        raise ScenError(
            f"{uri}, row {unsplit[0].line}: the split is empty, though other rows have one. "
            "Write train, val or test in every row, or remove the column to have the images split for you."
        )
    return rows


def read_table(
    data: bytes, uri: str, required: Sequence[str], optional: Sequence[str], names: Mapping[str, str]
) -> Iterator[tuple[int, Cells]]:
    """The number and the named cells of each row under the header."""
    header, sheet = _find_table(read_sheets(data, uri), uri, [*required, *names], optional, names)
    for line, values in sheet:
        if values == header.cells:  # Files that were joined end to end.
            continue
        if any(extra := values[len(header.cells) :]):
            raise ScenError(
                f"{uri}, row {line}: '{next(filter(None, extra))}' is in no column. "
                "Put quotation marks around a value that holds the separator."
            )
        cells = {name: values[index] if index < len(values) else "" for name, index in header.columns.items()}
        for name in required:
            if not tidy(cells[name]):
                shown = ", ".join(filter(None, values))[:100]
                raise ScenError(
                    f"{uri}, row {line}: there is no {name} in '{shown}'. Add it, or delete the row."
                )
        yield line, cells


def _find_table(
    sheets: list[Sheet], uri: str, required: list[str], optional: Sequence[str], names: Mapping[str, str]
) -> tuple[Header, Sheet]:
    tables = []
    nearest = Header([], {})
    for sheet in sheets:
        for line, cells in islice(sheet, HEADER_ROWS):
            matches = {name: _matches(cells, name, names) for name in [*required, *optional]}
            header = Header(cells, {name: indices[0] for name, indices in matches.items() if indices})
            if all(matches[name] for name in required):
                _refuse_ambiguity(matches, cells, f"{uri}, row {line}")
                tables.append((header, sheet))
                break
            nearest = max(nearest, header, key=lambda row: (len(row.columns), len(row.cells)))
    if len(tables) > 1:
        raise ScenError(f"{uri} has {len(tables)} sheets with these columns. Put all the rows on one sheet.")
    if not nearest.cells and not tables:
        raise ScenError(f"{uri} is empty. Write a header with {', '.join(required)}, and the rows under it.")
    if not tables:
        missing = [names.get(name, name) for name in dict.fromkeys(required) if name not in nearest.columns]
        raise ScenError(
            f"{uri} has no column named {' or '.join(missing)}. Its header seems to be "
            f"'{', '.join(nearest.cells)[:200]}'. Add or correct the header, or give your own column names, "
            "as in --column state=colour."
        )
    return tables[0]


def _matches(cells: list[str], name: str, names: Mapping[str, str]) -> list[int]:
    """The columns that could be `name`. Its own name wins over an alias, and the user's over both."""
    taken = {_plain(theirs) for ours, theirs in names.items() if ours != name}
    plain = [_plain(cell) for cell in cells]
    choices = [{_plain(names[name])}] if name in names else [{name} - taken, set(ALIASES[name]) - taken]
    for wanted in choices:
        if found := [index for index, cell in enumerate(plain) if cell in wanted]:
            return found
    return []


def _refuse_ambiguity(matches: dict[str, list[int]], cells: list[str], where: str) -> None:
    for name, indices in matches.items():
        if len(indices) > 1:
            raise ScenError(
                f"{where}: the columns {' and '.join(repr(cells[index]) for index in indices)} could each be "
                f"the {name}. Rename one, or choose with --column {name}=NAME."
            )


def _plain(cell: str) -> str:
    return re.sub(r"[ _-]", "", fold(cell))
