"""Room to unpack archives in. The system's temporary folder is often in memory, and too small."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from scen.errors import ScenError
from scen.store.store import cache_folder


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A new folder in the cache. Those that killed processes left are removed first."""
    for left in cache_folder().glob("unpacked-*/"):
        with suppress(OSError), _owning(left):  # If it is in use, the lock's timeout is such an error.
            pass
    folder = cache_folder() / f"unpacked-{uuid.uuid4().hex}"
    with ExitStack() as cleanup:
        try:
            cache_folder().mkdir(parents=True, exist_ok=True)
            cleanup.enter_context(_owning(folder))
            folder.mkdir()
        except OSError as error:
            raise ScenError(
                f"Cannot write to {cache_folder()}: {error.strerror}. Set SCEN_CACHE to another folder."
            ) from None
        yield folder


@contextmanager
def _owning(folder: Path) -> Iterator[None]:
    """Holds the folder's lock, which the system frees when a process dies, and then removes the folder."""
    from filelock import FileLock

    lock = folder.with_name(f"{folder.name}.lock")
    with FileLock(lock, timeout=0):
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            lock.unlink(missing_ok=True)
