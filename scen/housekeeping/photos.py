"""What is left of photos that no dataset has any more, also where they share a file with others."""

from collections import defaultdict
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from scen.housekeeping.inventory import ID, SHA, Inventory, Listing
from scen.housekeeping.sweep import Deletion, whole
from scen.store.shards import ShardIndex
from scen.store.store import Manifest, Store, parse_manifest


def unused_photos(inventory: Inventory, unused_features: Container[str] = ()) -> list[Deletion]:
    """The features with a key in `unused_features` go, whichever photos they are of."""
    listing, needed = inventory.listing, inventory.contents
    deletions = [
        *_of_shards(listing, "images", needed),
        *_of_shards(listing, "thumbnails", needed),
        *_of_sources(listing, needed),
    ]
    for key in feature_keys(listing):
        deletions += _of_shards(listing, f"features/{key}", () if key in unused_features else needed)
    return deletions


def feature_keys(listing: Listing) -> list[str]:
    return sorted({match[1] for match in listing.find("features", f"({ID}|imported)/.+")})


def _of_shards(listing: Listing, folder: str, needed: Container[str]) -> list[Deletion]:
    store = listing.store
    by_file: dict[str, dict[str, ShardIndex]] = defaultdict(dict)  # Copies' features can be the same bytes.
    for key, index in _read_verified(store, listing.keys(folder, f"index/{SHA}.json"), ShardIndex).items():
        by_file[index.file][key] = index
    files = set(listing.keys(folder, f"data/{SHA}.bin"))
    deletions = whole(listing, sorted(files - by_file.keys()))
    for file, indexes in by_file.items():
        stale = {key: index for key, index in indexes.items() if any(c not in needed for c in index.contents)}
        if file not in files:  # It is lost, so there is nothing to salvage.
            deletions += whole(listing, stale)
        elif stale:
            keys = (*stale, file) if len(stale) == len(indexes) else tuple(stale)
            rests = [rest for index in stale.values() if (rest := _rest(index, needed)).contents]
            kept = sum(sum(rest.sizes) + len(rest.model_dump_json()) for rest in rests)
            salvage = partial(_repack, store, folder, list(stale.values()), needed)
            deletions.append(Deletion(keys, sum(listing.sizes[key] for key in keys) - kept, salvage))
    return deletions


def _rest(index: ShardIndex, needed: Container[str]) -> ShardIndex:
    sizes = {c: size for c, size in zip(index.contents, index.sizes, strict=True) if c in needed}
    return ShardIndex(file=index.file, contents=list(sizes), sizes=list(sizes.values()))


def _repack(store: Store, folder: str, indexes: list[ShardIndex], needed: Container[str]) -> list[str]:
    written = []
    for index in indexes:
        if (rest := _rest(index, needed)).contents:
            data, start, parts = store.get(index.file, keep=False), 0, []
            for content, size in zip(index.contents, index.sizes, strict=True):
                parts.append(data[start : start + size] if content in needed else b"")
                start += size
            rest = rest.model_copy(update={"file": store.put(f"{folder}/data", b"".join(parts), ".bin")})
            written += [rest.file, store.put(f"{folder}/index", rest.model_dump_json().encode(), ".json")]
    return written


def _of_sources(listing: Listing, needed: Container[str]) -> list[Deletion]:
    """These hold only hashes, but by those a photo can be known."""
    from scen.datasets.files.image_import import SourceIndex  # It imports Pillow.

    deletions = []
    keys = listing.keys("sources", f"{ID}/{SHA}.json")
    for key, index in _read_verified(listing.store, keys, SourceIndex).items():
        rest = {stamp: content for stamp, content in index.contents.items() if content in needed}
        if len(rest) < len(index.contents):
            data = SourceIndex(contents=rest).model_dump_json().encode() if rest else b""
            salvage = partial(_put_beside, listing.store, key, data)
            deletions.append(Deletion((key,), listing.sizes[key] - len(data), salvage))
    return deletions


def _put_beside(store: Store, key: str, data: bytes) -> list[str]:
    return [store.put(key.rpartition("/")[0], data, ".json")] if data else []


def _read_verified[M: Manifest](store: Store, keys: list[str], kind: type[M]) -> dict[str, M]:
    with ThreadPoolExecutor(16) as pool:
        found = pool.map(lambda key: parse_manifest(store.get(key), kind, f"{store.uri}/{key}"), keys)
        return dict(zip(keys, found, strict=True))
