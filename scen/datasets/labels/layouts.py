"""Telling which layout a dataset has, and reading its labels."""

import posixpath
from collections import Counter
from itertools import islice

from scen.datasets.files.listing import read_file
from scen.datasets.files.tree import PHOTO_SUFFIXES, Tree
from scen.datasets.labels import cells
from scen.datasets.labels.field_layout import find_metadata, read_field_layout
from scen.datasets.labels.folders import read_folders
from scen.datasets.labels.tables import ALIASES, HEADER_ROWS, read_label_table
from scen.datasets.rows import Labels, Row, examples, fold
from scen.datasets.source import Source
from scen.errors import ScenError
from scen.store.location import absolute

_CACHES = ("resnet18_featurers.t7", "resnet18_feature_vectors.t7", "features.t7")  # The first is spelled so.


def read_labels(source: Source, tree: Tree | None) -> Labels:
    """`tree` holds the dataset's files. It is None when the source names the label table itself."""
    if tree is None:
        return _table(read_file(source.uri), absolute(source.uri), "", source)
    if key := find_metadata(tree, source.split_name):
        return read_field_layout(tree, key)
    if key := _find_table(tree, source):
        return _table(tree.read(key), tree.path(key), posixpath.dirname(key), source)
    if photos := [key for key in tree.entries if key.lower().endswith(PHOTO_SUFFIXES)]:
        return _one_spelling(read_folders(photos, tree.uri))
    raise ScenError(
        f"{tree.uri} has no images, label table or metadata_*.t7 file. Give the dataset's own folder."
    )


def find_cache(tree: Tree, labels: Labels) -> str | None:
    """The key of the feature cache that came with the dataset."""
    keys = (posixpath.join(folder, name) for name in _CACHES for folder in labels.folders)
    return next((key for key in keys if key in tree.entries), None)


def _table(data: bytes, uri: str, folder: str, source: Source) -> Labels:
    rows = read_label_table(data, uri, source.columns)
    folders = (folder, posixpath.join(folder, "images"), posixpath.dirname(folder))
    return _one_spelling(Labels(uri, rows, tuple(dict.fromkeys(folders))))


def _find_table(tree: Tree, source: Source) -> str | None:
    """The label table nearest to the top, at most two folders down."""
    named = {absolute(uri) for uri in (source.features, source.allowed_pairs) if uri}
    tables = [
        key
        for key in tree.entries
        if key.lower().endswith(cells.SUFFIXES)
        and tree.path(key) not in named
        and not posixpath.basename(key).startswith("~$")  # Excel's lock on a file that is open.
    ]
    for depth in range(3):
        level = [key for key in tables if key.count("/") == depth]
        keys = [key for key in level if posixpath.basename(key).lower().startswith("labels.")]
        keys = keys or [key for key in level if _may_hold_labels(tree, key)]
        if len(keys) > 1:
            raise ScenError(
                f"{tree.uri} has several tables: {examples(keys)}. Give the path of the one to use."
            )
        if keys:
            return keys[0]
    return None


def _may_hold_labels(tree: Tree, key: str) -> bool:
    """Whether a table is about images, and is not the output of `scen predict` or a results table."""
    sheets = cells.read_sheets(tree.read(key), tree.path(key))
    words = {fold(cell) for sheet in sheets for _, row in islice(sheet, HEADER_ROWS) for cell in row}
    if {"rank", "probability"} <= words:
        return False
    return any(word in ("image", *ALIASES["image"]) or word.endswith(PHOTO_SUFFIXES) for word in words)


def _one_spelling(labels: Labels) -> Labels:
    """Gives names that differ only in letter case or a final full stop their commonest spelling."""
    states, objects = (_spellings(labels.rows, part) for part in (0, 1))
    merged = [f"'{old}' as '{new}'" for old, new in [*states.items(), *objects.items()] if old != new]
    if not merged:
        return labels
    rows = [row._replace(pair=(states[row.pair[0]], objects[row.pair[1]])) for row in labels.rows]
    return labels._replace(rows=rows, notes=(*labels.notes, f"Read {examples(merged)}."))


def _spellings(rows: list[Row], part: int) -> dict[str, str]:
    counts = Counter(row.pair[part] for row in rows)
    commonest = {fold(name): name for name in sorted(counts, key=lambda name: (counts[name], name))}
    return {name: commonest[fold(name)] for name in counts}
