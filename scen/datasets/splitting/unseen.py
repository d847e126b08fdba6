"""Choosing the pairs that training will not show: many, but few of the images."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from scen.datasets.rows import Pair
from scen.pairs import Split
from scen.records import digest

_PAIR_SHARE = 0.15  # The most that a held-out split takes of all pairs,
_IMAGE_SHARE = 0.09  # and the most that those pairs may have of all images.
_FEW_PAIRS = 3  # To reach this many, it may go further,
_IMAGE_SHARE_FOR_FEW = 0.14  # as far as this.
_FEW_IMAGES = 3


class _Goal(NamedTuple):
    """What one pass over the pairs aims at, for each held-out split."""

    pairs: int
    images: float
    sizes: range  # Of the pairs that it may take.
    partners: int = 2  # The seen pairs that each word keeps. With one, it cannot be told from its partner.
    kept_share: float = 0.5  # Of each word's images, in seen pairs.


class _Choice:
    def __init__(self, sizes: Mapping[Pair, int], fixed: Mapping[Pair, Split]) -> None:
        self.splits: dict[Pair, Split] = dict.fromkeys(sizes, "train")
        self._sizes = sizes
        self._pairs: Counter[Split] = Counter()
        self._images: Counter[Split] = Counter()
        self._partners = Counter(word for pair in sizes for word in enumerate(pair))
        self._all: Counter[tuple[int, str]] = Counter()
        for pair, size in sizes.items():
            self._all.update(dict.fromkeys(enumerate(pair), size))
        self._seen = self._all.copy()
        for pair, split in fixed.items():
            if split != "train":
                self._hold_out(pair, split)

    def pursue(self, goal: _Goal, candidates: list[Pair], held_out: Sequence[Split]) -> None:
        for pair in candidates:
            with_room = [
                split
                for split in held_out
                if self._pairs[split] < goal.pairs and self._images[split] + self._sizes[pair] <= goal.images
            ]
            if with_room and self._can_spare(pair, goal):
                self._hold_out(pair, min(with_room, key=self._images.__getitem__))

    def _can_spare(self, pair: Pair, goal: _Goal) -> bool:
        size = self._sizes[pair]
        words_remain = all(
            self._partners[word] > goal.partners
            and self._seen[word] - size >= goal.kept_share * self._all[word]
            for word in enumerate(pair)
        )
        return self.splits[pair] == "train" and size in goal.sizes and words_remain

    def _hold_out(self, pair: Pair, split: Split) -> None:
        self.splits[pair] = split
        self._pairs[split] += 1
        self._images[split] += self._sizes[pair]
        for word in enumerate(pair):
            self._partners[word] -= 1
            self._seen[word] -= self._sizes[pair]


def choose_unseen(
    sizes: Mapping[Pair, int],
    fixed: Mapping[Pair, Split],
    held_out: Sequence[Split],
    spared: Collection[Pair],
    seed: str,
    *,
    fewest: bool = False,
) -> dict[Pair, Split]:
    """Each pair's split: 'train' if it is seen, or else the one split that shows it.

    Pairs in `fixed` keep theirs, and those in `spared` are held out last. With `fewest`, one pair will do.
    """
    total = sum(sizes.values())
    quota, budget = max(1, round(_PAIR_SHARE * len(sizes))), _IMAGE_SHARE * total
    any_size = range(total + 1)
    shuffled = sorted(set(sizes) - set(fixed), key=lambda pair: digest(seed, pair))
    wanted = [pair for pair in shuffled if pair not in spared]
    choice = _Choice(sizes, fixed)
    if not fewest:
        # Pairs that are large enough to measure by, and small enough to leave room for others, come first.
        choice.pursue(_Goal(quota, budget, range(_FEW_IMAGES, int(budget / 4) + 1)), wanted, held_out)
        choice.pursue(_Goal(quota, budget, range(_FEW_IMAGES, total)), wanted, held_out)
        choice.pursue(_Goal(quota, budget, any_size), wanted, held_out)
        choice.pursue(_Goal(min(quota, _FEW_PAIRS), _IMAGE_SHARE_FOR_FEW * total, any_size), wanted, held_out)
        shuffled.sort(key=lambda pair: (pair in spared, sizes[pair]))
    for partners in (2, 1):
        choice.pursue(_Goal(1, total, any_size, partners, kept_share=0), shuffled, held_out)
    return choice.splits
