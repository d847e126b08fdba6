"""What a user should know about a dataset before trusting figures measured on it."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from scen.datasets.rows import Pair, PairLists, Row, counted, examples, label_text, names_in

THIN_IMAGES = 5


def findings(rows: list[Row], partial: list[Row], lists: PairLists) -> list[str]:
    return [
        *_copies(rows),
        *_conflicts([*rows, *partial]),
        *_thin_words(rows, lists),
        *_thin_partial_words(rows, partial),
        *_empty_pairs(rows, lists),
        *_one_sided_splits(rows, lists),
    ]


def _repeated(rows: list[Row]) -> list[list[Row]]:
    """The rows of each photo that has several."""
    counts = Counter(row.photo for row in rows)
    copies = defaultdict(list)
    for row in rows:
        if counts[row.photo] > 1:
            copies[row.photo].append(row)
    return list(copies.values())


def _copies(rows: list[Row]) -> Iterator[str]:
    if copies := _repeated(rows):
        shown = examples((" = ".join(sorted(row.image for row in same)[:3]) for same in copies), 3)
        yield f"Copies: {counted(len(copies), 'photo')} listed or stored more than once: {shown}."


def _conflicts(rows: list[Row]) -> Iterator[str]:
    labels = {min(row.image for row in same): {row.pair for row in same} for same in _repeated(rows)}
    conflicts = [
        f"{image} ({' or '.join(sorted(map(label_text, pairs)))})"
        for image, pairs in labels.items()
        if not _agree(pairs)
    ]
    if conflicts:
        yield f"Conflicting labels on {counted(len(conflicts), 'photo')}: {examples(conflicts, 3)}."


def _agree(labels: set[Pair]) -> bool:
    """Whether some pair is acceptable to all of them."""
    halves = ([set(names_in(label[part])) for label in labels if label[part]] for part in (0, 1))
    return all(set.intersection(*names) for names in halves if names)


def _thin_words(rows: list[Row], lists: PairLists) -> Iterator[str]:
    for part, noun in enumerate(("state", "object")):
        images = Counter(row.pair[part] for row in rows if row.split == "train")
        partners = Counter(pair[part] for pair in lists["train"])
        words = {pair[part] for pairs in lists.values() for pair in pairs}
        kinds = {
            "no training image": words - set(images),
            f"fewer than {THIN_IMAGES} training images": {
                word for word in images if images[word] < THIN_IMAGES
            },
            "only one seen pair": {word for word in partners if partners[word] == 1},
        }
        for kind, thin in kinds.items():
            if thin:
                yield f"Thin classes: {counted(len(thin), noun)} with {kind}: {examples(thin)}."


def _thin_partial_words(rows: list[Row], partial: list[Row]) -> Iterator[str]:
    """The final model learns these too, and they are often typing mistakes."""
    for part, noun in enumerate(("state", "object")):
        known = {row.pair[part] for row in rows}
        images = Counter(word for row in partial if row.pair[part] for word in names_in(row.pair[part]))
        if thin := {word for word in images.keys() - known if images[word] < THIN_IMAGES}:
            yield f"Thin classes: {counted(len(thin), noun)} with few images, in no split: {examples(thin)}."


def _empty_pairs(rows: list[Row], lists: PairLists) -> Iterator[str]:
    if empty := lists["train"] - {row.pair for row in rows if row.split == "train"}:
        yield (
            f"No training image shows {counted(len(empty), 'listed training pair')}. "
            f"They count as seen all the same, which lowers seen accuracy: {examples(map(' '.join, empty))}."
        )


def _one_sided_splits(rows: list[Row], lists: PairLists) -> Iterator[str]:
    for split in ("val", "test"):
        kinds = {row.pair in lists["train"] for row in rows if row.split == split}
        if not kinds:
            yield f"There is no {split} split."
        elif len(kinds) == 1:
            yield (
                f"The {split} split has no image of {'an unseen' if True in kinds else 'a seen'} pair, "
                "so its AUC is not defined. Remove the split to have one made."
            )
