"""Files that commands write: whole or not at all, and never over a file that is something else."""

import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scen.errors import ScenError


def check_output(path: Path, kind: str, is_earlier_output: Callable[[Path], bool], force: bool) -> None:
    """Refuse, before any work, to replace what the same command did not write."""
    if path.is_dir():
        raise ScenError(f"{path} is a folder. Give --output the name of a file.")
    if path.is_file() and path.stat().st_size and not force and not is_earlier_output(path):
        raise ScenError(f"{path} exists, and is not {kind}. Give another --output, or --force to replace it.")
    path.parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` if the block ends without an error."""
    if path.exists() and not path.is_file():  # A pipe or a device, such as /dev/stdout.
        yield path
        return
    target = path.resolve()
    unfinished = target.with_name(f".scen-{uuid.uuid4().hex}")
    try:
        yield unfinished
        with suppress(FileNotFoundError):
            shutil.copymode(target, unfinished)
        unfinished.replace(target)
    except OSError as error:
        raise ScenError(
            f"Cannot write {path}: {error.strerror or error}. Free some space, or give another --output."
        ) from None
    finally:
        with suppress(OSError):
            unfinished.unlink()
