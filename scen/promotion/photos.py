"""The photos and the candidates on which two held-out runs can be compared fairly."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from scen.datasets.dataset import Dataset, open_dataset, read_samples
from scen.datasets.rows import Pair
from scen.datasets.splitting.copies import find_photos
from scen.errors import MismatchError
from scen.pairs import SPLITS, Split, Vocabulary
from scen.runs.run import Run
from scen.store.store import Store

_MOST_RELABELLED = 0.25  # Beyond this share, one of the versions' labels cannot be the measure of both.


class Shared(NamedTuple):
    contents: list[str]  # One for each photo.
    truths: list[Pair]
    candidates: list[Pair]


class _Row(NamedTuple):
    content: str
    pair: Pair
    split: Split


def shared_photos(store: Store, candidate: Run, current: Run) -> Shared:
    """Either one's validation photos, without any that one trained on and without the candidate's test."""
    new, old = (open_dataset(store, run.plan.dataset) for run in (candidate, current))
    if new.imported != old.imported:
        raise MismatchError("One was trained on images, and the other on imported features.")
    new_rows, old_rows = _rows(store, new), _rows(store, old)
    photos = find_photos(store, (row.content for row in new_rows + old_rows), imported=new.imported)
    in_new, in_old = _by_photo(new_rows, photos), _by_photo(old_rows, photos)
    _check_labels(in_new, in_old)

    candidates = _candidates(new, old)
    judged = set(candidates) - _held_out_by_one(new, old) - _held_out_by_one(old, new)
    # Features that only one version has may come from a model that the other never met.
    wanted = in_new.keys() & in_old.keys() if new.imported else in_new.keys() | in_old.keys()
    fair = [_fair_row(in_new.get(photo, []), in_old.get(photo, [])) for photo in sorted(wanted)]
    rows = [row for row in fair if row and row.pair in judged and row.content in photos]
    if not rows:
        raise MismatchError("They have no validation photo that neither trained on and that both could name.")
    return Shared([row.content for row in rows], [row.pair for row in rows], candidates)


def _rows(store: Store, dataset: Dataset) -> list[_Row]:
    return [
        _Row(content, dataset.vocabulary.names(pair), split)
        for split in SPLITS
        for _, content, pair in zip(*read_samples(store, dataset, split), strict=True)
    ]


def _by_photo(rows: list[_Row], photos: Mapping[str, str]) -> dict[str, list[_Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[photos.get(row.content, row.content)].append(row)
    return dict(groups)


def _labels(rows: list[_Row]) -> set[Pair]:
    return {row.pair for row in rows}


def _check_labels(new: Mapping[str, list[_Row]], old: Mapping[str, list[_Row]]) -> None:
    both = new.keys() & old.keys()
    changed = sum(_labels(new[photo]) != _labels(old[photo]) for photo in both)
    if changed > _MOST_RELABELLED * len(both):
        raise MismatchError(f"Their datasets label {changed:,} of the same {len(both):,} photos differently.")


def _fair_row(new: list[_Row], old: list[_Row]) -> _Row | None:
    """Given what the two versions have of one photo and its copies."""
    rows = new + old
    if any(row.split != "val" for row in new) or any(row.split == "train" for row in old):
        return None
    return next((row for row in rows if row.split == "val"), None) if len(_labels(rows)) == 1 else None


def _candidates(new: Dataset, old: Dataset) -> list[Pair]:
    """The pairs of both closed worlds whose words both know."""
    pairs = sorted({each.vocabulary.names(pair) for each in (new, old) for pair in each.candidates("val")})
    ids = zip(pairs, new.vocabulary.ids(pairs), old.vocabulary.ids(pairs), strict=True)
    return [pair for pair, in_new, in_old in ids if in_new is not None and in_old is not None]


def _held_out_by_one(one: Dataset, other: Dataset) -> set[Pair]:
    """The pairs that only `one` kept from training on purpose. Its final model has no such handicap."""
    held_out = {one.vocabulary.names(pair) for pairs in one.pairs.values() for pair in pairs}
    return (held_out - _seen(one.vocabulary)) & _seen(other.vocabulary)


def _seen(vocabulary: Vocabulary) -> set[Pair]:
    return set(map(vocabulary.names, vocabulary.seen))
