"""A local copy of each table as one Parquet file, so that a query does not open a file for every run."""

import hashlib
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import duckdb

from scen.errors import ScenError
from scen.records import digest
from scen.store.folder import Folder
from scen.store.location import Location, is_remote
from scen.store.store import Store, cache_folder, sha256

SOURCE = "_source"  # The mirror's extra column: which version of which file a row came from.
_GRACE_SECONDS = 600  # Another process may be about to read a mirror that has just been superseded.
# These suit a thousand tiny files, which take three times as long with DuckDB's defaults.
_TINY_FILES = """
    SET async_threads = 0; SET enable_external_file_cache = false;
    SET preserve_insertion_order = false; PRAGMA disable_optimizer
"""


def mirror_folder(store: Store) -> Path:
    return cache_folder() / "tables" / digest(store.uri)


def mirror(store: Store, table: str, runs: Sequence[str]) -> Path | None:
    """The table's files merged, or only those named after `runs`. None if there are none.

    A mirror is never changed. Its name is the digest of the listing, and then its own checksum.
    """
    prefixes = tuple(f"results/{table}/{run_id}" for run_id in runs or [""])
    sources = {
        digest(entry): entry.key
        for entry in sorted(store.location.list(f"results/{table}"))
        if entry.key.startswith(prefixes) and entry.key.endswith(".parquet")
    }
    if not sources:
        return None
    listing = digest(list(sources))
    folder = mirror_folder(store) / digest(prefixes) / table
    if current := _intact(folder, f"{listing}-*.parquet"):
        return current
    with tempfile.TemporaryDirectory(prefix="scen-") as scratch, duckdb.connect() as connection:
        connection.execute(_TINY_FILES)
        data = _merge(connection, store, sources, _intact(folder, "*.parquet"), Path(scratch))
    name = f"{listing}-{sha256(data)}.parquet"
    Folder(folder).write(name, data)
    for path in folder.glob("*.parquet"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _GRACE_SECONDS:
                path.unlink()
    return folder / name


def _intact(folder: Path, pattern: str) -> Path | None:
    """The most recently used mirror that matches its checksum, marked as in use."""
    with suppress(OSError):
        for path in sorted(folder.glob(pattern), key=lambda path: -path.stat().st_mtime_ns):
            with path.open("rb") as file:
                if path.stem.endswith(hashlib.file_digest(file, "sha256").hexdigest()):
                    path.touch()
                    return path
    return None


def _merge(
    connection: duckdb.DuckDBPyConnection,
    store: Store,
    sources: dict[str, str],
    previous: Path | None,
    scratch: Path,
) -> bytes:
    """The rows of `previous` that still stand, and those of every file that it lacks."""
    selects: list[str] = []
    parameters: list[object] = []
    known: set[str] = set()
    if previous:
        found = connection.execute(f"SELECT DISTINCT {SOURCE} FROM read_parquet(?)", [str(previous)])
        known = {source for (source,) in found.fetchall()}
        selects.append(
            f"SELECT * FROM read_parquet(?, hive_partitioning = false) WHERE {SOURCE} IN (SELECT unnest(?))"
        )
        parameters += [str(previous), list(sources)]
    wanted = {scratch / source: key for source, key in sources.items() if source not in known}
    if wanted:
        _fetch(store.location, wanted)
        selects.append(
            f"SELECT * EXCLUDE filename, parse_filename(filename) AS {SOURCE} "
            "FROM read_parquet(?, union_by_name = true, filename = true, hive_partitioning = false)"
        )
        parameters.append([str(path) for path in wanted])
    merged = scratch / "merged.parquet"
    target = duckdb.ConstantExpression(str(merged))
    try:
        connection.execute(f"COPY ({' UNION ALL BY NAME '.join(selects)}) TO {target}", parameters)
    except duckdb.Error as error:
        key = next((key for path, key in wanted.items() if path.name in str(error)), "results")
        raise ScenError(
            f"Cannot read {store.uri}/{key} as Parquet ({str(error).splitlines()[0]}). "
            "Delete the damaged file, and run the command that published it again."
        ) from None
    return merged.read_bytes()


def _fetch(location: Location, wanted: dict[Path, str]) -> None:
    """Local files are copied too: DuckDB opens a file twice, and a writer may replace it in between."""

    def copy(path: Path) -> None:
        try:
            path.write_bytes(location.read(wanted[path]))
        except OSError as error:
            raise ScenError(
                f"Cannot copy {location.uri}/{wanted[path]} to {path.parent} ({error}). "
                "Check that the file is readable and the disk has room, then try again."
            ) from None

    if is_remote(location.uri):
        with ThreadPoolExecutor(32) as pool:
            list(pool.map(copy, wanted))
    else:
        for path in wanted:
            copy(path)
