"""Telling a dataset's label tables from its other files."""

import posixpath
import re
from collections.abc import Collection
from itertools import islice

from scen import images
from scen.datasets.files.tree import OTHER_LABEL_SUFFIXES, Tree
from scen.datasets.labels import cells
from scen.datasets.labels.label_table import splits_of_tables
from scen.datasets.labels.tables import ALIASES, HEADER_ROWS, plain
from scen.datasets.rows import examples, split_in_name
from scen.datasets.source import Source
from scen.errors import ScenError
from scen.store.location import absolute

_DEPTHS = 3
_MOST_JSON_FILES = 20  # Where there are more, each belongs to one image.
_PART_NUMBER = re.compile(r"-\d+-of-\d+.*|(?<=^part).\d+.*|^\d+(?=\.parquet$)")
# "~$" begins the name of Excel's lock on a file that is open.
_NOT_LABELS = re.compile(r"~\$|read.?me|licen[cs]e", re.IGNORECASE)


def candidate_files(tree: Tree, source: Source) -> list[str]:
    """Every file that might hold labels, in whatever form."""
    named = {absolute(uri) for uri in (source.features, source.allowed_pairs) if uri}
    return [
        key
        for key in tree.entries
        if key.lower().endswith((*cells.SUFFIXES, *OTHER_LABEL_SUFFIXES))
        and tree.path(key) not in named
        and not _NOT_LABELS.match(posixpath.basename(key))
    ]


def find_tables(tree: Tree, candidates: list[str], headers: Collection[str]) -> list[str]:
    """The label table nearest to the top, or its parts. `headers` are those that the user named."""
    for depth in range(_DEPTHS):
        level = [
            key for key in candidates if key.count("/") == depth and key.lower().endswith(cells.SUFFIXES)
        ]
        if sum(key.lower().endswith(".json") for key in level) > _MOST_JSON_FILES:
            level = [key for key in level if not key.lower().endswith(".json")]
        keys = [key for key in level if _is_named(key, "labels")]
        keys = keys or [key for key in level if _may_hold_labels(tree, key, headers)]
        if len(keys) > 1 and not _are_parts(keys):
            raise ScenError(
                f"{tree.uri} has several tables: {examples(keys)}. Give the path of the one to use, "
                "or if each is a split, name them train, val and test."
            )
        if keys:
            return keys
    return []


def _is_named(key: str, name: str) -> bool:
    return posixpath.basename(key).lower().startswith(f"{name}.") and not key.lower().endswith(".json")


def _are_parts(keys: list[str]) -> bool:
    """Whether there is one table for each split, or for each folder of images, or the tables are numbered."""
    whole = {
        posixpath.join(folder, _PART_NUMBER.sub("", name)) for folder, name in map(posixpath.split, keys)
    }
    splits = splits_of_tables(sorted(whole))
    if splits:
        return len(set(splits.values())) == len(whole)
    one_a_folder = len({posixpath.dirname(key) for key in keys}) == len(keys)
    if one_a_folder and all(_is_named(key, "metadata") for key in keys):
        return len(set(map(split_in_name, keys))) == 1
    return len(whole) == 1


def _may_hold_labels(tree: Tree, key: str, headers: Collection[str]) -> bool:
    """Whether a table is about images, and is not the output of `scen predict` or a results table."""
    try:
        sheets = cells.read_sheets(tree.read(key), tree.path(key))
        words = {plain(cell) for sheet in sheets for _, row in islice(sheet, HEADER_ROWS) for cell in row}
    except ScenError:
        if key.lower().endswith(".json"):  # Most such files are no tables at all.
            return False
        raise
    if {"rank", "probability"} <= words:
        return False
    if headers:
        return set(map(plain, headers)) <= words
    if {"id", "state", "object"} <= words:
        return True
    return any(word in ("image", *ALIASES["image"]) or word.endswith(images.SUFFIXES) for word in words)
