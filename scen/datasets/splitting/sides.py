"""Sending each set of linked images to one split, given the pairs' roles."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from scen.datasets.rows import Pair
from scen.pairs import Split

HELD_OUT_SHARE = 0.15  # Of a seen pair's images, for each held-out split.


def choose_sides(
    units: Sequence[Sequence[Pair]],  # The pair of each image, for each set of linked images.
    earlier: Mapping[int, Split],
    roles: Mapping[Pair, Split],
    held_out: Sequence[Split],
    attempt: int,
) -> dict[int, Split]:
    """The split of each unit. Those in `earlier` keep theirs."""
    generator = random.Random(attempt)
    free = sorted(
        (unit for unit in range(len(units)) if unit not in earlier), key=lambda _: generator.random()
    )
    holders = defaultdict(list)
    for unit in free:
        for pair in set(units[unit]):
            holders[pair].append(unit)
    sides: dict[int, Split] = {}
    placed: Counter[tuple[Pair, Split]] = Counter()

    def place(unit: int, split: Split) -> None:
        sides[unit] = split
        placed.update((pair, split) for pair in units[unit])

    def provide(split: Split, pairs: Iterable[Pair]) -> None:
        """See that the split has an image of one of the pairs."""
        pairs = list(pairs)
        if not any(placed[pair, split] for pair in pairs):
            spare = (unit for pair in pairs for unit in holders[pair] if unit not in sides)
            if (unit := next(spare, None)) is not None:
                place(unit, split)

    for unit, split in earlier.items():
        place(unit, split)
    rarest_first = sorted(roles, key=lambda pair: (roles[pair] != "train", len(holders[pair]), pair))
    for pair in rarest_first:
        provide(roles[pair], [pair])
    for split in held_out:
        provide(split, (pair for pair in reversed(rarest_first) if roles[pair] == "train"))

    totals = Counter(pair for pairs in units for pair in pairs)
    shares: dict[Split, float] = {"train": 1 - HELD_OUT_SHARE * len(held_out)}
    shares |= dict.fromkeys(held_out, HELD_OUT_SHARE)
    for unit in free:
        if unit in sides:
            continue
        if seen := sorted(pair for pair in units[unit] if roles[pair] == "train"):
            # The noise rounds at random, or pairs with few images would all lean to one split.
            lack = {
                split: sum(share * totals[pair] - placed[pair, split] for pair in seen) + generator.random()
                for split, share in shares.items()
            }
            place(unit, max(lack, key=lack.__getitem__))
        else:
            place(unit, Counter(sorted(roles[pair] for pair in units[unit])).most_common(1)[0][0])
    return sides
