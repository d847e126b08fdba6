"""Finding and checking a split that came with the dataset."""

import posixpath
from functools import lru_cache

from scen.datasets.benchmarks import identify
from scen.datasets.rows import Labels, PairLists, Row, counted, examples, split_in_name
from scen.datasets.splitting.groups import bundle_rows
from scen.datasets.splitting.splitter import with_trained_words
from scen.errors import ScenError
from scen.pairs import Split


def with_folders_as_splits(labels: Labels, *, has_made_split: bool) -> Labels:
    """A table with no split, whose paths all lie in folders such as train/ and test/, takes it from those."""
    if any(row.split for row in labels.rows):
        return labels
    splits = {_split_of_folder(posixpath.dirname(row.image)) for row in labels.complete}
    if None in splits or "train" not in splits or len(splits) < 2:
        return labels
    if has_made_split:
        note = "The split saved under this name stays. To split by the images' folders, give a new --name."
        return labels._replace(notes=(*labels.notes, note))
    rows = [row._replace(split=_split_of_folder(posixpath.dirname(row.image))) for row in labels.rows]
    return labels._replace(rows=rows, notes=(*labels.notes, "The split comes from the images' folders."))


@lru_cache(1024)
def _split_of_folder(folder: str) -> Split | None:
    return next(filter(None, map(split_in_name, folder.split("/"))), None)


def check_given(rows: list[Row], lists: PairLists | None, notes: list[str]) -> list[Row]:
    """The rows that can be trained on or fairly scored."""
    rows = _check_leaks(rows, notes, published=bool(lists and identify(lists)))
    return _within_lists(rows, lists, notes) if lists else _with_trained_words(rows, notes)


def _check_leaks(rows: list[Row], notes: list[str], *, published: bool) -> list[Row]:
    leaked: set[Row] = set()
    shared: list[Row] = []
    for bundle in bundle_rows(rows):
        splits = {row.split for row in bundle}
        if "train" in splits:
            leaked.update(row for row in bundle if row.split != "train")
        elif len(splits) > 1:
            shared += [row for row in bundle if row.split == "test"]
    if shared:
        notes.append(
            f"Leak: val has a copy or the group of {counted(len(shared), 'test image')}, "
            f"which may flatter the test figures: {examples(row.image for row in shared)}."
        )
    if not leaked:
        return rows
    found = f"training has a copy or the group of {counted(len(leaked), 'val or test image')}"
    shown = examples(row.image for row in leaked)
    if published:
        notes.append(f"Leak: {found}. The benchmark's split stays as published: {shown}.")
        return rows
    kept = [row for row in rows if row not in leaked]
    if emptied := {str(row.split) for row in leaked} - {row.split for row in kept}:
        raise ScenError(
            f"Nothing is left of {' and '.join(sorted(emptied))}, as {found}: {shown}. "
            "Correct the split or the groups, or remove the split to have one made."
        )
    notes.append(f"Leak: {found}. These are left out: {shown}.")
    return kept


def _within_lists(rows: list[Row], lists: PairLists, notes: list[str]) -> list[Row]:
    """A training image must not show an unseen pair, and a held-out image's pair must be a candidate."""
    allowed = {split: lists["train"] | pairs for split, pairs in lists.items()}
    kept = [row for row in rows if row.split and row.pair in allowed[row.split]]
    if len(kept) < len(rows):
        notes.append(
            f"Left out {counted(len(rows) - len(kept), 'image')} whose pair is not listed for their split: "
            f"{examples(row.image for row in set(rows) - set(kept))}."
        )
    return kept


def _with_trained_words(rows: list[Row], notes: list[str]) -> list[Row]:
    kept = with_trained_words(rows)
    if len(kept) < len(rows):
        every, trained = ({word for row in each for word in enumerate(row.pair)} for each in (rows, kept))
        words = (word for _, word in every - trained)
        notes.append(
            f"Left out {counted(len(rows) - len(kept), 'val or test image')} whose state or object "
            f"is in no training image: {examples(words, 10)}."
        )
    return kept
