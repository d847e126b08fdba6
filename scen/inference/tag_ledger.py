"""One run's answers beside today's listing: what is left to tag, and the rows that stand.

Both can be far larger than memory, so they are compared in a scratch database.
"""

import logging
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from scen.datasets.files.listing import ImageFile
from scen.datasets.files.scratch import scratch_folder
from scen.errors import DamagedFileError, ScenError
from scen.inference.tag_shards import ListedImage, answer_keys, answers_file, as_text
from scen.read_ahead import read_ahead
from scen.runs.publication import publish_rows
from scen.store.store import Store

logger = logging.getLogger("scen.steps")

SHARD_IMAGES = 256
_ROWS = 32_768  # Between Python and the database, at a time.
# An image's row is always in the file that its name's hash begins with, so no reader can find it twice.
_FILES = "0123456789abcdef"
_SETTINGS: dict[str, Any] = {"memory_limit": "512MB", "threads": 2, "preserve_insertion_order": False}
_LISTED = pa.schema(
    {"root": "binary", "key": "binary", "stamp": "string", "unsure": "bool", "image": "string"}.items()
)


class Ledger:
    def __init__(self, store: Store, run_id: str, database: duckdb.DuckDBPyConnection, copies: Path) -> None:
        self._store, self._run_id, self._sql, self._copies = store, run_id, database, copies
        self._copied: set[str] = set()
        (copies / "none.parquet").write_bytes(answers_file([]))

    def compare(self, files: Iterable[ImageFile], setup_id: str) -> int:
        """How many of the files have no answer, or one for other bytes, other options or an earlier model."""
        self._sql.execute("DROP TABLE IF EXISTS found")
        self._sql.from_arrow(_LISTED.empty_table()).create("found")
        rows = map(_listed_row, files)
        while batch := list(islice(rows, _ROWS)):
            self._sql.from_arrow(pa.Table.from_pylist(batch, _LISTED)).insert_into("found")
        self._refresh()
        self._sql.execute(
            """CREATE OR REPLACE TABLE listed AS
            SELECT f.*, coalesce(revision, 0) + 1 AS revision,
                   NOT coalesce(s.stamp = f.stamp AND setup_id = ?, false) AS is_new
            FROM (FROM found QUALIFY row_number() OVER (PARTITION BY image ORDER BY unsure) = 1) f
            LEFT JOIN standing s USING (image)""",
            [setup_id],
        )
        return int(self._sql.execute("SELECT count(*) FROM listed WHERE is_new").fetchall()[0][0])

    def shards(self) -> Iterator[list[ListedImage]]:
        self._sql.execute(f"SELECT {', '.join(ListedImage._fields)} FROM listed WHERE is_new ORDER BY image")
        while rows := self._sql.fetchmany(SHARD_IMAGES):
            yield [ListedImage(os.fsdecode(root), os.fsdecode(key), *rest) for root, key, *rest in rows]

    def publish(self) -> None:
        """Whoever began to publish meanwhile may have had more rows, and this must not leave fewer."""
        location, key = self._store.location, f"tags/{self._run_id}/publisher.txt"
        location.write(key, uuid.uuid4().hex.encode())
        before = None
        while before != (before := location.read(key)):
            self._refresh()
            self._write_tables()

    def counts(self) -> tuple[int, int, int, int]:
        """Of the listed images: those tagged now, tagged before, unreadable, and with an accepted answer."""
        ((new, unchanged, unreadable, accepted),) = self._sql.execute(
            """SELECT count(rank) FILTER (is_new), count(rank) FILTER (NOT is_new), count(problem),
                      count(*) FILTER (accepted)
            FROM listed JOIN standing USING (image)"""
        ).fetchall()
        return new, unchanged, unreadable, accepted

    def problems(self, most: int) -> list[tuple[str, str]]:
        return self._sql.execute(
            """SELECT image, problem FROM listed JOIN standing USING (image)
            WHERE problem IS NOT NULL ORDER BY NOT is_new, image LIMIT ?""",
            [most],
        ).fetchall()

    def _refresh(self) -> None:
        """Of an image's answers the highest revision stands. Overlapping taggings can give it twice."""
        wanted = set(answer_keys(self._store, self._run_id)) - self._copied
        self._copied.update(filter(None, read_ahead(self._copy, wanted, 16, 64)))
        files = duckdb.ConstantExpression(f"{self._copies}/*.parquet")
        self._sql.execute(
            f"""CREATE OR REPLACE VIEW answers AS
                SELECT * REPLACE (parse_filename(filename) AS filename)
                FROM read_parquet({files}, filename = true, hive_partitioning = false);
            CREATE OR REPLACE TABLE standing AS
                SELECT run_id, image, revision, stamp, setup_id, rank, accepted, problem, tagged_at, filename
                FROM answers WHERE coalesce(rank, 1) = 1 QUALIFY row_number() OVER (
                    PARTITION BY image ORDER BY revision DESC, stamp IS NULL, tagged_at DESC, filename
                ) = 1"""
        )

    def _copy(self, key: str) -> str | None:
        try:
            (self._copies / Path(key).name).write_bytes(self._store.get(key))
        except DamagedFileError:
            logger.warning("%s/%s is damaged, so its images count as untagged.", self._store.uri, key)
            self._store.location.delete(key)
            return None
        return key

    def _write_tables(self) -> None:
        self._sql.execute(
            """CREATE OR REPLACE TABLE tags AS SELECT *, left(md5(image), 1) AS file
            FROM answers SEMI JOIN standing USING (image, filename) WHERE rank IS NOT NULL"""
        )
        for file in _FILES:
            rows = self._sql.sql(f"FROM tags WHERE file = '{file}' ORDER BY image, rank")
            publish_rows(self._store, "tags", f"{self._run_id}-{file}", rows.to_arrow_reader(_ROWS))
        rows = self._sql.sql(
            "SELECT *, tagged_at AS tried_at FROM standing WHERE problem IS NOT NULL ORDER BY image"
        )
        publish_rows(self._store, "unreadable", self._run_id, rows.to_arrow_reader(_ROWS))


@contextmanager
def open_ledger(store: Store, run_id: str) -> Iterator[Ledger]:
    with scratch_folder() as scratch:
        (copies := scratch / "answers").mkdir()
        try:
            with duckdb.connect(scratch / "ledger.db", config=_SETTINGS) as database:
                yield Ledger(store, run_id, database, copies)
        except duckdb.IOException as error:
            raise ScenError(f"{error}. Free some space, or set SCEN_CACHE to another folder.") from None


def _listed_row(file: ImageFile) -> dict[str, object]:
    return {
        "root": os.fsencode(file.location.uri),
        "key": os.fsencode(file.entry.key),
        "stamp": f"{file.entry.size} {file.entry.token}",
        "unsure": file.unsure,
        "image": as_text(file.uri),
    }
