"""Tar and zip files, unpacked within limits and never outside their folder."""

import gzip
import io
import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Generator
from contextlib import closing
from pathlib import Path, PurePosixPath
from typing import IO

from scen.errors import ScenError
from scen.progress import report

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_MEMBERS = 5_000_000
MAX_EXPANSION = 200  # Photos barely compress, and flat drawings saved as BMP by about 100.
ALWAYS_ALLOWED_BYTES = 2**30

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zlib.error, EOFError)
_UNSUPPORTED = (RuntimeError, UnicodeDecodeError)  # A password, a rare method, or names in a legacy encoding.

Member = tuple[str, int, IO[bytes]]


def is_archive(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def unpack(archive: Path, target: Path, uri: str) -> None:
    """Write the archive's files below `target`. No link is ever created."""
    size = archive.stat().st_size
    room = limit = max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * size)
    members = _zip_members if uri.lower().endswith(".zip") else _tar_members
    try:
        with archive.open("rb") as file, closing(members(file)) as found:
            for number, (name, length, content) in enumerate(found, start=1):
                room -= length
                if room < 0 or number > MAX_MEMBERS:
                    raise ScenError(
                        f"{uri} expands to more than {limit:,} bytes or {MAX_MEMBERS:,} files. "
                        "If you trust it, unpack it yourself and give the folder."
                    )
                _write(content, target / _inside(name, uri))
                if number % 500 == 0:
                    report("Unpacking", file.tell(), size)
    except (*_DAMAGE, *_UNSUPPORTED) as error:
        cause = str(error).partition("\n")[0].rstrip(":") or type(error).__name__
        raise ScenError(
            f"Cannot unpack {uri} ({cause}). Download it again, or unpack it yourself and give the folder."
        ) from None
    except OSError as error:
        raise ScenError(
            f"Cannot unpack {uri} into {target} ({error}). Set SCEN_CACHE to a folder with enough room, "
            "or unpack it yourself and give the folder."
        ) from None
    report("Unpacking", size, size)


def _inside(name: str, uri: str) -> PurePosixPath:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        raise ScenError(f"{uri} holds '{name}', which lies outside it. Pack it again with relative paths.")
    return path


def _write(content: IO[bytes], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with content, path.open("wb") as file:
        shutil.copyfileobj(content, file)


def _zip_members(file: IO[bytes]) -> Generator[Member]:
    # macOS writes UTF-8 names without setting the flag that says so.
    with zipfile.ZipFile(file, metadata_encoding="utf-8") as archive:
        for member in archive.infolist():
            if not member.filename.endswith(("/", "\\")):
                yield member.filename, member.file_size, archive.open(member)


def _tar_members(file: IO[bytes]) -> Generator[Member]:
    with tarfile.open(fileobj=file) as archive:
        for member in archive:
            try:
                content = archive.extractfile(member)
            except KeyError:  # A link to something that is not in the archive is reported as an empty file.
                content = io.BytesIO()
            if content:
                length = content.seek(0, io.SEEK_END)  # A link's own size is 0, whatever it points to.
                content.seek(0)
                yield member.name, length, content
