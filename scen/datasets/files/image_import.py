"""Copying images and their thumbnails into the store, reading only those that it has not met before."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from scen.datasets.files.tree import Tree
from scen.datasets.rows import Labels
from scen.errors import DamagedFileError, ScenError, StorageUnavailableError
from scen.images import thumbnail
from scen.progress import report
from scen.read_ahead import read_ahead
from scen.records import digest
from scen.store.location import BROKEN_LINK, Entry, is_remote
from scen.store.shards import image_shards, thumbnail_shards
from scen.store.store import Manifest, Store, parse_manifest, sha256

BATCH = 4096  # Images between two writes of the index: the most that a crash makes us read again.
_AHEAD_BYTES = 64 * 2**20
_AHEAD_TASKS = 64
_TASK_BYTES = 2**18  # Tiny local files are read several at a time, as handing one to a thread costs as much.
_S3_READERS = 16


class SourceIndex(Manifest):
    """Part of the index of one image root."""

    contents: dict[str, str]  # From a file's key, size and token to its SHA-256.


class Imported(NamedTuple):
    content: str = ""
    problem: str = ""  # Why it has no content.


class _Image[K](NamedTuple):
    key: K
    size: int
    read: Callable[[], bytes]


class _Importer:
    def __init__(self, store: Store) -> None:
        self._images, self._thumbnails = image_shards(store), thumbnail_shards(store)
        self._stored = set(self._images).intersection(self._thumbnails)

    def has(self, content: str) -> bool:
        return content in self._stored

    def add[K](self, images: Iterable[_Image[K]], *, remote: bool = False) -> dict[K, Imported]:
        results: dict[K, Imported] = {}
        thumbnails: dict[str, bytes] = {}

        def readable() -> Iterator[tuple[str, bytes]]:
            checked = read_ahead(
                lambda task: [(image.key, *self._check(image)) for image in task],
                _tasks(images, 0 if remote else _TASK_BYTES),
                _S3_READERS if remote else min(8, os.cpu_count() or 1),
                _AHEAD_BYTES,
                lambda task: max(sum(image.size for image in task), _AHEAD_BYTES // _AHEAD_TASKS),
            )
            for key, result, data, small in chain.from_iterable(checked):
                results[key] = result
                if small:
                    thumbnails[result.content] = small
                    yield result.content, data

        self._images.add(readable())
        self._thumbnails.add(thumbnails.items())
        return results

    def _check[K](self, image: _Image[K]) -> tuple[Imported, bytes, bytes]:
        """With the file's bytes and its thumbnail, if the store lacks either."""
        try:
            content = sha256(data := image.read())
            return (
                (Imported(content), b"", b"")
                if self.has(content)
                else (Imported(content), data, thumbnail(data))
            )
        except StorageUnavailableError:
            raise
        except OSError as error:
            return Imported(problem=f"cannot be read ({error.strerror or 'no such file'})"), b"", b""
        except ScenError as error:
            return Imported(problem=str(error)), b"", b""


def import_files(tree: Tree, keys: Iterable[str], store: Store) -> dict[str, Imported]:
    importer = _Importer(store)
    folder = f"sources/{digest(tree.uri)}"
    known = _read_index(store, folder)
    results, new = {}, []
    for entry in map(tree.entries.__getitem__, sorted(set(keys))):
        if entry.token == BROKEN_LINK:
            results[entry.key] = Imported(problem="is missing: it is a link to nothing")
        elif known and importer.has(content := known.get(_stamp(entry), "")):
            results[entry.key] = Imported(content)
        else:
            new.append(entry)

    def images(start: int) -> Iterator[_Image[Entry]]:
        for number, entry in enumerate(new[start : start + BATCH], start=start + 1):
            if number % 100 == 0 or number == len(new):
                report("Reading images", number, len(new))
            yield _Image(entry, entry.size, partial(tree.location.read, entry.key))

    for start in range(0, len(new), BATCH):
        batch = importer.add(images(start), remote=is_remote(tree.location.uri))
        results |= {entry.key: result for entry, result in batch.items()}
        stamps = {_stamp(entry): result.content for entry, result in batch.items() if result.content}
        if stamps and not tree.archive:  # Unpacked files have new tokens every time.
            store.put(folder, SourceIndex(contents=stamps).model_dump_json().encode(), ".json")
    return results


def import_embedded(labels: Labels, store: Store) -> dict[int, Imported]:
    """The images whose bytes are in their table, by the position of their row."""
    if not labels.embedded:
        return {}
    importer = _Importer(store)
    results: dict[int, Imported] = {}
    for table in labels.embedded:
        positions = {labels.rows[position].line: position for position in table.rows}
        results |= importer.add(
            _Image(positions[line], len(data), partial(bytes, data))
            for line, data in table.read()
            if line in positions
        )
        report("Reading images", table.rows.stop, len(labels.rows))
    return results


def _tasks[K](images: Iterable[_Image[K]], size: int) -> Iterator[list[_Image[K]]]:
    task, room = [], size
    for image in images:
        task.append(image)
        if (room := room - image.size) <= 0:
            yield task
            task, room = [], size
    yield task


def _stamp(entry: Entry) -> str:
    return sha256(f"{entry.key}\0{entry.size}\0{entry.token}".encode(errors="surrogateescape"))[:24]


def _read_index(store: Store, folder: str) -> dict[str, str]:
    known = {}
    for entry in list(store.location.list(folder)):
        try:
            known.update(parse_manifest(store.get(entry.key), SourceIndex, entry.key).contents)
        except DamagedFileError:  # Its files are read again.
            store.location.delete(entry.key)
    return known
