"""Many small items, such as images or their features, kept in few files and found by content id."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from scen.errors import ScenError
from scen.store.store import Manifest, Store, parse_manifest

MAX_ITEMS = 1024
MAX_BYTES = 32 * 2**20


class ShardIndex(Manifest):
    file: str
    contents: list[str]
    sizes: list[int]


class Place(NamedTuple):
    file: str
    end: int
    size: int


class Shards:
    """A shard is its items' bytes end to end. Its index is written after it, and makes it count."""

    def __init__(self, store: Store, folder: str, *, keep: bool) -> None:
        self._store = store
        self._folder = folder
        self._keep = keep

    def __contains__(self, content: str) -> bool:
        return content in self._places

    def index_keys(self) -> list[str]:
        """One key for each complete shard. Nothing is read but the listing."""
        return sorted(entry.key for entry in self._store.location.list(f"{self._folder}/index"))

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
                raise ScenError(f"{self._store.uri}/{self._folder} lacks {content}. Stage the dataset again.")
            groups[self._places[content].file].append(content)
        return dict(sorted(groups.items()))

    def read(self, contents: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Each distinct item, in the order that reads every shard once."""
        for file, group in self.by_shard(contents).items():
            data = self._store.get(file, keep=self._keep)
            for content in group:
                _, end, size = self._places[content]
                yield content, data[end - size : end]

    def _write(self, items: Mapping[str, bytes]) -> None:
        file = self._store.put(f"{self._folder}/data", b"".join(items.values()), ".bin")
        index = ShardIndex(file=file, contents=list(items), sizes=[len(data) for data in items.values()])
        self._store.put(f"{self._folder}/index", index.model_dump_json().encode(), ".json")
        self._places.update(_places(index))

    @cached_property
    def _places(self) -> dict[str, Place]:
        keys = self.index_keys()
        places: dict[str, Place] = {}
        with ThreadPoolExecutor(16) as pool:
            for key, data in zip(keys, pool.map(self._store.get, keys), strict=True):
                places.update(_places(parse_manifest(data, ShardIndex, key)))
        return places


def _places(index: ShardIndex) -> Iterator[tuple[str, Place]]:
    for content, end, size in zip(index.contents, accumulate(index.sizes), index.sizes, strict=True):
        yield content, Place(index.file, end, size)


def image_shards(store: Store) -> Shards:
    """Image files, under the SHA-256 of their bytes."""
    return Shards(store, "images", keep=False)


def feature_shards(store: Store, key: str) -> Shards:
    """Little-endian float32 rows, under the content id of their image."""
    return Shards(store, f"features/{key}", keep=True)
