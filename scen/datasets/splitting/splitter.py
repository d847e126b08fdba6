"""Splits for data that has none, in which every image that was split before stays where it is.

1. Pairs that were met before stay seen or unseen, under whatever name their images have now.
2. Some of the new pairs are held out.
3. Each bundle of copies and group members that was met before stays. The others are shared out.
4. An image is left out if its pair is held out for another split than its bundle's.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from scen.datasets.rows import Pair, Row, counted
from scen.datasets.splitting.groups import bundle_rows
from scen.datasets.splitting.placing import place_bundles
from scen.datasets.splitting.saved import SavedSplit, earliest
from scen.datasets.splitting.unseen import choose_unseen
from scen.errors import ScenError
from scen.pairs import Split

_DRAWS = 10  # Of each of the three kinds that `split_rows` tries.


class MadeSplit(NamedTuple):
    rows: list[Row]  # With their splits, and without the images that no split can take.
    saved: SavedSplit


def split_rows(
    rows: list[Row],
    saved: SavedSplit,
    earlier: Mapping[str, Split],  # The saved split of each content that has one.
    held_out: Sequence[Split],
    spared: Collection[Pair] = (),
    seed: int = 0,
) -> MadeSplit:
    """Share the rows between training and `held_out`, each of which gets seen and unseen pairs."""
    bundles = bundle_rows(rows)
    sizes = Counter(row.pair for row in rows)
    known = _known_pairs(rows, saved, earlier)
    # The last resort, when the unseen pairs' images are gone, is to hold out a pair that was seen.
    still_unseen: dict[Pair, Split] = {pair: split for pair, split in known.items() if split != "train"}
    draws = [(known, False), (known, True), (still_unseen, True)]
    for number, (fixed, fewest) in enumerate(draw for draw in draws for _ in range(_DRAWS)):
        pair_splits = choose_unseen(sizes, fixed, held_out, spared, f"{seed} {number}", fewest=fewest)
        placed = _place_rows(bundles, saved, earlier, pair_splits, held_out, f"{seed} {number}")
        kept = with_trained_words(placed)
        if not (lack := _lack(kept, held_out)):
            return MadeSplit(kept, saved.with_rows(placed, pair_splits))
    if not set(held_out) <= set(pair_splits.values()):
        remedy = (
            "A pair can be held out only if its state and its object are in other pairs. Add combinations."
        )
    elif earlier:
        remedy = (
            f"The split that is saved under this dataset's name no longer fits: give --split-seed {seed + 1}."
        )
    else:
        remedy = "Copies and images of one group stay together. Add images, from more groups if you use them."
    counts = f"{counted(len(rows), 'image')} of {counted(len(sizes), 'pair')}"
    raise ScenError(f"Found no way to split {counts}: {lack}. {remedy}")


def follow_split(rows: list[Row], saved: SavedSplit, earlier: Mapping[str, Split], new: Split) -> list[Row]:
    """Chooses nothing: bundles that were met before stay, and all others go to the split `new`."""
    known = _known_pairs(rows, saved, earlier)
    kept = []
    for bundle in bundle_rows(rows):
        if split := earliest({earlier.get(row.content) for row in bundle}):
            kept += _admitted(bundle, split, earlier, known)
        else:
            kept += [row._replace(split=new) for row in bundle]
    return kept


def with_trained_words(rows: list[Row]) -> list[Row]:
    """No model can name a state or an object that it was never shown."""
    states, objects = ({row.pair[part] for row in rows if row.split == "train"} for part in (0, 1))
    return [row for row in rows if row.pair[0] in states and row.pair[1] in objects]


def _known_pairs(rows: list[Row], saved: SavedSplit, earlier: Mapping[str, Split]) -> dict[Pair, Split]:
    images: dict[Pair, Counter[Split]] = defaultdict(Counter)
    for row in rows:
        counts = images[row.pair]
        if split := earlier.get(row.content):
            counts[split] += 1
    splits = {pair: _pair_split(saved.of_pair(pair), counts) for pair, counts in images.items()}
    return {pair: split for pair, split in splits.items() if split}


def _pair_split(saved: Split | None, images: Counter[Split]) -> Split | None:
    """What a pair's name had, unless its images say otherwise, as they do after a word is renamed."""
    if not images or saved == "train" or (saved and images[saved] >= max(1, images["train"])):
        return saved
    return next(iter(images)) if len(images) == 1 else "train"


def _place_rows(
    bundles: list[list[Row]],
    saved: SavedSplit,
    earlier: Mapping[str, Split],
    pair_splits: Mapping[Pair, Split],
    held_out: Sequence[Split],
    seed: str,
) -> list[Row]:
    # An image whose corrected label is held out for another split moves there, rather than being lost.
    staying = {
        row.content: split
        for bundle in bundles
        for row in bundle
        if (split := earlier.get(row.content)) and pair_splits[row.pair] in ("train", split)
    }
    fixed = {
        index: split
        for index, bundle in enumerate(bundles if saved.images else ())
        if (split := _earlier_split(bundle, saved, staying))
    }
    pairs = [[row.pair for row in bundle] for bundle in bundles]
    splits = place_bundles(pairs, fixed, pair_splits, held_out, seed)
    return [
        row
        for index, bundle in enumerate(bundles)
        for row in _admitted(bundle, splits[index], staying, pair_splits)
    ]


def _earlier_split(bundle: list[Row], saved: SavedSplit, earlier: Mapping[str, Split]) -> Split | None:
    return earliest({earlier.get(row.content) for row in bundle}) or earliest(
        set(map(saved.of_group, bundle))
    )


def _admitted(
    bundle: list[Row], split: Split, earlier: Mapping[str, Split], pair_splits: Mapping[Pair, Split]
) -> list[Row]:
    """The bundle in this split, less the images that belong to another, or whose pair does."""
    return [
        row._replace(split=split)
        for row in bundle
        if earlier.get(row.content, split) == split and pair_splits.get(row.pair, split) in ("train", split)
    ]


def _lack(rows: list[Row], held_out: Sequence[Split]) -> str | None:
    seen = {row.pair for row in rows if row.split == "train"}
    present = {(row.split, row.pair in seen) for row in rows}
    for is_seen, kind in ((False, "an unseen"), (True, "a seen")):
        for split in held_out:
            if (split, is_seen) not in present:
                return f"{split} would have no image of {kind} pair"
    return None
