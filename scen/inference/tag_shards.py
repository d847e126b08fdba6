"""What a tagging's coordinator and its jobs tell each other, in immutable files of the store.

A shard lists some images. Its answers are one file, so they are there whole or not at all.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from scen.records import Record, digest
from scen.runs.run import Run, freeze_run
from scen.store.store import Manifest, Store, parse_manifest


class ListedImage(NamedTuple):
    root: str
    key: str
    stamp: str  # From the listing. It changes when the file does.
    unsure: bool  # It may be no image at all, which is then no fault.
    revision: int  # One more than that of the answer which it is to replace.
    image: str  # What the tables call it.


class Setup(Record):
    """The model and the options, which hold for a whole tagging."""

    id: str  # An answer counts only for the setup that gave it.
    run_id: str
    run: str  # A copy of its manifest: --force can give the id to another model at any time.
    arguments: dict[str, Any]  # For `Predictor.rank`.
    options: str  # As the user gave them, for the tables.


class Worklist(Manifest):
    setup: Setup
    shards: tuple[str, ...]


class Caution(Manifest):
    """What a setup's jobs warned of, for the later taggings that need no job."""

    text: str


def make_setup(store: Store, run: Run, arguments: dict[str, Any], options: str) -> Setup:
    return Setup(
        id=digest(run.weights, run.finished_at, arguments),
        run_id=run.run_id,
        run=freeze_run(store, f"tags/{run.run_id}/models", run),
        arguments=arguments,
        options=options,
    )


def write_shard(store: Store, setup: Setup, images: Sequence[ListedImage]) -> str:
    """Two taggings that find the same work write the same shards, and each skips what the other has done."""
    return store.put(f"tags/{setup.run_id}/shards", json.dumps([setup.id, images]).encode(), ".json")


def read_shard(store: Store, key: str) -> list[ListedImage]:
    return [ListedImage(*fields) for fields in json.loads(store.get(key, keep=False))[1]]


def write_worklist(store: Store, worklist: Worklist) -> str:
    return store.put(f"tags/{worklist.setup.run_id}/worklists", worklist.model_dump_json().encode(), ".json")


def read_worklist(store: Store, key: str) -> Worklist:
    return parse_manifest(store.get(key, keep=False), Worklist, f"{store.uri}/{key}")


def write_caution(store: Store, setup: Setup, text: str) -> None:
    store.write(_caution_key(setup), Caution(text=text))


def read_caution(store: Store, setup: Setup) -> Caution | None:
    return store.read_if_sound(_caution_key(setup), Caution)


def is_answered(store: Store, run_id: str, shard: str) -> bool:
    return any(store.location.list(_answers_folder(run_id, shard)))


def write_answers(store: Store, run_id: str, shard: str, rows: Iterable[Mapping[str, Any]]) -> None:
    store.put(_answers_folder(run_id, shard), answers_file(rows), ".parquet")


def answer_keys(store: Store, run_id: str) -> list[str]:
    return [entry.key for entry in store.location.list(f"tags/{run_id}/answers")]


def answers_file(rows: Iterable[Mapping[str, Any]]) -> bytes:
    """Rows of `tags`, and a row without a rank for each file that gave none."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from scen.results.schemas import SCHEMAS

    more = {"revision": "int64", "stamp": "string", "setup_id": "string", "problem": "string"}
    schema = pa.unify_schemas([SCHEMAS["tags"], pa.schema(more.items())])
    file = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(list(rows), schema), file, compression="zstd")
    return bytes(file.getvalue())


def as_text(name: str) -> str:
    """A file's name need not be UTF-8, and a table's text must be."""
    return name.encode(errors="backslashreplace").decode()


def _caution_key(setup: Setup) -> str:
    return f"tags/{setup.run_id}/cautions/{setup.id}.json"


def _answers_folder(run_id: str, shard: str) -> str:
    return f"tags/{run_id}/answers/{PurePosixPath(shard).stem[:32]}"
