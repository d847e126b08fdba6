"""The files of a dataset, whether they lie in a folder, an S3 prefix or an archive."""

import hashlib
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from scen import images
from scen.datasets.files import archives
from scen.datasets.files.listing import is_image_file, list_files, read_key, stat_file
from scen.datasets.files.scratch import scratch_folder
from scen.datasets.labels import cells
from scen.store.location import Entry, Location, absolute, is_remote
from scen.store.opening import open_location, open_parent

# Files that may hold labels or images in a form that is not read. They are listed so that they can be named.
_UNREAD = "txt tab xml yaml yml arrow feather pkl pickle db sqlite mat h5 numbers gz rar"
OTHER_LABEL_SUFFIXES = (*(f".{suffix}" for suffix in _UNREAD.split()), *archives.SUFFIXES)
_SUFFIXES = (*images.SUFFIXES, *cells.SUFFIXES, *OTHER_LABEL_SUFFIXES, ".t7")


class Tree:
    """An archive is unpacked only when a file is needed, and `cleanup` removes the copy."""

    def __init__(self, uri: str, store_uri: str, cleanup: ExitStack) -> None:
        self.uri = absolute(uri)
        self.archive = stat_file(uri) if archives.is_archive(self.uri) else None
        self._store_uri = store_uri
        self._cleanup = cleanup

    @cached_property
    def location(self) -> Location:
        if not self.archive:
            return open_location(self.uri)
        scratch = self._cleanup.enter_context(scratch_folder())
        archive = Path(self.uri)
        if is_remote(self.uri):
            archive = scratch / "archive"
            parent, key = open_parent(self.uri)
            parent.download(key, archive)
        archives.unpack(archive, scratch / "files", self.uri)
        return open_location(str(scratch / "files"))

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """The files that a layout can use, sorted, without those of a store that lies among them."""
        store = f"{self._store_uri}/".removeprefix(f"{self.uri}/")
        found = sorted(list_files(self.location, _SUFFIXES))
        return {entry.key: entry for entry in found if not (store and entry.key.startswith(store))}

    @cached_property
    def images(self) -> list[str]:
        return list(filter(self.is_image, self.entries))

    def is_image(self, key: str) -> bool:
        return is_image_file(self.location, self.entries[key])

    def stamp(self) -> str:
        """Changes whenever a file does, and reads none of them."""
        stamp = hashlib.sha256(self.uri.encode(errors="surrogateescape"))
        for key, size, token in [self.archive] if self.archive else self.entries.values():
            stamp.update(f"{key}\0{size}\0{token}\0".encode(errors="surrogateescape"))
        return stamp.hexdigest()

    def read(self, key: str) -> bytes:
        return read_key(self.location, key)

    def path(self, key: str) -> str:
        return f"{self.uri}/{key}"
