"""A user's list of images: a table with a column of paths, or a text file with a path on each line."""

from itertools import dropwhile

from scen import images
from scen.datasets.labels import cells
from scen.datasets.labels.tables import ALIASES, plain, read_table
from scen.errors import ScenError

SUFFIXES = (*cells.SUFFIXES, ".txt")


def read_path_list(data: bytes, uri: str) -> list[str]:
    """The distinct paths, with forward slashes."""
    written = _lines(data, uri) if uri.lower().endswith(".txt") else _column(data, uri)
    return list(dict.fromkeys(path.replace("\\", "/").replace("\0", "") for path in written if path))


def _lines(data: bytes, uri: str) -> list[str]:
    lines = (line.strip().strip('"') for line in cells.read_lines(data, uri))  # Windows copies paths quoted.
    return list(dropwhile(lambda line: plain(line) in ("", "image", *ALIASES["image"]), lines))


def _column(data: bytes, uri: str) -> list[str]:
    """The one that staging would take for the image, or else the only one that holds images' names."""
    try:
        _, rows = read_table(data, uri, ("image",), (), {})
    except ScenError:
        return _column_of_images(data, uri)
    return [row["image"] for _, row in rows]


def _column_of_images(data: bytes, uri: str) -> list[str]:
    columns: dict[tuple[int, int], list[str]] = {}
    for number, sheet in enumerate(cells.read_sheets(data, uri)):
        for _, row in sheet:
            for place, cell in enumerate(row):
                if (number, place) in columns or cell.lower().endswith(images.SUFFIXES):
                    columns.setdefault((number, place), []).append(cell)
    if len(columns) != 1:
        raise ScenError(
            f"{uri} has {len(columns) or 'no'} columns of image paths. "
            "Give the one to use the header 'image', on one sheet."
        )
    return columns.popitem()[1]
