"""Finding files in folders, S3 prefixes and lists, without the litter that operating systems leave."""

import io
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

from scen.datasets.files.paths import ImageFinder
from scen.datasets.files.scratch import scratch_folder
from scen.datasets.labels import path_lists
from scen.datasets.rows import Row
from scen.errors import ScenError
from scen.images import SUFFIXES, is_image
from scen.read_ahead import read_ahead
from scen.store.location import BROKEN_LINK, Entry, Location, absolute, is_remote
from scen.store.opening import open_location, open_parent

_LITTER = ("/.", "/__MACOSX/", "/@eaDir/", "/$RECYCLE.BIN/")
_SUFFIX = re.compile(r"\.[A-Za-z][A-Za-z\d]{0,11}$")  # Not the end of "Photo 12.03.2024" or "1.jpg_large".
_MOST_SNIFFED_BYTES = 64 * 2**20
_MOST_HELD_BYTES = 64 * 2**20


def list_files(location: Location, suffixes: tuple[str, ...]) -> Iterator[Entry]:
    """The files with one of the suffixes in any letter case, or with none, that are not hidden."""
    try:
        for entry in location.list():
            path = f"/{entry.key}"
            wanted = path.lower().endswith(suffixes) or not _SUFFIX.search(path)
            if wanted and not any(litter in path for litter in _LITTER):
                yield entry
    except OSError as error:
        raise _unreadable(error.filename, error) from None


def is_image_file(location: Location, entry: Entry) -> bool:
    """By its suffix, or with none, by its bytes. A broken link with none may have led to images."""
    if _SUFFIX.search(entry.key):
        return entry.key.lower().endswith(SUFFIXES)
    if entry.token == BROKEN_LINK:
        return True
    with suppress(OSError):
        return entry.size <= _MOST_SNIFFED_BYTES and is_image(location.read(entry.key))
    return False


def stat_file(uri: str) -> Entry | None:
    parent, key = open_parent(uri)
    try:
        return parent.stat(key)
    except OSError as error:
        raise _unreadable(uri, error) from None


def read_key(location: Location, key: str) -> bytes:
    try:
        return location.read(key)
    except OSError as error:
        raise _unreadable(f"{location.uri}/{key}", error) from None


@contextmanager
def open_key(location: Location, key: str) -> Iterator[IO[bytes]]:
    """For a file that may be too large to hold in memory."""
    with ExitStack() as cleanup:
        try:
            if (entry := location.stat(key)) is None or entry.size <= _MOST_HELD_BYTES:
                file: IO[bytes] = io.BytesIO(location.read(key))
            else:
                path = Path(location.uri, key)
                if is_remote(location.uri):
                    location.download(key, path := cleanup.enter_context(scratch_folder()) / "file")
                file = cleanup.enter_context(path.open("rb"))
        except OSError as error:
            raise _unreadable(f"{location.uri}/{key}", error) from None
        yield file


def read_file(uri: str) -> bytes:
    return read_key(*open_parent(uri))


class ImageFile(NamedTuple):
    name: str  # Its path, from where the user's began.
    location: Location
    entry: Entry
    unsure: bool = False  # It lies in a folder and has no suffix, so only its bytes can tell what it is.

    @property
    def uri(self) -> str:
        return f"{self.location.uri.rstrip('/')}/{self.entry.key}"


def find_images(uris: Sequence[str]) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """The path and a reader of each image in some files, folders, prefixes and lists, sorted by path."""
    found: dict[str, ImageFile] = {}
    for uri in uris:
        files = [f for f in list_images(uri) if not f.unsure or is_image_file(f.location, f.entry)]
        if not files:
            raise _no_image(uri)
        for file in files:
            found.setdefault(file.uri, file)
    images = sorted(found.values(), key=lambda image: image.name)
    return ((image.name, partial(read_key, image.location, image.entry.key)) for image in images)


def list_images(uri: str) -> Iterator[ImageFile]:
    """What `uri` stands for, in any order. No image is read."""
    if not (entry := stat_file(uri)):
        files = _in_folder(uri)
    elif uri.lower().endswith(path_lists.SUFFIXES):
        files = _in_list(uri)
    else:
        files = iter([ImageFile(uri, open_parent(uri)[0], entry)])
    if not (first := next(files, None)):
        raise _no_image(uri)
    return chain([first], files)


def _in_folder(uri: str) -> Iterator[ImageFile]:
    location, prefix = open_location(uri), uri and f"{uri.rstrip('/')}/"
    for entry in list_files(location, SUFFIXES):
        unsure = not _SUFFIX.search(entry.key) and entry.token != BROKEN_LINK
        if not unsure or entry.size <= _MOST_SNIFFED_BYTES:
            yield ImageFile(prefix + entry.key, location, entry, unsure)


def _in_list(uri: str) -> Iterator[ImageFile]:
    """A path that leads nowhere is matched as staging matches it, and failing that, is a missing image."""
    paths, folder = path_lists.read_path_list(read_file(uri), uri), posixpath.dirname(uri)
    names = [path if "://" in path else posixpath.join(folder, path) for path in paths]
    files = list(read_ahead(_named, names, 32, 256) if any(map(is_remote, names)) else map(_named, names))
    if not all(files):
        there = {file.entry.key: file for file in _in_folder(folder)}
        rows = [Row(path, ("", ""), None) for path in paths]
        keys = ImageFinder(absolute(folder), there, ("", "images")).find_all(rows)
        files = [file or there.get(key or "") for file, key in zip(files, keys, strict=True)]
    if names and not any(files):
        raise ScenError(
            f"{uri} names no file that exists: the first would be {absolute(names[0]):.200}. "
            "Write paths from the list's own folder, absolute paths or s3:// URIs."
        )
    for file, name in zip(files, names, strict=True):
        yield file._replace(unsure=False) if file else _missing(name)


def _named(name: str) -> ImageFile | None:
    with suppress(OSError):
        if is_remote(name) or "://" not in name:
            location, key = _place(name)
            return ImageFile(name, location, entry) if (entry := location.stat(key)) else None
    return None


def _missing(name: str) -> ImageFile:
    location, key = _place(name)
    return ImageFile(name, location, Entry(key, 0, BROKEN_LINK))


def _place(name: str) -> tuple[Location, str]:
    """A link keeps its own name, as it does in a folder's listing."""
    if is_remote(name):
        return open_parent("s3://" + posixpath.normpath(name.removeprefix("s3://")))
    return open_location(posixpath.dirname(name)), posixpath.basename(name)


def _no_image(uri: str) -> ScenError:
    return ScenError(f"There is no image at {uri}. Give image files, or folders or lists that hold some.")


def _unreadable(uri: str, error: OSError) -> ScenError:
    return ScenError(f"Cannot read {uri}: {error.strerror or 'no such file'}. Check the path and its rights.")
