"""From a source's labels to a version: storing its contents, and settling its splits."""

from collections.abc import Mapping

from scen.datasets.dataset import Dataset
from scen.datasets.description import describe, number_pairs
from scen.datasets.files.contents import store_contents
from scen.datasets.files.tree import Tree
from scen.datasets.history import History, Made, Staged, check_related, moves
from scen.datasets.labels.pair_lists import read_pair_list
from scen.datasets.partial import outside_splits, with_joined_labels
from scen.datasets.rows import Labels, Row
from scen.datasets.source import Source
from scen.datasets.splitting.earlier import read_earlier, write_saved
from scen.datasets.splitting.given import with_folders_as_splits
from scen.datasets.splitting.splits import settle_splits
from scen.errors import ScenError
from scen.store.location import absolute
from scen.store.store import Store

MAX_WORDS = 20_000  # Of states, and of objects. C-GQA has 413 and 674.
MAX_PAIRS = 20_000_000  # States times objects. C-GQA has 278,362.


def assemble(
    source: Source,
    name: str,
    labels: Labels,
    root: Tree | None,
    store: Store,
    history: History,
    *,
    for_scoring: bool,
) -> tuple[Dataset, Staged]:
    """Store everything that the dataset's manifest names. Returns that, and its entry for the history."""
    _check_labels(source, labels)
    labels = with_folders_as_splits(
        labels, has_made_split=any(each.made == "splits" for each in history.staged)
    )
    contents = store_contents(source, labels, root, store)
    if all(row.is_partial for row in contents.rows):
        raise ScenError(
            f"No image of {labels.origin} can be read. Stage it without --max-skipped to see why."
        )
    # A benchmark, which has pair lists, stays as published.
    labelled = contents.rows if labels.lists else with_joined_labels(contents.rows)
    if not (rows := [row for row in labelled if not row.is_partial]):
        raise _no_complete_row(labels)
    uri, seed = absolute(source.uri), source.split_seed or 0
    made: Made = "validation" if rows[0].split else "splits"
    earlier = read_earlier(store, name, history, rows, made, seed, imported=contents.imported)
    rows = [_with_photo(row, earlier.photos) for row in rows]
    if not (source.name or for_scoring):
        check_related(name, uri, rows, history, earlier.rows, earlier.photos, contents.imported)
    settled = settle_splits(rows, labels.lists, earlier, seed, for_scoring=for_scoring)
    notes = [*labels.notes, *contents.notes, *settled.notes]
    if not for_scoring:
        notes += [*earlier.notes, *moves(settled.rows, earlier.splits_of_photos())]
        if settled.saved:
            write_saved(store, name, made, seed, settled.saved)
    partial = [_with_photo(row, earlier.photos) for row in outside_splits(labelled, settled.rows)]
    settled = settled._replace(notes=notes)
    dataset = describe(
        source, name, settled, partial, store, imported=contents.imported, made_split=made == "splits"
    )
    return dataset, Staged(version=dataset.version, uri=uri, made=made if settled.saved else None, seed=seed)


def _with_photo(row: Row, photos: Mapping[str, str]) -> Row:
    photo = photos.get(row.content, row.content)
    return row if photo == row.content else row._replace(copy_of=photo)


def _no_complete_row(labels: Labels) -> ScenError:
    return ScenError(
        f"No image of {labels.origin} has exactly one state and one object, which the splits need. "
        "Check which columns are read. A | separates several names, so replace it if it is part of one."
    )


def _check_labels(source: Source, labels: Labels) -> None:
    """Refuses, before any image is read, what the labels alone show to be wrong."""
    if not (labels.rows or labels.unlabelled):
        raise ScenError(f"{labels.origin} lists no images. Add a row for each image.")
    if not (pairs := {row.pair for row in labels.complete}):
        raise _no_complete_row(labels)
    vocabulary, _ = number_pairs({"train": pairs.union(*(labels.lists or {}).values())})
    states, objects = len(vocabulary.states), len(vocabulary.objects)
    if max(states, objects) > MAX_WORDS or vocabulary.pair_count > MAX_PAIRS:
        raise ScenError(
            f"{labels.origin} has {states:,} states and {objects:,} objects. The limits are {MAX_WORDS:,} of "
            f"each and {MAX_PAIRS:,} combinations. Check which columns are read, or merge rare names."
        )
    if source.allowed_pairs:
        read_pair_list(source.allowed_pairs, vocabulary)
