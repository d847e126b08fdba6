"""The one interface to a folder or an S3 prefix."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from scen.errors import ScenError

BROKEN_LINK = "broken link"  # The token of a link that leads nowhere. It is listed, and cannot be read.


class Entry(NamedTuple):
    key: str  # Relative to the location, with forward slashes.
    size: int
    token: str  # Changes when the content does: an ETag or file times. Not a hash.


class Location(Protocol):
    uri: str

    def read(self, key: str) -> bytes:
        """The file's bytes. Raises FileNotFoundError."""

    def download(self, key: str, target: Path) -> None:
        """Copy a file of any size to the local disk. Raises FileNotFoundError."""

    def write(self, key: str, data: bytes) -> None:
        """Create or replace a file. A reader sees all of the old one or all of the new one."""

    def stat(self, key: str) -> Entry | None:
        """The file's entry, or None if there is no such file."""

    def list(self, folder: str = "") -> Iterator[Entry]:
        """Every file below `folder`, in any order."""

    def delete(self, key: str) -> None:
        """Remove a file if it is there."""


def is_remote(uri: str) -> bool:
    return uri.startswith("s3://")


def absolute(uri: str) -> str:
    """The URI in a form that means the same from any working folder."""
    if is_remote(uri):
        if {"@", ":"} & set(uri.split("/")[2]):
            raise ScenError("An s3:// URI cannot hold credentials. Put them in the AWS_* variables.")
        return uri.rstrip("/")
    if "://" in uri:
        raise ScenError(f"{uri.partition('://')[0]}:// is not supported. Give a local path or an s3:// URI.")
    return str(Path(uri).expanduser().resolve())
