"""Settling every row's split and every split's pairs, whatever the dataset came with."""

from collections.abc import Sequence
from typing import NamedTuple

from scen.datasets.benchmarks import identify
from scen.datasets.rows import Pair, PairLists, Row, counted, examples
from scen.datasets.splitting.groups import linked_rows
from scen.datasets.splitting.splitter import Assignments, split_rows
from scen.errors import ScenError
from scen.pairs import SPLITS, Split
from scen.store.store import Store

_MOST_PAIRS_LISTED = 30


class Settled(NamedTuple):
    rows: list[Row]
    lists: PairLists
    notes: list[str]


def settle_splits(
    rows: list[Row], lists: PairLists | None, store: Store, name: str, *, for_scoring: bool
) -> Settled:
    notes: list[str] = []
    saved = f"datasets/{name}/splits.json"
    if for_scoring and all(row.split is None for row in rows) and not store.location.stat(saved):
        notes.append("The dataset has no split, so all of it is scored as test.")
        rows = [row._replace(split="test") for row in rows]
    if all(row.split is None for row in rows):
        notes.append(
            "The dataset has no split, so it has the one made for its name. A new --name splits afresh."
        )
        rows = _split(rows, ("val", "test"), set(), store, saved, notes)
        return Settled(rows, _pairs_of(rows), notes)
    if not any(row.split == "train" for row in rows):
        if for_scoring:
            return Settled(rows, _pairs_of(rows), notes)
        raise ScenError("No image is in the train split. Add some, or remove the split to have one made.")
    rows = _check_leaks(rows, notes, published=bool(lists and identify(lists)))
    rows = _within_lists(rows, lists, notes) if lists else _with_trained_words(rows, notes)
    lists = {split: lists.get(split, set()) for split in SPLITS} if lists else _pairs_of(rows)
    if any(row.split == "val" for row in rows):
        return Settled(rows, lists, notes)

    notes.append("The dataset has no validation images, so some were taken from training.")
    train, test = ([row for row in rows if row.split == split] for split in ("train", "test"))
    tested = lists["test"] | {row.pair for row in test}
    carved = _split(train, ("val",), tested, store, f"datasets/{name}/validation.json", notes)
    pairs = _pairs_of(carved)
    lost = {row.pair for row in train} - pairs["train"]
    if lost & tested:
        notes.append(
            f"That makes {counted(len(lost & tested), 'test pair')} unseen: {_names(lost & tested)}."
        )
    return Settled(
        carved + test, {"train": lists["train"] - lost, "val": pairs["val"], "test": tested}, notes
    )


def _split(
    rows: list[Row], held_out: Sequence[Split], spared: set[Pair], store: Store, key: str, notes: list[str]
) -> list[Row]:
    saved = store.read(key, Assignments) or Assignments(sides={}, roles={})
    kept, assignments = split_rows(rows, saved, held_out, spared)
    if assignments != saved:
        store.write(key, assignments)
    pairs = _pairs_of(kept)
    for split in held_out:
        unseen = pairs[split] - pairs["train"]
        notes.append(f"Held out {counted(len(unseen), 'pair')} for {split}: {_names(unseen)}.")
    if len(kept) < len(rows):
        notes.append(
            f"Left out {counted(len(rows) - len(kept), 'image')} whose pair is barred from the split "
            "that their group or a copy is in. Groups that each show fewer pairs would lose fewer."
        )
    return kept


def _check_leaks(rows: list[Row], notes: list[str], *, published: bool) -> list[Row]:
    leaked: set[Row] = set()
    shared: list[Row] = []
    for unit in linked_rows(rows):
        splits = {row.split for row in unit}
        if "train" in splits:
            leaked.update(row for row in unit if row.split != "train")
        elif len(splits) > 1:
            shared += [row for row in unit if row.split == "test"]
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
    """No model can name a state or an object that it was never shown."""
    states, objects = ({row.pair[part] for row in rows if row.split == "train"} for part in (0, 1))
    kept = [row for row in rows if row.pair[0] in states and row.pair[1] in objects]
    if len(kept) < len(rows):
        words = ({row.pair[0] for row in rows} - states) | ({row.pair[1] for row in rows} - objects)
        notes.append(
            f"Left out {counted(len(rows) - len(kept), 'val or test image')} whose state or object "
            f"is in no training image: {examples(words, 10)}."
        )
    return kept


def _pairs_of(rows: list[Row]) -> PairLists:
    return {split: {row.pair for row in rows if row.split == split} for split in SPLITS}


def _names(pairs: set[Pair]) -> str:
    return examples(map(" ".join, pairs), _MOST_PAIRS_LISTED)
