"""Copying images into the store, reading only those that it has not met before."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from scen.datasets.files.tree import Tree
from scen.errors import ScenError
from scen.images import decode
from scen.progress import report
from scen.records import digest
from scen.store.location import Entry, Location, is_remote
from scen.store.shards import Shards, image_shards
from scen.store.store import Manifest, Store, parse_manifest, sha256

BATCH = 4096  # Images between two writes of the index: the most that a crash makes us read again.
AHEAD_FILES = 64
AHEAD_BYTES = 64 * 2**20
_S3_READERS = 16
_CHECKED_PIXELS = 32  # A JPEG decodes fastest at its smallest scale, which still reads every byte.


class SourceIndex(Manifest):
    """Part of the index of one image root."""

    contents: dict[str, str]  # From a file's key, size and token to its SHA-256.


class Fetched(NamedTuple):
    entry: Entry
    data: bytes = b""
    content: str = ""
    problem: str = ""


class Imported(NamedTuple):
    contents: dict[str, str]  # SHA-256 by key.
    problems: dict[str, str]  # What is wrong with each other key.


def import_images(tree: Tree, keys: Iterable[str], store: Store) -> Imported:
    shards = image_shards(store)
    folder = f"sources/{digest(tree.uri)}"
    result = Imported({}, {})
    known = _read_index(store, folder)
    new = []
    for key in sorted(set(keys)):
        if (content := known.get(_stamp(tree.entries[key]), "")) in shards:
            result.contents[key] = content
        else:
            new.append(tree.entries[key])

    def readable(files: Iterable[Fetched], done: int) -> Iterator[tuple[str, bytes]]:
        for number, file in enumerate(files, start=done + 1):
            if number % 100 == 0 or number == len(new):
                report("Reading images", number, len(new))
            if file.problem:
                result.problems[file.entry.key] = file.problem
            else:
                result.contents[file.entry.key] = file.content
                yield file.content, file.data

    fetch = partial(_fetch, tree.location, shards)
    readers = _S3_READERS if is_remote(tree.location.uri) else min(8, os.cpu_count() or 1)
    for start in range(0, len(new), BATCH):
        batch = new[start : start + BATCH]
        shards.add(readable(_read_ahead(fetch, batch, readers), start))
        stamps = {
            _stamp(entry): result.contents[entry.key] for entry in batch if entry.key in result.contents
        }
        if stamps and not tree.archive:  # Unpacked files have new tokens every time.
            store.put(folder, SourceIndex(contents=stamps).model_dump_json().encode(), ".json")
    return result


def _stamp(entry: Entry) -> str:
    return sha256(f"{entry.key}\0{entry.size}\0{entry.token}".encode())[:24]


def _read_index(store: Store, folder: str) -> dict[str, str]:
    known = {}
    for entry in store.location.list(folder):
        known.update(parse_manifest(store.get(entry.key), SourceIndex, f"{store.uri}/{entry.key}").contents)
    return known


def _fetch(location: Location, shards: Shards, entry: Entry) -> Fetched:
    try:
        data = location.read(entry.key)
    except OSError as error:
        return Fetched(entry, problem=f"cannot be read ({error.strerror or 'no such file'})")
    content = sha256(data)
    if content not in shards:
        try:
            decode(data, at_least=_CHECKED_PIXELS)
        except ScenError as error:
            return Fetched(entry, problem=str(error))
    return Fetched(entry, data, content)


def _read_ahead(fetch: Callable[[Entry], Fetched], entries: list[Entry], readers: int) -> Iterator[Fetched]:
    """The files in order, fetched concurrently, with a bounded number of them and of bytes waiting."""
    waiting: deque[Future[Fetched]] = deque()
    size = 0
    with ThreadPoolExecutor(readers) as pool:
        for entry in entries:
            waiting.append(pool.submit(fetch, entry))
            size += entry.size
            while len(waiting) >= AHEAD_FILES or size > AHEAD_BYTES:
                file = waiting.popleft().result()
                size -= file.entry.size
                yield file
        while waiting:
            yield waiting.popleft().result()
