"""The labelled images that no split holds. Only a final model learns from them.

A label is a set of acceptable pairs: any of its states with any of its objects. The splits take only labels
of one pair, as any other could show the held-out run a pair that it must not see.
"""

from collections import defaultdict
from collections.abc import Iterator

from scen.datasets.rows import SEPARATOR, Row, counted, examples, label_text, tidy_names


def with_joined_labels(rows: list[Row]) -> list[Row]:
    """A row for each state of one image, or for each object, becomes one row that names them all."""
    images = defaultdict(list)
    for row in rows:
        images[row.image, row.content].append(row)
    return [row for same in images.values() for row in (_joined(same) if same[1:] else same)]


def _joined(rows: list[Row]) -> list[Row]:
    states, objects = ({row.pair[part] for row in rows} - {""} for part in (0, 1))
    if len(states) > 1 and len(objects) > 1:  # They contradict each other, which `findings` reports.
        return rows
    pair = tidy_names(SEPARATOR.join(states)), tidy_names(SEPARATOR.join(objects))
    # Half a label in each of two rows gives no split to put the image in, so it stays out of them.
    return [row for row in rows if row.pair == pair] or [rows[0]._replace(pair=pair, split=None, joined=True)]


def outside_splits(rows: list[Row], in_splits: list[Row]) -> list[Row]:
    """The other rows, in order, and each content with each label once."""
    taken = {(row.content, row.pair) for row in in_splits}
    others = (row for row in rows if (row.content, row.pair) not in taken)
    first = {(row.content, row.pair): row for row in sorted(others, key=lambda row: row.image, reverse=True)}
    return [first[key] for key in sorted(first)]


def partial_notes(rows: list[Row]) -> Iterator[str]:
    reasons = defaultdict(list)
    for row in rows:
        reasons[_reason(row)].append(f"{row.image} ({label_text(row.pair)})")
    for reason, images in sorted(reasons.items()):
        count = counted(len(images), "image")
        yield f"Only a final model learns from {count} {reason}: {examples(images, 3)}."


def _reason(row: Row) -> str:
    if row.joined:
        return "whose rows give different labels, all taken as true"
    if not all(row.pair):
        return "with only a state or only an object"
    return "with several states or objects" if row.is_partial else "that the splits left out"
