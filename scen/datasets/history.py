"""The versions that a dataset's name has had, and how a new one relates to them."""

import posixpath
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Literal

from scen.datasets.dataset import Dataset, Version, read_samples
from scen.datasets.rows import Row, counted
from scen.errors import DamagedFileError, ScenError
from scen.pairs import SPLITS, Split
from scen.records import Record
from scen.store.store import Manifest, Store

_RELATED_SHARE = 0.5  # Of the photos of the smaller of two versions.

Made = Literal["splits", "validation"]  # What SCEN chose: every split, or only validation.


class Staged(Record):
    """A version that was staged to train on."""

    version: Version
    uri: str | None = None  # None if the history was lost, or is from before histories were kept.
    made: Made | None = None
    seed: int = 0


class History(Manifest):
    staged: tuple[Staged, ...] = ()  # The oldest first.

    @property
    def latest(self) -> list[Version]:
        """The last version, or all of them if their order is unknown."""
        return [staged.version for staged in (self.staged[-1:] if self.is_ordered else self.staged)]

    @property
    def is_ordered(self) -> bool:
        return bool(self.staged and self.staged[-1].uri)

    @property
    def first_seed(self) -> int:
        return next((staged.seed for staged in self.staged if staged.made), 0)

    def then(self, staged: Staged) -> History:
        return self if self.staged[-1:] == (staged,) else History(staged=(*self.staged, staged))


def history_key(name: str) -> str:
    return f"datasets/{name}/history.json"


def read_history(store: Store, name: str) -> History:
    if history := store.read_if_sound(history_key(name), History):
        return history
    staged = []
    for entry in sorted(store.location.list(f"datasets/{name}/versions")):
        dataset = store.read_if_sound(entry.key, Dataset)
        if dataset is None or dataset.splits["train"].images:
            version = Version(name=name, fingerprint=PurePosixPath(entry.key).stem)
            staged.append(Staged(version=version, made=_made(dataset) if dataset else "splits"))
    return History(staged=tuple(staged))


def _made(dataset: Dataset) -> Made | None:
    """A version's manifest says so only in its notes: one for each split that SCEN held pairs out for."""
    held_out = sum(note.startswith("Held out ") for note in dataset.notes)
    return None if not held_out else "validation" if held_out == 1 else "splits"


def rows_of_version(store: Store, version: Version) -> list[Row]:
    """None are left of a version whose files are damaged."""
    with suppress(DamagedFileError):
        if dataset := store.read(version.key, Dataset):
            return [
                Row(image, dataset.vocabulary.names(pair), split, content=content)
                for split in SPLITS
                for image, content, pair in zip(*read_samples(store, dataset, split), strict=True)
            ]
    return []


def check_related(
    name: str,
    uri: str,
    rows: list[Row],
    history: History,
    earlier: list[Row],
    photos: Mapping[str, str],
    imported: bool,
) -> None:
    """Refuse rows that are no version of the `earlier` ones, which were last staged under their name."""
    if not earlier:
        return

    def shared(key: Callable[[Row], object]) -> float:
        old, new = set(map(key, earlier)), set(map(key, rows))
        return len(old & new) / min(len(old), len(new))

    origin = history.staged[-1].uri
    by_photo = shared(lambda row: photos.get(row.content, row.content))
    if by_photo >= _RELATED_SHARE or (by_photo and origin == uri):
        return
    # Where contents may well have changed, or cannot be compared, paths with their labels decide.
    comparable = origin != uri and not imported and any(row.content in photos for row in earlier)
    if not comparable and shared(lambda row: (posixpath.splitext(row.image)[0], row.pair)) >= _RELATED_SHARE:
        return
    raise ScenError(
        f"The store has a dataset named '{name}'{f', from {origin}' if origin else ''}, and {uri} has "
        f"other images. Give it its own name with --name, or --name {name} if it is a new version."
    )


def moves(rows: list[Row], before: Mapping[str, set[Split]]) -> list[str]:
    """A note on the images whose photo was in another split."""
    counts = Counter(
        f"from {max(before[row.photo], key=SPLITS.index)} to {row.split}"
        for row in rows
        if row.photo in before and row.split not in before[row.photo]
    )
    if not counts:
        return []
    return [
        f"Moved {counted(counts.total(), 'image')} to another split since the last version: "
        f"{', '.join(f'{count:,} {move}' for move, count in sorted(counts.items()))}. "
        "To compare an earlier model, score it on this version with scen evaluate."
    ]
