"""Images that must stay in one split: copies of one photo, and members of one group."""

from collections import defaultdict

from scen.datasets.rows import Row


class DisjointSets[T: (int, str)]:
    """Union-find. A set is named by its least member, whatever the order of the joins."""

    def __init__(self) -> None:
        self.parents: dict[T, T] = {}

    def find(self, member: T) -> T:
        while (parent := self.parents.get(member, member)) != member:
            self.parents[member] = self.parents.get(parent, parent)  # Halves the path for the next call.
            member = self.parents[member]
        return member

    def join(self, first: T, second: T) -> None:
        low, high = sorted((self.find(first), self.find(second)))
        self.parents[high] = low


def bundle_rows(rows: list[Row]) -> list[list[Row]]:
    """The sets of rows that a photo or a group connects, in an order that the rows' order does not affect."""
    sets = DisjointSets[str]()
    first_of_group: dict[str, str] = {}
    for row in rows:
        if row.group:
            sets.join(row.photo, first_of_group.setdefault(row.group, row.photo))
    bundles = defaultdict(list)
    for row in rows:
        bundles[sets.find(row.photo)].append(row)
    return [bundles[photo] for photo in sorted(bundles)]
