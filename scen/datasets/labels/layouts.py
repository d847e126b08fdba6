"""Telling which layout a dataset has, and reading its labels."""

import posixpath
from collections import Counter
from functools import partial

from scen.datasets.files.archives import is_archive
from scen.datasets.files.listing import read_file
from scen.datasets.files.tree import Tree
from scen.datasets.labels import cells
from scen.datasets.labels.discovery import candidate_files, find_tables
from scen.datasets.labels.field_layout import find_metadata, read_field_layout
from scen.datasets.labels.folders import read_folders
from scen.datasets.labels.label_table import TableFile, read_tables
from scen.datasets.rows import SEPARATOR, Labels, Row, counted, examples, fold, names_in
from scen.datasets.source import Source
from scen.errors import ScenError
from scen.store.location import BROKEN_LINK, absolute

_CACHES = ("resnet18_featurers.t7", "resnet18_feature_vectors.t7", "features.t7")  # The first is spelled so.


def read_labels(source: Source, tree: Tree | None) -> Labels:
    """`tree` holds the dataset's files. It is None when the source names the label table itself."""
    if tree is None:
        uri = absolute(source.uri)
        return _one_spelling(
            read_tables([TableFile(posixpath.basename(uri), uri, partial(read_file, uri))], source.columns)
        )
    if key := find_metadata(tree, source.split_name):
        return read_field_layout(tree, key)
    candidates = candidate_files(tree, source)
    keys = find_tables(tree, candidates, source.columns.values())
    labels = _from_tables(tree, keys, source) if keys else _without_table(tree, candidates, source)
    if unread := set(candidates) - set(keys):
        files = counted(len(unread), "other file")
        note = f"Did not read {files} that may hold labels or images: {examples(unread)}."
        labels = labels._replace(notes=(*labels.notes, note))
    return _one_spelling(labels)


def find_cache(tree: Tree, labels: Labels) -> str | None:
    """The key of the feature cache that came with the dataset."""
    keys = (posixpath.join(folder, name) for name in _CACHES for folder in labels.folders)
    return next((key for key in keys if key in tree.entries), None)


def _from_tables(tree: Tree, keys: list[str], source: Source) -> Labels:
    return read_tables(
        [TableFile(key, tree.path(key), partial(tree.read, key)) for key in keys], source.columns
    )


def _without_table(tree: Tree, candidates: list[str], source: Source) -> Labels:
    """Labels from folder names. An error also says why the likeliest other file is no label table."""
    try:
        if source.columns:
            raise ScenError(f"{tree.uri} has no table with the columns that --column names.")
        if not tree.images:
            raise ScenError(
                f"{tree.uri} has no images, label table or metadata_*.t7 file. Give the dataset's own folder."
            )
        labels = read_folders(tree.images, tree.uri)
    except ScenError as error:
        if not candidates:
            raise
        key = min(candidates, key=lambda key: (not key.lower().endswith(cells.SUFFIXES), key.count("/"), key))
        raise ScenError(f"{_why_no_table(tree, key, source)}\nOtherwise, {error}") from None
    loose = set(tree.images).difference(row.image for row in labels.rows)
    if broken := [key for key in loose if tree.entries[key].token == BROKEN_LINK]:
        raise ScenError(f"{tree.uri} has links to nothing: {examples(broken)}. Mend or remove them.")
    return labels


def _why_no_table(tree: Tree, key: str, source: Source) -> str:
    if is_archive(key):
        return f"To read the archive {key}, give its path or unpack it."
    if not key.lower().endswith((*cells.SUFFIXES, ".txt")):
        suffix = posixpath.splitext(key)[1]
        return f"SCEN reads no labels from {suffix} files, such as {key}. Export them as CSV."
    try:
        _from_tables(tree, [key], source)
    except ScenError as error:
        return str(error)
    return f"To read the labels from {key}, give its path."


def _one_spelling(labels: Labels) -> Labels:
    """Gives names that differ only in letter case or a final full stop their commonest spelling."""
    states, objects = (_spellings(labels, part) for part in (0, 1))
    merged = [f"'{old}' as '{new}'" for old, new in [*states.items(), *objects.items()] if old != new]
    if not merged:
        return labels
    rows = [row._replace(pair=(states[row.pair[0]], objects[row.pair[1]])) for row in labels.rows]
    return labels._replace(rows=rows, notes=(*labels.notes, f"Read {examples(merged)}."))


def _spellings(labels: Labels, part: int) -> dict[str, str]:
    """Complete rows decide where they can, so that partial ones change no name in the splits."""
    commonest = _commonest(labels.rows, part) | _commonest(labels.complete, part)
    return {
        text: SEPARATOR.join(sorted(commonest[fold(name)] for name in names_in(text)))
        for text in {row.pair[part] for row in labels.rows}
    }


def _commonest(rows: list[Row], part: int) -> dict[str, str]:
    counts = Counter(name for row in rows for name in names_in(row.pair[part]))
    return {fold(name): name for name in sorted(counts, key=lambda name: (counts[name], name))}
