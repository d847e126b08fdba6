"""After any fault, the same command again gives the result of an undisturbed run."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

from scen.errors import ScenError, StorageUnavailableError
from scen.runs.publication import publish_run
from scen.runs.run import run_key
from scen.store.folder import Folder
from scen.store.store import Store, cache_folder, open_store
from scen.training.trainer import Trainer
from tests.tiny import LEAN, pipeline

TIMES = ["seconds", "train_seconds", "finished_at"]


class Crash(BaseException):
    pass


class Faulty(Folder):
    """Fails at the change numbered `at`, and at every one after it."""

    def __init__(self, root, at=None, error=None):
        super().__init__(root)
        self.changes, self._at, self._error = [], at, error

    def _count(self, key):
        self.changes.append(key)
        if self._at is not None and len(self.changes) > self._at:
            raise self._error

    def write(self, key, data):
        self._count(key)
        super().write(key, data)

    def delete(self, key):
        self._count(key)
        super().delete(key)


def tables(root):
    return {
        folder.name: pd.read_parquet(folder).drop(columns=TIMES, errors="ignore").to_csv()
        for folder in (root / "results").iterdir()
    }


@pytest.fixture
def quick(quick):
    return quick | LEAN


@pytest.fixture(autouse=True)
def checkpoint_every_epoch(monkeypatch):
    monkeypatch.setenv("SCEN_CHECKPOINT_SECONDS", "0")


@pytest.fixture
def undisturbed(tmp_path, photos, quick):
    location = Faulty(tmp_path / "undisturbed")
    return pipeline(Store(location), photos, quick), location


@pytest.mark.parametrize("half", [0, 1])  # Two workers can share them.
def test_a_crash_or_an_outage_at_any_write_changes_nothing(tmp_path, photos, quick, undisturbed, half):
    expected, clean = undisturbed
    assert {key.split("/")[0] for key in clean.changes} >= {
        "images",
        "features",
        "checkpoints",
        "runs",
        "results",
    }
    rows = tables(clean.root)
    for at in range(half, len(clean.changes) - 1, 2):  # The last removes the notice of work, which may stay.
        for error in (StorageUnavailableError("away"), Crash()):
            root = tmp_path / f"{at}-{type(error).__name__}"
            with pytest.raises(type(error)):
                pipeline(Store(Faulty(root, at, error)), photos, quick)
        # Neither can change anything after its fault, so both leave the same store to go on from.
        assert pipeline(Store(Folder(root)), photos, quick).weights == expected.weights, clean.changes[at]
        assert tables(root) == rows, clean.changes[at]
        assert not list(Folder(root).list("checkpoints"))


def test_a_disk_that_fills_at_any_write_is_named_and_leaves_no_scrap(
    tmp_path, photos, quick, undisturbed, monkeypatch
):
    expected, clean = undisturbed
    root, room, failures = tmp_path / "full", [], 0

    def fsync(_file):
        if not room.pop():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setenv("SCEN_CHECKPOINT_SECONDS", "1000")
    for writes in range(len(clean.changes)):  # Ever more room, until the run gets through.
        room[:] = [False] + [True] * writes
        try:
            run = pipeline(Store(Folder(root)), photos, quick)
            break
        except ScenError as error:
            assert "No space left" in str(error)
            assert not list((root / ".unfinished").iterdir())
            failures += 1
    assert failures > 4
    assert run.weights == expected.weights
    assert tables(root) == tables(clean.root)


def test_training_goes_on_from_the_checkpoint(tmp_path, photos, quick, undisturbed, monkeypatch):
    _, clean = undisturbed
    second = [at for at, key in enumerate(clean.changes) if key.endswith("checkpoint.json")][1]
    with pytest.raises(Crash):
        pipeline(Store(Faulty(tmp_path / "s", second + 1, Crash())), photos, quick)
    trained, train = [], Trainer._train
    monkeypatch.setattr(
        Trainer, "_train", lambda self, epoch, *rest: trained.append(epoch) or train(self, epoch, *rest)
    )
    pipeline(Store(Folder(tmp_path / "s")), photos, quick)
    assert trained == [3]


def test_a_damaged_checkpoint_costs_only_time(tmp_path, photos, quick, undisturbed):
    expected, clean = undisturbed
    with pytest.raises(Crash):
        pipeline(Store(Faulty(tmp_path / "s", clean.changes.index(expected.weights), Crash())), photos, quick)
    (checkpoint,) = (tmp_path / "s/checkpoints").rglob("*.safetensors")
    checkpoint.write_bytes(b"torn")
    assert pipeline(Store(Folder(tmp_path / "s")), photos, quick).weights == expected.weights


def test_damaged_files_in_the_cache_are_fetched_again(bucket, photos, quick, undisturbed):
    store = open_store(f"{bucket}/store")
    store.location.delete(run_key(pipeline(store, photos, quick).run_id))
    copies = [path for path in (cache_folder() / "files").iterdir() if path.is_file()]
    assert copies
    for path in copies:
        path.write_bytes(bytes(path.stat().st_size))
    assert pipeline(store, photos, quick).weights == undisturbed[0].weights


def test_a_reader_never_sees_a_torn_file_or_a_row_twice(undisturbed):
    run, location = undisturbed
    folder = Path(location.uri) / "results/predictions"
    expected = len(pd.read_parquet(folder))
    files = {f"results/predictions/{path.name}": path.read_bytes() for path in folder.iterdir()}

    def write(_):
        for key, data in files.items():
            location.write(key, data)
        publish_run(Store(location), run.run_id)

    with ThreadPoolExecutor(4) as writers:
        futures = [writers.submit(write, each) for each in range(60)]
        counts = {len(pd.read_parquet(folder))}
        while not all(future.done() for future in futures):
            counts.add(len(pd.read_parquet(folder)))
    assert [future.result() for future in futures] == [None] * 60
    assert counts == {expected}


def test_lost_tables_are_published_again(undisturbed):
    run, location = undisturbed
    expected = tables(location.root)
    shutil.rmtree(location.root / "results")
    publish_run(Store(location), run.run_id)
    assert tables(location.root) == expected
