"""Matching the paths that labels give to the files that exist, never outside the image root."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from scen.datasets.rows import Row, examples, fold
from scen.images import SUFFIXES

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/|[a-z0-9]+://")
# Label Studio writes /data/local-files/?d=PATH, and /data/upload/1/0123abcd-NAME. Signed URLs end in a query.
_ADDED_BY_TOOLS = re.compile(r"^.*\?d=|^/data/upload/(\d+/)?[0-9a-f]{8}-|\?.*$")


class ImageFinder:
    """Only keys of the root's own listing are ever returned."""

    def __init__(self, root: str, keys: Collection[str], folders: Sequence[str]) -> None:
        self._root = posixpath.normpath(root).rstrip("/") + "/"
        self._keys = keys
        self._folders = folders

    def find_all(self, rows: list[Row]) -> list[str | None]:
        keys = list(map(self._find, rows))
        foreign = {
            row.image for row, key in zip(rows, keys, strict=True) if not key and self._is_foreign(row)
        }
        by_tail = _match_tails(foreign, set(self._keys).difference(keys)) if foreign else {}
        by_tail = {path: key for path, key in by_tail.items() if not _differ(path, self._root + key)}
        return [key or by_tail.get(row.image) for row, key in zip(rows, keys, strict=True)]

    def explain(self, row: Row) -> str:
        """Why nothing was found."""
        if self._is_foreign(row) and _size(row.image) is not None:
            return "lies outside the image root. Copy it there, or give --images a folder that holds them all"
        if self._is_foreign(row):
            return "lies outside the image root, and no one file there has a path that ends as this does"
        if len(candidates := self._loosely(self._tried(row))) > 1:
            return f"could be any of {examples(candidates)}"
        return "is missing"

    def folder_of(self, row: Row) -> str | None:
        """The one folder under the root from which the row's path would lead to a file."""
        ends = [f"/{row.image}", *(f"/{row.image}{suffix}" for suffix in SUFFIXES)]
        folders = {key[: key.rindex(ends[0])] for key in self._keys if key.endswith(tuple(ends))}
        return folders.pop() if len(folders) == 1 else None

    def _find(self, row: Row) -> str | None:
        if not self._folders[0] and row.image in self._keys:
            return row.image
        tried = self._tried(row)
        found = [key for key in tried if key in self._keys][:1] or self._loosely(tried)
        return found[0] if len(found) == 1 else None

    def _is_foreign(self, row: Row) -> bool:
        return self._key(self._folders[0], row.image) is None

    def _tried(self, row: Row) -> list[str]:
        keys = (self._key(folder, path) for folder in self._folders for path in (row.image, *row.other_paths))
        return list(filter(None, keys))

    def _key(self, folder: str, path: str) -> str | None:
        full = path if _ABSOLUTE.match(path) else posixpath.join(self._root, folder, path)
        full = posixpath.normpath(full)
        if full.startswith("/") and not full.startswith(self._root):  # The root's own links are resolved.
            full = posixpath.join(posixpath.realpath(posixpath.dirname(full)), posixpath.basename(full))
        return full.removeprefix(self._root) if full.startswith(self._root) else None

    def _loosely(self, tried: list[str]) -> list[str]:
        return next(filter(None, (self._by_loose_name.get(fold(key)) for key in tried)), [])

    @cached_property
    def _by_loose_name(self) -> dict[str, list[str]]:
        """Windows and macOS ignore the case of a file's name, and catalogues leave its suffix out."""
        keys = defaultdict(list)
        for key in self._keys:
            if (name := fold(key)).endswith(SUFFIXES):
                keys[name].append(key)
                keys[posixpath.splitext(name)[0]].append(key)
        return keys


def _differ(path: str, other: str) -> bool:
    """Whether both are files on this machine, and plainly not the same one. Cameras repeat their names."""
    return len({_size(path), _size(other)} - {None}) == 2


def _size(path: str) -> int | None:
    with suppress(OSError, ValueError):
        return Path(path).stat().st_size if Path(path).is_absolute() else None
    return None


def _match_tails(paths: Collection[str], keys: Collection[str]) -> dict[str, str]:
    """For each path from elsewhere, the key that it ends with; failing any, the one that ends alike."""
    tails = {path: [*_endings(path), *_endings(unquote(_ADDED_BY_TOOLS.sub("", path)))] for path in paths}
    found = {path: max(fits, key=len) for path in paths if (fits := [t for t in tails[path] if t in keys])}
    if not found:
        holders = defaultdict(list)
        for key in keys:
            for tail in _endings(key):
                holders[tail].append(key)
        shared = {path: max((t for t in tails[path] if t in holders), key=len, default="") for path in paths}
        found = {path: holders[tail][0] for path, tail in shared.items() if len(holders[tail]) == 1}
    claims = Counter(found.values())
    return {path: key for path, key in found.items() if claims[key] == 1}


def match_names(images: Collection[str], names: Collection[str]) -> dict[str, str]:
    """For each image, the name that is its path, or fits only it but for leading folders or a suffix."""
    exact = {image: image for image in images if image in names}
    images, names = set(images) - set(exact), set(names) - set(exact)
    links = {(image, tail) for image in images for tail in _endings(image) if tail in names}
    links |= {(tail, name) for name in names for tail in _endings(name) if tail in images}
    bare = {name: posixpath.splitext(name)[0] for name in names if name.lower().endswith(SUFFIXES)}
    links |= {(tail, name) for name in bare for tail in _endings(bare[name]) if tail in images}
    by_image, by_name = Counter(image for image, _ in links), Counter(name for _, name in links)
    return exact | {image: name for image, name in links if by_image[image] == by_name[name] == 1}


def _endings(path: str) -> list[str]:
    """The path, and what is left of it without each number of leading folders."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
