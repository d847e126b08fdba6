"""Files of features that are too large to hold, with the limits lowered."""

import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scen.datasets.dataset import IMPORTED
from scen.datasets.files import feature_files, listing
from scen.datasets.files.feature_import import import_features
from scen.datasets.splitting import neighbours, spool
from scen.datasets.splitting.copies import find_photos
from scen.errors import ScenError
from scen.store import shards
from scen.store.opening import open_location, open_parent
from scen.store.store import sha256

FEATURES = np.random.default_rng(0).normal(size=(50, 12)).astype("<f4")
NAMES = [f"{row}.jpg" for row in range(50)]
WRITERS = {
    "plain.npz": lambda path: np.savez(path, features=FEATURES, files=NAMES),
    "packed.npz": lambda path: np.savez_compressed(path, features=FEATURES.astype(">f8"), files=NAMES),
    "columns.npz": lambda path: np.savez(path, features=np.asfortranarray(FEATURES), files=NAMES),
    "own.parquet": lambda path: pq.write_table(pa.table({"image": NAMES, "features": list(FEATURES)}), path),
}


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(listing, "_MOST_HELD_BYTES", 0)
    monkeypatch.setattr(spool, "_MOST_HELD_BYTES", 0)
    monkeypatch.setattr(feature_files, "_ROWS_AT_ONCE", 16)


def imported(uri, store, names=NAMES):
    with listing.open_key(*open_parent(str(uri))) as file:
        return import_features(file, str(uri), set(names), store)


@pytest.mark.parametrize("name", WRITERS)
def test_each_row_is_stored_under_its_name(tmp_path, store, name):
    WRITERS[name](tmp_path / name)
    assert imported(tmp_path / name, store) == dict(
        zip(NAMES, map(sha256, map(bytes, FEATURES)), strict=True)
    )


def test_a_file_in_s3_is_read_from_a_copy(tmp_path, store, bucket):
    WRITERS["plain.npz"](local := tmp_path / "plain.npz")
    open_location(bucket).write("plain.npz", local.read_bytes())
    assert imported(f"{bucket}/plain.npz", store) == imported(local, store)


def test_rows_of_another_length_in_a_later_block_are_refused(tmp_path, store):
    rows = [*FEATURES[:48], *FEATURES[48:, :5]]
    pq.write_table(pa.table({"image": NAMES, "features": rows}), tmp_path / "own.parquet")
    with pytest.raises(ScenError, match="differ in length"):
        imported(tmp_path / "own.parquet", store)


def test_copies_are_found_on_the_disk_among_rows_of_two_widths(store):
    rows = [*FEATURES, *FEATURES[:, :9], *FEATURES.round(3), *FEATURES[:, :9].round(3)]
    contents = [sha256(row.tobytes()) for row in rows]
    shards.feature_shards(store, IMPORTED).add(zip(contents, map(np.ndarray.tobytes, rows), strict=True))
    photos = list(map(find_photos(store, contents, imported=True).get, contents))
    assert len(set(photos)) == 100 and photos[:100] == photos[100:]


def test_staging_never_holds_all_the_rows(tmp_path, store, monkeypatch):
    monkeypatch.setattr(shards, "MAX_ITEMS", 64)
    monkeypatch.setattr(neighbours, "_BLOCK", 64)
    features, names = np.random.default_rng(0).random((12_000, 512), "f4"), list(map(str, range(12_000)))
    np.savez(tmp_path / "own.npz", features=features, files=names)
    tracemalloc.start()
    try:
        find_photos(store, imported(tmp_path / "own.npz", store, names).values(), imported=True)
        assert tracemalloc.get_traced_memory()[1] < 0.75 * features.nbytes
    finally:
        tracemalloc.stop()
