"""A location on the local disk."""

import os
import shutil
import stat
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from scen.errors import ScenError
from scen.store.location import BROKEN_LINK, Entry


class _Visit(NamedTuple):
    key: str
    path: str  # With links resolved.
    above: frozenset[str]  # The folders on the way here.
    links: int  # How many of those steps were links.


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
        except FileNotFoundError, NotADirectoryError:
            return None
        return _entry(key, status) if stat.S_ISREG(status.st_mode) else None

    def list(self, folder: str = "") -> Iterator[Entry]:
        """Links are followed, as datasets are often assembled from them.

        A link that is itself reached through a link is followed only to a folder that is not yet listed.
        Otherwise folders that link to each other would have exponentially many paths.
        """
        folder = folder.strip("/")
        listed: set[str] = set()
        waiting = deque([_Visit(folder, os.path.realpath(self.root / folder), frozenset(), 0)])
        while waiting:
            key, path, above, links = waiting.popleft()
            if path in above or (links > 1 and path in listed) or not Path(path).is_dir():
                continue
            listed.add(path)
            with os.scandir(path) as children:
                for child in children:
                    name = f"{key}/{child.name}" if key else child.name
                    if child.is_symlink() and not Path(child).exists():
                        yield Entry(name, 0, BROKEN_LINK)
                    elif child.is_file():
                        with suppress(FileNotFoundError):  # Another writer has just removed it.
                            yield _entry(name, child.stat())
                    elif child.is_symlink():
                        waiting.append(_Visit(name, os.path.realpath(child), above | {path}, links + 1))
                    else:
                        waiting.appendleft(_Visit(name, child.path, above | {path}, links))

    def delete(self, key: str) -> None:
        (self.root / key).unlink(missing_ok=True)


def _entry(key: str, status: os.stat_result) -> Entry:
    # Copying tools restore the modification time; the change time gives such a replacement away.
    return Entry(key, status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}")
