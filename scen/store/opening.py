"""From a URI to its location."""

from pathlib import Path

from scen.store.folder import Folder
from scen.store.location import Location, absolute, is_remote


def open_location(uri: str) -> Location:
    if is_remote(uri):
        from scen.store.s3 import S3Prefix  # boto3 is slow to import.

        return S3Prefix(uri)
    return Folder(Path(absolute(uri)))


def open_parent(uri: str) -> tuple[Location, str]:
    """The location that holds a file or folder, and its key there. A bare bucket has the key ''."""
    uri = absolute(uri)
    if not is_remote(uri):
        return open_location(str(Path(uri).parent)), Path(uri).name
    parent, _, key = uri.rpartition("/")
    return (open_location(uri), "") if parent == "s3:/" else (open_location(parent), key)
