"""Deleting what has been planned, for as long as no command starts."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from scen.errors import DamagedFileError, ScenError
from scen.housekeeping.inventory import Listing
from scen.records import Record
from scen.store.activity import announced_work, permit
from scen.store.location import is_remote
from scen.store.store import Store


class Deletion(NamedTuple):
    keys: tuple[str, ...]  # In the order in which they go.
    freed: int
    salvage: Callable[[], Collection[str]] | None = None  # Writes what must stay of them, and gives its keys.


class Freed(Record):
    dry_run: bool
    removed: tuple[str, ...] = ()  # Such as "run 666d5c1512cd-0".
    bytes: int
    folders: dict[str, int]  # The bytes by the store's folder.
    waiting_for: tuple[str, ...]  # Work in progress, during which shared files stay.
    notes: tuple[str, ...]


def whole(listing: Listing, keys: Iterable[str]) -> list[Deletion]:
    """Of those of the keys that the listing has."""
    return [Deletion((key,), listing.sizes[key]) for key in keys if key in listing.sizes]


class Sweep:
    """With no permit it is a dry run, which only counts."""

    def __init__(self, store: Store, permit_key: str | None) -> None:
        self.store, self.dry_run = store, permit_key is None
        self._permit = permit_key
        # Work first: whatever has ended by now has written its manifests before the listing looks.
        self.announced = announced_work(store)
        self.at_work = [work for work in self.announced.values() if work.is_alive]
        self.waiting_for = sorted({work.title for work in self.at_work})
        self.listing = Listing(store)
        self._done: dict[tuple[str, ...], int] = {}  # The bytes freed, by keys.
        self._written: set[str] = set()

    def delete(self, deletions: Iterable[Deletion]) -> bool:
        """False if it stopped because a command has started."""
        for deletion in deletions:
            if not (self.dry_run or deletion.keys in self._done or self._carry_out(deletion)):
                self.waiting_for = self.waiting_for or ["a command that has just started"]
                return False
            self._done[deletion.keys] = deletion.freed
        return True

    def _carry_out(self, deletion: Deletion) -> bool:
        if deletion.salvage and self._is_permitted():
            self._written.update(deletion.salvage())
        for key in deletion.keys:
            if not self._is_permitted():
                return False
            if key not in self._written:  # Files are named by their bytes, so a new one may have an old name.
                self.store.delete(key)
        return True

    def _is_permitted(self) -> bool:
        return bool(self._permit and self.store.location.stat(self._permit))

    def remove_empty_folders(self) -> None:
        folders = {up for keys in self._done for key in keys for up in PurePosixPath(key).parents[:-2]}
        for folder in () if is_remote(self.store.uri) else sorted(folders, reverse=True):
            if self._is_permitted():
                with suppress(OSError):
                    Path(self.store.uri, folder).rmdir()

    def freed(self, removed: Iterable[str] = (), notes: Iterable[str] = ()) -> Freed:
        folders: Counter[str] = Counter()
        for keys, size in self._done.items():
            folders[keys[0].partition("/")[0]] += size
        return Freed(
            dry_run=self.dry_run,
            removed=tuple(removed),
            bytes=folders.total(),
            folders=dict(sorted(folders.items())),
            waiting_for=tuple(self.waiting_for),
            notes=tuple(notes),
        )


@contextmanager
def sweeping(store: Store, dry_run: bool) -> Iterator[Sweep]:
    # The first stores have no store.json.
    if not (store.location.stat("store.json") or next(store.location.list("runs"), None)):
        raise ScenError(f"There is no store at {store.uri}. Point --store at yours.")
    with ExitStack() as ending:
        try:
            yield Sweep(store, None if dry_run else ending.enter_context(permit(store)))
        except DamagedFileError as error:
            raise DamagedFileError(f"Stopped, as what is still needed cannot be told. {error}") from None
