"""Images that must stay on one side of a split: copies of one file, and members of one group."""

from collections import defaultdict

from scen.datasets.rows import Row


def linked_rows(rows: list[Row]) -> list[list[Row]]:
    """The sets of rows that content or group connects, in an order that the rows' order does not affect."""
    parents: dict[str, str] = {}

    def root(content: str) -> str:
        while (parent := parents.get(content, content)) != content:
            parents[content] = parents.get(parent, parent)  # Halves the path for the next call.
            content = parents[content]
        return content

    first_of_group: dict[str, str] = {}
    for row in rows:
        if row.group:
            low, high = sorted((root(row.content), root(first_of_group.setdefault(row.group, row.content))))
            parents[high] = low
    linked = defaultdict(list)
    for row in rows:
        linked[root(row.content)].append(row)
    return [linked[content] for content in sorted(linked)]
