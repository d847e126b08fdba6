"""Sending each bundle of images to one split, given which pairs are seen."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from scen.datasets.rows import Pair
from scen.pairs import Split

TRAINING_SHARE = 2 / 3  # Of all images.
_HELD_OUT_SHARES = (0.08, 0.15)  # The least and the most of a seen pair's images, for each held-out split.

Bundles = Sequence[Sequence[Pair]]  # For each bundle, the pair of each of its images.


class _Placement:
    def __init__(self, bundles: Bundles, free: list[int]) -> None:
        self.splits: dict[int, Split] = {}
        self.images: Counter[tuple[Pair, Split]] = Counter()
        self.holders: defaultdict[Pair, list[int]] = defaultdict(list)
        self._bundles = bundles
        for bundle in free:
            for pair in set(bundles[bundle]):
                self.holders[pair].append(bundle)

    def place(self, bundle: int, split: Split) -> None:
        self.splits[bundle] = split
        for pair in self._bundles[bundle]:
            self.images[pair, split] += 1

    def provide(self, split: Split, pairs: Sequence[Pair]) -> None:
        """See that the split has an image of one of the pairs."""
        if not any(self.images[pair, split] for pair in pairs):
            spare = (bundle for pair in pairs for bundle in self.holders[pair] if bundle not in self.splits)
            if (bundle := next(spare, None)) is not None:
                self.place(bundle, split)


def place_bundles(
    bundles: Bundles,
    fixed: Mapping[int, Split],
    pair_splits: Mapping[Pair, Split],
    held_out: Sequence[Split],
    seed: str,
) -> dict[int, Split]:
    """The split of each bundle. Those in `fixed` keep theirs."""
    generator = random.Random(seed)
    free = sorted(set(range(len(bundles))) - set(fixed))
    free.sort(key=lambda _: generator.random())
    placement = _Placement(bundles, free)
    for bundle, split in fixed.items():
        placement.place(bundle, split)
    _provide_essentials(placement, pair_splits, held_out)

    sizes = Counter(pair for pairs in bundles for pair in pairs)
    shares = _shares(
        (size for pair, size in sizes.items() if pair_splits[pair] == "train"), sizes.total(), held_out
    )

    def neediest(seen: list[Pair]) -> Split:
        # The noise rounds at random, or pairs with few images would all lean to one split.
        needs = {
            split: sum(share * sizes[pair] - placement.images[pair, split] for pair in seen)
            + generator.random()
            for split, share in shares.items()
        }
        return max(needs, key=needs.__getitem__)

    for bundle in (bundle for bundle in free if bundle not in placement.splits):
        if seen := sorted(pair for pair in bundles[bundle] if pair_splits[pair] == "train"):
            placement.place(bundle, neediest(seen))
        else:
            splits = sorted(pair_splits[pair] for pair in bundles[bundle])
            placement.place(bundle, max(splits, key=Counter(splits).__getitem__))
    return placement.splits


def _provide_essentials(
    placement: _Placement, pair_splits: Mapping[Pair, Split], held_out: Sequence[Split]
) -> None:
    """An image of each pair in its own split, and one of a seen pair in each held-out split."""
    rarest_first = sorted(pair_splits, key=lambda pair: (len(placement.holders[pair]), pair))
    seen = [pair for pair in rarest_first if pair_splits[pair] == "train"]
    for pair in dict.fromkeys(seen + rarest_first):
        placement.provide(pair_splits[pair], [pair])
    for split in held_out:
        placement.provide(split, seen[::-1])


def _shares(seen_sizes: Iterable[int], total: int, held_out: Sequence[Split]) -> dict[Split, float]:
    """How to share a seen pair's images, so that training has its part of all images."""
    least, most = _HELD_OUT_SHARES
    each = min(max((1 - TRAINING_SHARE * total / max(1, sum(seen_sizes))) / len(held_out), least), most)
    return {"train": 1 - each * len(held_out), **dict.fromkeys(held_out, each)}
