"""Choosing the pairs that training will not show."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from scen.datasets.rows import Pair
from scen.pairs import Split
from scen.records import digest

UNSEEN_SHARE = 0.15  # Of all pairs, for each held-out split.
_FEW_IMAGES = 3


def choose_roles(
    images: Mapping[Pair, int],
    earlier: Mapping[Pair, Split],
    held_out: Sequence[Split],
    spared: Collection[Pair],
    attempt: int,
) -> dict[Pair, Split]:
    """Each pair's role: 'train' if it is seen, or else the one split that shows it.

    Pairs in `earlier` keep their role. Those in `spared`, and those with few images, are held out last.
    """
    roles = {pair: earlier.get(pair, "train") for pair in images}
    states = Counter(state for (state, _), role in roles.items() if role == "train")
    objects = Counter(object_ for (_, object_), role in roles.items() if role == "train")
    taken = Counter(roles.values())

    def order(pair: Pair) -> tuple[bool, bool, str]:
        # Later attempts give up the preferences, which may be what stands in the way.
        prefer = attempt < 2
        return prefer and pair in spared, prefer and images[pair] < _FEW_IMAGES, digest(attempt, pair)

    new = sorted(set(images) - set(earlier), key=order)
    # A word that is seen with one partner cannot be told apart from it, so that is the last resort.
    quota = max(1, round(UNSEEN_SHARE * len(images))) if attempt < 10 else 1
    for partners, wanted in ((2, quota), (1, 1)):
        for pair in new:
            state, object_ = pair
            split = min(held_out, key=lambda split: taken[split])
            if taken[split] >= wanted:
                break
            if roles[pair] == "train" and min(states[state], objects[object_]) > partners:
                roles[pair] = split
                taken[split] += 1
                states[state] -= 1
                objects[object_] -= 1
    return roles
