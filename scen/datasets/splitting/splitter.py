"""Splits for data that has none. Choices are saved, so that more images never move an earlier one."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from scen.datasets.rows import Pair, Row, counted, fold
from scen.datasets.splitting.groups import linked_rows
from scen.datasets.splitting.sides import choose_sides
from scen.datasets.splitting.unseen import choose_roles
from scen.errors import ScenError
from scen.pairs import SPLITS, Split
from scen.store.store import Manifest, sha256

ATTEMPTS = 30


class Assignments(Manifest):
    sides: dict[str, Split]  # By a hash of an image's content, of its path and pair, or of its group.
    roles: dict[str, Split]  # By a hash of the pair: 'train' if seen, or else the split that shows it.


class Outcome(NamedTuple):
    rows: list[Row]  # With their splits, and without the images that no split can take.
    assignments: Assignments


def split_rows(
    rows: list[Row], saved: Assignments, held_out: Sequence[Split], spared: Collection[Pair] = ()
) -> Outcome:
    """Share the rows between training and `held_out`, each of which gets seen and unseen pairs."""
    units = linked_rows(rows)
    unit_pairs = [[row.pair for row in unit] for unit in units]
    images = Counter(row.pair for row in rows)
    pair_keys = {pair: _key("pair", *map(fold, pair)) for pair in images}
    earlier_roles = {pair: saved.roles[key] for pair, key in pair_keys.items() if key in saved.roles}
    # An image whose corrected label does not fit its saved split counts as new, rather than being lost.
    own = _own_sides(rows, saved, earlier_roles)
    earlier_sides = {
        index: side for index, unit in enumerate(units) if (side := _earlier_side(unit, own, saved))
    }
    for attempt in range(ATTEMPTS):
        roles = choose_roles(images, earlier_roles, held_out, spared, attempt)
        sides = choose_sides(unit_pairs, earlier_sides, roles, held_out, attempt)
        placed = [row._replace(split=sides[index]) for index, unit in enumerate(units) for row in unit]
        kept = _usable([row for row in placed if own.get(row.content) in (None, row.split)], roles)
        if not (lack := _lack(kept, roles, held_out)):
            new_sides = {
                key: own.get(row.content, sides[index])
                for index, unit in enumerate(units)
                for row in unit
                for key in _keys(row)
            }
            new_roles = {pair_keys[pair]: role for pair, role in roles.items()}
            moved = {row.content[:16]: row.split for row in kept if row.split}
            all_sides = new_sides | saved.sides | moved
            return Outcome(kept, Assignments(sides=all_sides, roles=new_roles | saved.roles))
    if earlier_sides:
        remedy = "The split that is saved under this dataset's name no longer fits: give a new --name."
    elif not set(held_out) <= set(roles.values()):
        remedy = (
            "A pair can be held out only if its state and its object are in other pairs. Add combinations."
        )
    else:
        remedy = "Copies and images of one group stay together. Add images, from more groups if you use them."
    sizes = f"{counted(len(rows), 'image')} of {counted(len(images), 'pair')}"
    raise ScenError(f"Found no way to split {sizes}: {lack}. {remedy}")


def _key(*parts: str) -> str:
    return sha256("\0".join(parts).encode())[:16]


def _keys(row: Row) -> list[str]:
    """Those of the content, the path and the group."""
    keys = [row.content[:16], _key("path", row.image, *row.pair)]
    return [*keys, _key("group", row.group)] if row.group else keys


def _first(sides: Collection[Split | None]) -> Split | None:
    """Where new links join images of several splits, training wins: a model may have learnt from it."""
    return next((split for split in SPLITS if split in sides), None)


def _own_sides(rows: list[Row], saved: Assignments, roles: dict[Pair, Split]) -> dict[str, Split]:
    """The saved split of each content. Its path still finds an image that was retouched, or its features."""
    own: dict[str, Split] = {}
    for row in rows if saved.sides else ():
        content, path, *_ = _keys(row)
        side = saved.sides.get(content) or _first({saved.sides.get(path), own.get(row.content)})
        if side and roles.get(row.pair) in ("train", side):
            own[row.content] = side
    return own


def _earlier_side(unit: list[Row], own: dict[str, Split], saved: Assignments) -> Split | None:
    by_image = _first({own.get(row.content) for row in unit})
    return by_image or _first({saved.sides.get(_key("group", row.group)) for row in unit if row.group})


def _usable(rows: list[Row], roles: dict[Pair, Split]) -> list[Row]:
    """The rows whose split may show their pair, and whose words training shows."""
    seen = {row.pair for row in rows if row.split == roles[row.pair] == "train"}
    states, objects = {state for state, _ in seen}, {object_ for _, object_ in seen}
    return [
        row
        for row in rows
        if row.pair in seen
        or (row.split == roles[row.pair] and row.pair[0] in states and row.pair[1] in objects)
    ]


def _lack(rows: list[Row], roles: dict[Pair, Split], held_out: Sequence[Split]) -> str | None:
    present = {(row.split, roles[row.pair] == "train") for row in rows}
    for seen, kind in ((False, "an unseen"), (True, "a seen")):
        for split in held_out:
            if (split, seen) not in present:
                return f"{split} would have no image of {kind} pair"
    return None
