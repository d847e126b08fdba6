"""Immutable files named by their SHA-256, and the manifests that say which of them are complete."""

import hashlib
import json
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path, PurePosixPath

from platformdirs import user_cache_path

from scen.errors import DamagedFileError, ScenError
from scen.records import Record
from scen.store.folder import Folder
from scen.store.location import Location, is_remote
from scen.store.opening import open_location

FORMAT = 2
_REMAKE = "The command that made it, such as `scen train`, makes it again."


class Manifest(Record):
    format: int = FORMAT


class Marker(Manifest):
    """store.json. Every release reads its format before anything else."""

    release: str | None = None  # Of the SCEN that last wrote to the store.


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def cache_folder() -> Path:
    return Path(os.environ.get("SCEN_CACHE") or user_cache_path("scen")).expanduser().resolve()


def parse_manifest[M: Manifest](data: bytes, kind: type[M], source: str) -> M:
    try:
        fields = json.loads(data)
        if fields["format"] > FORMAT:
            release = fields.get("release")
            raise ScenError(
                f"{source} has format {fields['format']}, from a newer SCEN"
                f"{f' ({release})' if release else ''}. This one reads up to format {FORMAT}: upgrade it."
            )
        return kind.model_validate(fields)
    except ValueError, KeyError, TypeError:
        raise DamagedFileError(
            f"{source} is damaged. Restore it, or delete it and run the command again."
        ) from None


class Store:
    def __init__(self, location: Location) -> None:
        self.location = location
        self.uri = location.uri
        self._copies = Folder(cache_folder() / "files") if is_remote(location.uri) else None

    def check(self) -> None:
        """Fail now, not after hours of work, if the store cannot be written."""
        from importlib.metadata import version

        self.write("store.json", Marker(release=version("scen")))

    def put(self, folder: str, data: bytes, suffix: str) -> str:
        """Write an immutable file and return its key."""
        key = f"{folder}/{sha256(data)}{suffix}"
        self.location.write(key, data)
        return key

    def get(self, key: str, *, keep: bool = True) -> bytes:
        """Read and verify an immutable file. With `keep`, one from S3 is downloaded only once."""
        checksum = PurePosixPath(key).stem
        if self._copies:
            with suppress(OSError):
                if sha256(data := self._copies.read(checksum)) == checksum:
                    return data
        try:
            data = self.location.read(key)
        except FileNotFoundError:
            raise DamagedFileError(f"{self.uri}/{key} is missing from the store. {_REMAKE}") from None
        if sha256(data) != checksum:
            raise DamagedFileError(f"{self.uri}/{key} does not match its checksum. {_REMAKE}")
        if self._copies and keep:
            with suppress(ScenError):  # A full cache costs time, not the run.
                self._copies.write(checksum, data)
        return data

    def delete(self, key: str) -> None:
        """Remove a file, and this machine's copy of it."""
        self.location.delete(key)
        if self._copies:
            self._copies.delete(PurePosixPath(key).stem)

    def read[M: Manifest](self, key: str, kind: type[M]) -> M | None:
        try:
            return parse_manifest(self.location.read(key), kind, f"{self.uri}/{key}")
        except FileNotFoundError, NotADirectoryError:
            return None

    def read_if_sound[M: Manifest](self, key: str, kind: type[M]) -> M | None:
        """For manifests that can be written again: a damaged one counts as missing."""
        with suppress(DamagedFileError):
            return self.read(key, kind)
        return None

    def read_all[M: Manifest](self, keys: Iterable[str], kind: type[M]) -> dict[str, M]:
        """By key, without those that are gone, or are another program's files such as .DS_Store."""
        wanted = sorted(key for key in keys if key.endswith(".json") and "/." not in key)
        with ThreadPoolExecutor(16) as pool:
            found = zip(wanted, pool.map(lambda key: self.read(key, kind), wanted), strict=True)
            return {key: manifest for key, manifest in found if manifest}

    def write(self, key: str, manifest: Manifest) -> None:
        self.location.write(key, manifest.model_dump_json().encode())


def default_store() -> str:
    return os.environ.get("SCEN_STORE") or "scen-store"


def open_store(uri: str) -> Store:
    store = Store(open_location(uri))
    store.read_if_sound("store.json", Marker)  # Only a newer format is a reason to stop.
    return store
