"""Tables as people save them: finding the header, and the columns under their usual names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from scen.datasets.labels.cells import Sheet, read_sheets
from scen.datasets.rows import examples, fold
from scen.errors import ScenError

# Written without spaces, underscores or hyphens, which do not count in a header.
ALIASES = {
    "image": ("file", "path", "filename", "filepath", "imagepath", "imagefile", "imagename", "img", "photo"),
    "state": ("attr", "attribute"),
    "object": ("obj",),
    "split": ("set", "subset", "partition"),
    "group": ("groupid",),
}
_IMAGE_IDS = (("imageid", "imageurl"), ("id",))  # Only where no column has one of those names.
_ONE_HOT = {"0", "1", "0.0", "1.0", "-1", "true", "false", ""}
HEADER_ROWS = 50  # Titles and remarks above the header.

Cells = dict[str, str]


class Header(NamedTuple):
    cells: list[str]
    columns: dict[str, int]


def read_table(
    data: bytes, uri: str, required: Sequence[str], optional: Sequence[str], names: Mapping[str, str]
) -> tuple[dict[str, str], Iterator[tuple[int, Cells]]]:
    """Each column's header, and the number and the named cells of each row under it."""
    header, sheet = _find_table(read_sheets(data, uri), uri, [*required, *names], optional, names)
    return {name: header.cells[index] for name, index in header.columns.items()}, _rows(header, sheet, uri)


def _rows(header: Header, sheet: Sheet, uri: str) -> Iterator[tuple[int, Cells]]:
    for line, values in sheet:
        if values == header.cells:  # Files that were joined end to end.
            continue
        if any(extra := values[len(header.cells) :]):
            raise ScenError(
                f"{uri}, row {line}: '{next(filter(None, extra))}' is in no column. "
                "Put quotation marks around a value that holds the separator."
            )
        yield (
            line,
            {name: values[index] if index < len(values) else "" for name, index in header.columns.items()},
        )


def _find_table(
    sheets: list[Sheet], uri: str, required: list[str], optional: Sequence[str], names: Mapping[str, str]
) -> tuple[Header, Sheet]:
    tables = []
    nearest = Header([], {})
    first_rows = []
    for sheet in sheets:
        for line, cells in islice(sheet, HEADER_ROWS):
            matches = {name: _matches(cells, name, names) for name in [*required, *optional]}
            header = Header(cells, {name: indices[0] for name, indices in matches.items() if indices})
            if all(matches[name] for name in required):
                _refuse_ambiguity(matches, cells, f"{uri}, row {line}")
                tables.append((header, sheet))
                break
            first_rows.append(cells)
            nearest = max(nearest, header, key=lambda row: (len(row.columns), len(row.cells)))
    if len(tables) > 1:
        raise ScenError(f"{uri} has {len(tables)} sheets with these columns. Put all the rows on one sheet.")
    if not nearest.cells and not tables:
        raise ScenError(f"{uri} is empty. Write a header with {', '.join(required)}, and the rows under it.")
    if not tables:
        missing = [names.get(name, name) for name in dict.fromkeys(required) if name not in nearest.columns]
        raise ScenError(
            f"{uri} has no column named {' or '.join(missing)}. Its header seems to be "
            f"'{', '.join(nearest.cells)[:200]}'. {_remedy(nearest.cells, first_rows)}"
        )
    return tables[0]


def _remedy(header: list[str], rows: list[list[str]]) -> str:
    """Names the form of the labels, if it is a known one that is not read."""
    body = [row for row in rows[rows.index(header) + 1 :] if len(row) == len(header)]
    columns = {name: {row[index].lower() for row in body} for index, name in enumerate(header)}
    flags = [name for name, values in columns.items() if values - {""} and values <= _ONE_HOT]
    remedy = "Add or correct the header, or give your own column names, as in --column state=colour."
    if len(flags) > 2:
        return (
            f"It has one-hot columns ({examples(flags)}), which SCEN does not read: write each image's state "
            f"in one column and its object in another, and name them as in --column state=colour."
        )
    if joint := [
        name for name in header if plain(name) in ("label", "labels", "class", "pair", "text", "caption")
    ]:
        return f"{remedy} If '{joint[0]}' holds both the state and the object, make two columns of it."
    return remedy


def _matches(cells: list[str], name: str, names: Mapping[str, str]) -> list[int]:
    """The columns that could be `name`. Its own name wins over an alias, and the user's over both."""
    taken = {plain(theirs) for ours, theirs in names.items() if ours != name}
    usual = [(name,), ALIASES[name], *(_IMAGE_IDS if name == "image" else ())]
    choices = [{plain(names[name])}] if name in names else [set(each) - taken for each in usual]
    for wanted in choices:
        if found := [index for index, cell in enumerate(cells) if plain(cell) in wanted]:
            return found
    return []


def _refuse_ambiguity(matches: dict[str, list[int]], cells: list[str], where: str) -> None:
    for name, indices in matches.items():
        if len(indices) > 1:
            raise ScenError(
                f"{where}: the columns {' and '.join(repr(cells[index]) for index in indices)} could each be "
                f"the {name}. Rename one, or choose with --column {name}=NAME."
            )


def plain(cell: str) -> str:
    """What two spellings of one header have in common."""
    return re.sub(r"[ _-]", "", fold(cell))
