"""What the store knows of a dataset's earlier versions, gathered once for splitting a new one."""

from collections import defaultdict
from itertools import chain
from typing import NamedTuple

from scen.datasets.dataset import content_shards
from scen.datasets.history import History, Made, rows_of_version
from scen.datasets.rows import Row
from scen.datasets.splitting.copies import find_photos
from scen.datasets.splitting.saved import SavedSplit
from scen.pairs import SPLITS, Split
from scen.store.store import FORMAT, Store


class Earlier(NamedTuple):
    rows: list[Row]  # Of the last version.
    saved: SavedSplit
    photos: dict[str, str]  # The photo of each content, new or earlier.
    notes: list[str]

    def splits_of_photos(self) -> dict[str, set[Split]]:
        """Where each photo was in the last version, or else before that."""
        last = defaultdict(set)
        for row in self.rows:
            assert row.split
            last[self.photos.get(row.content, row.content)].add(row.split)
        return self.saved.of_photos(self.photos) | last


def write_saved(store: Store, name: str, made: Made, seed: int, saved: SavedSplit) -> None:
    key = _saved_key(name, made, seed)
    if saved != store.read_if_sound(key, SavedSplit):
        store.write(key, saved.model_copy(update={"format": FORMAT}))


def _saved_key(name: str, made: Made, seed: int) -> str:
    return f"datasets/{name}/{made}{f'-seed-{seed}' if seed else ''}.json"


def read_earlier(
    store: Store, name: str, history: History, rows: list[Row], made: Made, seed: int, *, imported: bool
) -> Earlier:
    last = [row for version in history.latest for row in rows_of_version(store, version)]
    saved = store.read_if_sound(_saved_key(name, made, seed), SavedSplit)
    versions = [] if saved else _versions_split_alike(store, history, made, seed)
    contents = {row.content for row in chain(rows, last, *versions)}
    if saved:
        contents.update(filter(saved.has, content_shards(store, imported)))
    photos = find_photos(store, contents, imported=imported)
    lost = "The saved split is lost, and so is an earlier version's list of images, which may have moved."
    saved = saved or _recovered(versions, photos, ordered=history.is_ordered)
    return Earlier(last, saved, photos, [] if all(versions) else [lost])


def _versions_split_alike(store: Store, history: History, made: Made, seed: int) -> list[list[Row]]:
    """Of each version that was made with one saved split, the rows whose split that chose."""
    return [
        [row for row in rows_of_version(store, staged.version) if made == "splits" or row.split != "test"]
        for staged in history.staged
        if (staged.made, staged.seed) == (made, seed)
    ]


def _recovered(versions: list[list[Row]], photos: dict[str, str], *, ordered: bool) -> SavedSplit:
    """A saved split whose file is lost or damaged, from the versions that were made with it."""
    saved = SavedSplit()
    if not ordered:  # Then an image that was ever held out stays so.
        return saved.with_rows(sorted(chain(*versions), key=lambda row: SPLITS.index(row.split)), {})
    for rows in versions:
        saved = saved.with_rows(rows, {}).with_earlier_copies(rows, photos)
    return saved
