"""Many small items, such as images or their features, kept in few files and found by content id."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cached_property, partial
from itertools import accumulate
from typing import NamedTuple

from scen.errors import DamagedFileError, ScenError
from scen.read_ahead import read_ahead
from scen.store.store import Manifest, Store, parse_manifest

MAX_ITEMS = 1024
MAX_BYTES = 32 * 2**20
_AHEAD = 4  # Shards that are fetched and verified while an earlier one is in use.


class ShardIndex(Manifest):
    file: str
    contents: list[str]
    sizes: list[int]


class Place(NamedTuple):
    file: str
    end: int
    size: int


class Shards:
    """A shard is its items' bytes end to end. Its index is written after it, and makes it count.

    A shard that is lost or damaged does not count, so whatever made its items makes them again.
    """

    def __init__(self, store: Store, folder: str, *, keep: bool) -> None:
        self._store = store
        self._folder = folder
        self._keep = keep

    def __contains__(self, content: str) -> bool:
        return content in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def index_keys(self) -> list[str]:
        """One key for each complete shard."""
        return sorted(self._indexes)

    def add(self, items: Iterable[tuple[str, bytes]]) -> None:
        """Store the (content id, bytes) items that are new, one shard at a time."""
        pending: dict[str, bytes] = {}
        size = 0
        for content, data in items:
            if content in self or content in pending:
                continue
            pending[content] = data
            size += len(data)
            if len(pending) == MAX_ITEMS or size >= MAX_BYTES:
                self._write(pending)
                pending, size = {}, 0
        if pending:
            self._write(pending)

    def by_shard(self, contents: Iterable[str]) -> dict[str, list[str]]:
        """The distinct contents, grouped by the file that holds them."""
        groups = defaultdict(list)
        for content in dict.fromkeys(contents):
            if content not in self:
                raise DamagedFileError(
                    f"{self._store.uri}/{self._folder} lacks {content}. Stage or train on the dataset again."
                )
            groups[self._places[content].file].append(content)
        return dict(sorted(groups.items()))

    def read(self, contents: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Each distinct item, in the order that reads every shard once."""
        return ((content, bytes(view)) for content, view in self.views(contents))

    def views(self, contents: Iterable[str]) -> Iterator[tuple[str, memoryview]]:
        """`read` with no copies. A view keeps its whole shard in memory."""
        groups, places = self.by_shard(contents), self._places
        get = partial(self._store.get, keep=self._keep)
        with closing(read_ahead(get, groups, _AHEAD, _AHEAD)) as shards:
            for file, group in groups.items():
                try:
                    data = memoryview(next(shards))
                except DamagedFileError:
                    self._forget(file)
                    raise
                for content in group:
                    _, end, size = places[content]
                    yield content, data[end - size : end]

    def _write(self, items: Mapping[str, bytes]) -> None:
        file = self._store.put(f"{self._folder}/data", b"".join(items.values()), ".bin")
        index = ShardIndex(file=file, contents=list(items), sizes=[len(data) for data in items.values()])
        key = self._store.put(f"{self._folder}/index", index.model_dump_json().encode(), ".json")
        self._indexes[key] = index
        self._places.update(_places(index))

    def _forget(self, file: str) -> None:
        for key in [key for key, index in self._indexes.items() if index.file == file]:
            del self._indexes[key]
            with suppress(OSError, ScenError):  # Whoever may only read the store hears of the damage.
                self._store.location.delete(key)
        vars(self).pop("_places", None)

    def _read_index(self, key: str) -> ShardIndex | None:
        with suppress(DamagedFileError):
            return parse_manifest(self._store.get(key), ShardIndex, key)
        return None

    @cached_property
    def _indexes(self) -> dict[str, ShardIndex]:
        # In this order, a shard that another process is writing is never taken for a lost one.
        keys = sorted(entry.key for entry in self._store.location.list(f"{self._folder}/index"))
        sizes = {entry.key: entry.size for entry in self._store.location.list(f"{self._folder}/data")}
        with ThreadPoolExecutor(16) as pool:
            indexes = zip(keys, pool.map(self._read_index, keys), strict=True)
            return {
                key: index for key, index in indexes if index and sizes.get(index.file) == sum(index.sizes)
            }

    @cached_property
    def _places(self) -> dict[str, Place]:
        return {content: place for index in self._indexes.values() for content, place in _places(index)}


def _places(index: ShardIndex) -> Iterator[tuple[str, Place]]:
    for content, end, size in zip(index.contents, accumulate(index.sizes), index.sizes, strict=True):
        yield content, Place(index.file, end, size)


def image_shards(store: Store) -> Shards:
    """Image files, under the SHA-256 of their bytes."""
    return Shards(store, "images", keep=False)


def thumbnail_shards(store: Store) -> Shards:
    """What `scen.images.thumbnail` gives, under the content id of the image."""
    return Shards(store, "thumbnails", keep=True)


def feature_shards(store: Store, key: str) -> Shards:
    """Little-endian float32 rows, under the content id of their image."""
    return Shards(store, f"features/{key}", keep=True)
