import os
import shutil
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import scen
from scen.errors import ScenError
from scen.housekeeping.garbage import collect_garbage
from scen.housekeeping.photos import unused_photos
from scen.housekeeping.sweep import sweeping
from scen.results.mirror import mirror
from scen.results.query import query
from scen.runs.run import run_key
from scen.store.activity import SILENCE, WORK, Work, at_work
from scen.store.shards import image_shards
from scen.store.store import Store, open_store
from tests import tiny

SHA = "a" * 64


def keys(store):
    return {entry.key for entry in store.location.list()}


def orphan_everything(store):
    for folder in ("runs", "datasets", "latest", "results"):
        shutil.rmtree(Path(store.uri, folder))


def test_gc_at_every_write_of_a_training_takes_nothing(store, run, photos, quick, monkeypatch):
    """The training reuses images, features and a backbone that nothing refers to when it starts."""
    orphan_everything(store)
    assert {"images", "features", "backbones"} <= collect_garbage(store, dry_run=True).folders.keys()
    other, write, freed = open_store(store.uri), store.location.write, []

    def write_then_collect(key, data):
        write(key, data)
        freed.append(collect_garbage(other, stopped=True))

    monkeypatch.setenv("SCEN_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr(store.location, "write", write_then_collect)
    assert tiny.pipeline(store, photos, quick).weights == run.weights
    assert len(freed) > 20 and {each.bytes for each in freed} == {0}
    assert all("scen train tiny" in each.waiting_for for each in freed)


@pytest.mark.parametrize("deletions", [0, 9, 12, 17])
def test_a_whole_training_in_the_midst_of_gc_loses_nothing(store, run, photos, quick, monkeypatch, deletions):
    orphan_everything(store)
    store.put("models", b"old", ".safetensors")
    other, delete, done = open_store(store.uri), store.delete, []

    def delete_then_train(key):
        delete(key)
        done.append(key)
        if len(done) == deletions + 1:
            tiny.pipeline(other, photos, quick)
            done.append(keys(other))

    monkeypatch.setattr(store, "delete", delete_then_train)
    assert collect_garbage(store).waiting_for
    assert done[-1] == keys(store)
    assert scen.load("latest", store=store.uri).predict(photos / "red-bar-0.png")
    assert query(store, "SELECT count(test_auc) FROM runs").rows == [(1,)]


def test_a_mirror_that_a_query_is_about_to_read_stays(store):
    fresh, old = (mirror(store, table, ()) for table in ("runs", "metrics"))
    os.utime(old, (0, 0))
    collect_garbage(store)
    assert fresh.exists() and not old.exists()


def test_killed_work_stops_counting(store):
    garbage = store.put("models", b"old", ".safetensors")
    with at_work(store, Work(title="scen stage")):
        assert collect_garbage(store).waiting_for == ("scen stage",)
    store.write(f"{WORK}/{'a' * 32}.json", Work(title="killed", alive_at=datetime.now(UTC) - SILENCE))
    assert collect_garbage(store).folders.keys() == {"models", "activity"}
    assert not [key for key in keys(store) if key == garbage or key.startswith("activity")]


def test_a_stopped_run_can_go_on_unless_it_is_given_up(store, run):
    store.delete(run_key(run.run_id))
    checkpoint = store.put(f"checkpoints/{run.run_id}/tuning", b"state", ".safetensors")
    freed = collect_garbage(store)
    assert freed.folders.keys() == {"evaluations", "tables", "models"} and run.run_id in freed.notes[0]
    assert checkpoint in keys(store)
    assert collect_garbage(store, stopped=True).folders.keys() == {"checkpoints", "features", "backbones"}
    assert len(list(image_shards(store))) == 72


def test_files_that_are_not_ours_stay(store):
    folders = ("", "models/", "images/data/", "tables/", "backbones/files/", "checkpoints/", "features/mine/")
    for key in [*(f"{folder}notes.txt" for folder in folders), "runs/.DS_Store", f"new/{SHA}.bin"]:
        store.location.write(key, b"mine")
    for name in ("a" * 32, "b" * 32):
        Path(store.uri, ".unfinished", name).write_bytes(b"half a photo")
    before = keys(store)
    os.utime(Path(store.uri, ".unfinished", "a" * 32), (0, 0))
    collect_garbage(store)
    assert before - keys(store) == {f".unfinished/{'a' * 32}"}


@pytest.mark.parametrize("data", [b"{", b'{"format": 3}', b'{"format": 2, "new": 1}'])
@pytest.mark.parametrize(
    "pattern",
    ["runs/*", "datasets/*/versions/*", "datasets/*/samples/*", "evaluations/*/*", "images/index/*"],
)
def test_a_manifest_that_cannot_be_read_stops_everything(store, pattern, data):
    store.put("models", b"old", ".safetensors")
    next(Path(store.uri).glob(pattern)).write_bytes(data)
    before = keys(store)
    with pytest.raises(ScenError):
        collect_garbage(store)
    assert keys(store) == before


def test_nor_does_a_lost_dataset_cost_its_photos(store, run):
    store.delete(run.plan.dataset.key)
    with pytest.raises(ScenError, match="Stage that dataset again"):
        collect_garbage(store)


def test_a_folder_that_is_no_store_is_left_alone(tmp_path):
    with pytest.raises(ScenError, match="no store"):
        collect_garbage(open_store(str(tmp_path / "typo")))
    assert not (tmp_path / "typo").exists()


class KilledError(Exception):
    pass


@given(
    shards=st.lists(st.sets(st.integers(0, 7), min_size=1), max_size=5),
    needed=st.sets(st.integers(0, 7)),
    lifetime=st.integers(0, 12),
)
def test_repacking_keeps_exactly_what_is_needed_even_if_it_was_killed_once(shards, needed, lifetime):
    """Shards overlap, and different items have the same bytes, as the features of copies do."""
    items = {str(number): bytes([number % 3]) for number in range(8)}
    wanted = {name: items[name] for name in map(str, needed & set().union(*shards))}

    def repack(store):
        with sweeping(store, dry_run=False) as sweep:
            sweep.delete(unused_photos(SimpleNamespace(listing=sweep.listing, contents=wanted)))

    class Mortal(Store):
        steps = iter(range(lifetime))

        def put(self, *arguments):
            return super().put(*arguments) if next(self.steps, None) is not None else self.die()

        def delete(self, key):
            return super().delete(key) if next(self.steps, None) is not None else self.die()

        def die(self):
            raise KilledError

    with tempfile.TemporaryDirectory() as folder:
        store = open_store(folder)
        store.location.write("store.json", b"{}")
        for shard in shards:
            image_shards(store)._write({str(number): items[str(number)] for number in sorted(shard)})
        try:
            repack(Mortal(store.location))
        except KilledError:
            assert dict(image_shards(store).read(wanted)) == wanted
            repack(store)
        left = image_shards(store)
        assert dict(left.read(left)) == wanted
        assert {key for key in keys(store) if "/data/" in key} == {
            each.file for each in left._indexes.values()
        }
