"""Matching the paths that labels give to the files that exist, never outside the image root."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

from scen.datasets.files.tree import PHOTO_SUFFIXES
from scen.datasets.rows import Row, fold

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/|[a-z0-9]+://")


class ImageFinder:
    """Only keys of the root's own listing are ever returned."""

    def __init__(self, root: str, keys: Collection[str], folders: Sequence[str]) -> None:
        self._root = posixpath.normpath(root).rstrip("/") + "/"
        self._keys = keys
        self._folders = folders

    def find(self, row: Row) -> str | None:
        tried = []
        for folder in self._folders:
            for path in (row.image, *row.other_paths):
                if (key := self._key(folder, path)) in self._keys:
                    return key
                tried.append(key)
        # Windows and macOS open a file whatever the case of its name, so tables made there can be loose.
        return next(filter(None, (self._folded.get(fold(key)) for key in tried if key)), None)

    def explain(self, row: Row) -> str:
        """Why `find` gave nothing."""
        if self._key(self._folders[0], row.image) is None:
            return "lies outside the image root; write the path from there, or move the root with --images"
        if not row.image.lower().endswith(PHOTO_SUFFIXES):
            return "does not end like an image file, such as .jpg or .png"
        return "is missing"

    def _key(self, folder: str, path: str) -> str | None:
        full = path if _ABSOLUTE.match(path) else posixpath.join(self._root, folder, path)
        full = posixpath.normpath(full)
        if full.startswith("/") and not full.startswith(self._root):  # The root's own links are resolved.
            full = posixpath.join(posixpath.realpath(posixpath.dirname(full)), posixpath.basename(full))
        return full.removeprefix(self._root) if full.startswith(self._root) else None

    @cached_property
    def _folded(self) -> dict[str, str]:
        counts = Counter(map(fold, self._keys))
        return {fold(key): key for key in self._keys if counts[fold(key)] == 1}


def match_names(images: Collection[str], names: Collection[str]) -> dict[str, str]:
    """For each image, the name that is its path, or differs only by leading folders and fits no other."""
    exact = {image: image for image in images if image in names}
    images, names = set(images) - set(exact), set(names) - set(exact)
    links = {(image, tail) for image in images for tail in _tails(image) if tail in names}
    links |= {(tail, name) for name in names for tail in _tails(name) if tail in images}
    by_image, by_name = Counter(image for image, _ in links), Counter(name for _, name in links)
    return exact | {image: name for image, name in links if by_image[image] == by_name[name] == 1}


def _tails(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(1, len(parts))]
