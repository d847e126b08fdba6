"""Finding files in folders and S3 prefixes, without the litter that operating systems leave."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from scen.errors import ScenError
from scen.images import SUFFIXES, is_image
from scen.store.location import BROKEN_LINK, Entry, Location, absolute
from scen.store.opening import open_location, open_parent

_LITTER = ("/.", "/__MACOSX/", "/@eaDir/", "/$RECYCLE.BIN/")
_SUFFIX = re.compile(r"\.[A-Za-z][A-Za-z\d]{0,11}$")  # Not the end of "Photo 12.03.2024" or "1.jpg_large".
_MOST_SNIFFED_BYTES = 64 * 2**20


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


def read_file(uri: str) -> bytes:
    return read_key(*open_parent(uri))


def find_images(uris: Sequence[str]) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """The path and a reader of each image in some files, folders and prefixes, sorted by path."""
    found: dict[str, tuple[str, Location, str]] = {}
    for uri in uris:
        if stat_file(uri):
            found.setdefault(absolute(uri), (uri, *open_parent(uri)))
            continue
        location = open_location(uri)
        keys = [entry.key for entry in list_files(location, SUFFIXES) if is_image_file(location, entry)]
        if not keys:
            raise ScenError(f"There is no image at {uri}. Give image files, or folders that hold some.")
        for key in keys:
            found.setdefault(f"{location.uri}/{key}", (f"{uri.rstrip('/')}/{key}", location, key))
    images = sorted(found.values(), key=lambda image: image[0])
    return ((path, partial(read_key, location, key)) for path, location, key in images)


def _unreadable(uri: str, error: OSError) -> ScenError:
    return ScenError(f"Cannot read {uri}: {error.strerror or 'no such file'}. Check the path and its rights.")
