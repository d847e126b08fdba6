"""Settling every row's split and every split's pairs, whatever the dataset came with."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from scen.datasets.rows import Pair, PairLists, Row, counted, examples
from scen.datasets.splitting.earlier import Earlier
from scen.datasets.splitting.given import check_given
from scen.datasets.splitting.saved import SavedSplit
from scen.datasets.splitting.splitter import MadeSplit, follow_split, split_rows
from scen.errors import ScenError
from scen.pairs import SPLITS, Split

_MOST_PAIRS_LISTED = 30


class Settled(NamedTuple):
    rows: list[Row]
    lists: PairLists
    notes: list[str]
    saved: SavedSplit | None = None  # If SCEN chose any of it.


def settle_splits(
    rows: list[Row], lists: PairLists | None, earlier: Earlier, seed: int, *, for_scoring: bool
) -> Settled:
    notes: list[str] = []
    if rows[0].split is None and for_scoring:
        rows = _for_scoring(rows, earlier, notes)
        return Settled(rows, _pairs_of(rows), notes)
    if rows[0].split is None:
        notes.append("The dataset has no split, so it has one made for it. --split-seed gives another.")
        rows, saved = _split(rows, earlier, ("val", "test"), (), seed, notes)
        return Settled(rows, _pairs_of(rows), notes, saved)
    if not any(row.split == "train" for row in rows):
        if for_scoring:
            return Settled(rows, _pairs_of(rows), notes)
        raise ScenError("No image is in the train split. Add some, or remove the split to have one made.")
    rows = check_given(rows, lists, notes)
    lists = {split: lists.get(split, set()) for split in SPLITS} if lists else _pairs_of(rows)
    given = Settled(rows, lists, notes)
    return (
        given
        if any(row.split == "val" for row in rows)
        else _with_validation(given, earlier, seed, for_scoring)
    )


def _with_validation(given: Settled, earlier: Earlier, seed: int, for_scoring: bool) -> Settled:
    rows, lists, notes, _ = given
    saved = earlier.saved
    train, test = ([row for row in rows if row.split == split] for split in ("train", "test"))
    tested = lists["test"] | {row.pair for row in test}
    if for_scoring:
        carved = follow_split(train, saved, saved.of_contents(train, earlier.photos, by_path=False), "train")
    else:
        notes.append("The dataset has no validation images, so some were taken from training.")
        carved, saved = _split(train, earlier, ("val",), tested, seed, notes)
    pairs = _pairs_of(carved)
    lost = {row.pair for row in train} - pairs["train"]
    if lost & tested:
        notes.append(
            f"That makes {counted(len(lost & tested), 'test pair')} unseen: {_names(lost & tested)}."
        )
    lists = {"train": lists["train"] - lost, "val": pairs["val"], "test": tested}
    return Settled(carved + test, lists, notes, saved)


def _for_scoring(rows: list[Row], earlier: Earlier, notes: list[str]) -> list[Row]:
    known = earlier.saved.of_contents(rows, earlier.photos, by_path=False)
    if not known:
        notes.append("The dataset has no split, so all of it is scored as test.")
        return [row._replace(split="test") for row in rows]
    kept = follow_split(rows, earlier.saved, known, "test")
    unscored = len(rows) - sum(row.split != "train" for row in kept)
    if unscored == len(rows):
        raise ScenError(
            "Every image is in the training split saved under this name. Give other images to score."
        )
    notes.append(
        "Images keep the split that is saved under this name, and new ones are scored as test. "
        f"That excludes {counted(unscored, 'image')} of training, or linked to another split."
    )
    return kept


def _split(
    rows: list[Row],
    earlier: Earlier,
    held_out: Sequence[Split],
    spared: Collection[Pair],
    seed: int,
    notes: list[str],
) -> MadeSplit:
    known = earlier.saved.of_contents(rows, earlier.photos, by_path=True)
    made = split_rows(rows, earlier.saved, known, held_out, spared, seed)
    pairs = _pairs_of(made.rows)
    for split in held_out:
        unseen = pairs[split] - pairs["train"]
        notes.append(f"Held out {counted(len(unseen), 'pair')} for {split}: {_names(unseen)}.")
    if len(made.rows) < len(rows):
        left_out = {row.image for row in rows} - {row.image for row in made.rows}
        notes.append(
            f"Left out {counted(len(rows) - len(made.rows), 'image')} whose group or copy is in a split that "
            f"they cannot join, or whose state or object is in no training image: {examples(left_out)}."
        )
    return made._replace(saved=made.saved.with_earlier_copies(rows, earlier.photos))


def _pairs_of(rows: list[Row]) -> PairLists:
    return {split: {row.pair for row in rows if row.split == split} for split in SPLITS}


def _names(pairs: set[Pair]) -> str:
    return examples(map(" ".join, pairs), _MOST_PAIRS_LISTED)
