"""A location on the local disk."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from scen.errors import ScenError
from scen.store.location import Entry


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.uri = str(root)

    def read(self, key: str) -> bytes:
        return (self.root / key).read_bytes()

    def download(self, key: str, target: Path) -> None:
        shutil.copyfile(self.root / key, target)

    def write(self, key: str, data: bytes) -> None:
        target = self.root / key
        # Unfinished files stay out of the target's folder, which other programs may be reading.
        unfinished = self.root / ".unfinished" / uuid.uuid4().hex
        try:
            unfinished.parent.mkdir(parents=True, exist_ok=True)
            target.parent.mkdir(parents=True, exist_ok=True)
            with unfinished.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(target)
        except OSError as error:
            with suppress(OSError):
                unfinished.unlink()
            raise ScenError(
                f"Cannot write {target}: {error.strerror}. "
                "Free some space or choose a folder that you can write to, then run the same command again."
            ) from None

    def stat(self, key: str) -> Entry | None:
        try:
            status = (self.root / key).stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return _entry(key, status) if stat.S_ISREG(status.st_mode) else None

    def list(self, folder: str = "") -> Iterator[Entry]:
        """Links are followed, as datasets are often assembled from them, but never in a circle."""
        return self._walk(folder.strip("/"), frozenset())

    def _walk(self, folder: str, above: frozenset[Path]) -> Iterator[Entry]:
        path = (self.root / folder).resolve()
        if path in above or not path.is_dir():
            return
        with os.scandir(path) as children:
            for child in children:
                key = f"{folder}/{child.name}" if folder else child.name
                if child.is_dir():
                    yield from self._walk(key, above | {path})
                elif child.is_file():
                    with suppress(FileNotFoundError):  # Another writer has just removed it.
                        yield _entry(key, child.stat())

    def delete(self, key: str) -> None:
        (self.root / key).unlink(missing_ok=True)


def _entry(key: str, status: os.stat_result) -> Entry:
    # Copying tools restore the modification time; the change time gives such a replacement away.
    return Entry(key, status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}")
