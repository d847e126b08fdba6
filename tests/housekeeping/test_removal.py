import hashlib
import shutil
from pathlib import Path

import pytest
import torch

import scen
from scen.datasets.source import Source
from scen.errors import ScenError
from scen.housekeeping.datasets import remove_datasets
from scen.housekeeping.garbage import collect_garbage
from scen.housekeeping.removal import remove_runs
from scen.housekeeping.studies import remove_studies
from scen.pipeline import commands
from scen.pipeline.parameters import Search, Training
from scen.pipeline.promoting import promote
from scen.pipeline.runner import Runner
from scen.promotion.moves import retire
from scen.results.query import query
from scen.runs.evaluation import evaluate_run
from scen.runs.publication import publish_members, publish_rows, publish_run
from scen.runs.references import find_run
from scen.runs.run import run_ids, run_key
from scen.store.activity import Work, at_work
from scen.store.shards import feature_shards, image_shards, thumbnail_shards
from scen.store.store import cache_folder, open_store
from tests import tiny

TABLES = ("runs", "history", "metrics", "curves", "predictions", "members")


def sizes(store):
    return {entry.key: entry.size for entry in store.location.list()}


def checked(remove, store, *names):
    """Removes, after a dry run. Both must tell the bytes by which the store shrinks."""
    before = sizes(store)
    planned = remove(store, names, dry_run=True)
    assert sizes(store) == before
    freed = remove(store, names)
    assert planned.bytes == freed.bytes == sum(before.values()) - sum(sizes(store).values()) > 0
    return freed


def runs_in(store, table):
    return {run_id for (run_id,) in query(store, f"SELECT DISTINCT run_id FROM {table}").rows}


def test_a_run_goes_from_every_table_and_takes_no_other_with_it(store, run, photos, quick):
    kept, gone = (tiny.pipeline(store, photos, quick, seed=seed) for seed in (10, 1))
    publish_members(store, "both", "comparison", {"a": [kept.run_id], "b": [gone.run_id]})
    publish_rows(store, "tags", f"{gone.run_id}-0", [{"run_id": gone.run_id, "image": "a.png"}])
    assert all(gone.run_id in runs_in(store, table) for table in TABLES)
    freed = checked(remove_runs, store, "latest")
    assert freed.removed == (f"run {gone.run_id}",) and "latest:tiny" in freed.notes[0]
    assert all(runs_in(store, table) - {run.run_id} == {kept.run_id} for table in TABLES)
    assert [key for key in sizes(store) if f"{gone.run_id}/" in key or key == gone.weights] == []
    assert runs_in(store, "tags") == {gone.run_id}
    assert collect_garbage(store).bytes == 0
    assert publish_run(store, kept.run_id) and scen.load(kept.run_id, store=store.uri)


@pytest.mark.parametrize("store", ["folder", "s3"], indirect=True)
def test_photos_go_for_good_also_from_shards_that_they_share(store, run, photos, quick, tmp_path):
    more = tiny.draw(shutil.copytree(photos, tmp_path / "more"), each=7)
    lines = (more / "labels.csv").read_text().splitlines()
    private = sorted(more.glob("*-3.png"))
    (more / "labels.csv").write_text("\n".join(line for line in lines if "-3.png" not in line))
    outcome = commands.train(Runner(store), Source(uri=str(more), name="other"), Training(settings=quick))
    commands.evaluate(Runner(store), outcome.runs[0], Source(uri=str(photos), name="tiny"), "all")
    contents = [hashlib.sha256(path.read_bytes()).hexdigest() for path in private]
    shards = image_shards(store), thumbnail_shards(store), feature_shards(store, run.plan.features)
    traces = [data for each in shards for _, data in each.read(contents)]
    traces += [content.encode() for content in contents]
    assert query(store, "FROM predictions WHERE image LIKE '%-3.png'").rows

    freed = checked(remove_datasets, store, "tiny")
    assert freed.notes == ("The store keeps 60 photos that a remaining version of 'other' has too.",)
    assert not list(cache_folder().rglob("*.parquet"))
    files = [store.location.read(key) for key in sizes(store)]
    files += [path.read_bytes() for path in cache_folder().rglob("*") if path.is_file()]
    assert not any(trace in file for file in files for trace in traces)
    assert not query(store, "FROM predictions WHERE image LIKE '%-3.png'").rows
    assert run_ids(store) == list(outcome.runs) and collect_garbage(store).bytes == 0

    others = [hashlib.sha256(path.read_bytes()).hexdigest() for path in more.glob("*-[!3].png")]
    assert all(hashlib.sha256(data).hexdigest() == name for name, data in image_shards(store).read(others))
    assert set(feature_shards(store, run.plan.features)) == set(thumbnail_shards(store)) == set(others)


def test_an_old_version_goes_alone(store, run, photos, quick, tmp_path):
    newer = tiny.pipeline(store, tiny.draw(shutil.copytree(photos, tmp_path / "more"), each=7), quick)
    with pytest.raises(ScenError, match=f"tiny@{run.plan.dataset.fingerprint}"):
        remove_datasets(store, ["tiny@"])
    checked(remove_datasets, store, f"tiny@{run.plan.dataset.fingerprint[:6]}")
    assert runs_in(store, "runs") == {newer.run_id} and len(list(image_shards(store))) == 84
    assert tiny.pipeline(store, tmp_path / "more", quick) == newer


def test_nothing_is_left_of_the_only_dataset(store):
    checked(remove_datasets, store, "tiny")
    collect_garbage(store)
    assert list(sizes(store)) == ["store.json"]
    assert not Path(store.uri, "datasets/tiny").exists()


def test_what_production_needs_stays_until_it_is_retired(store, run, photos, quick):
    promote(Runner(store), run.run_id)
    promote(Runner(store), tiny.pipeline(store, photos, quick, seed=1).run_id, force=True)
    before = sizes(store)
    for remove, name in [(remove_runs, run.run_id), (remove_runs, "production"), (remove_datasets, "tiny")]:
        with pytest.raises(ScenError, match=r"needed by production:tiny.*scen retire tiny"):
            remove(store, [name])
    assert sizes(store) == before
    retire(store, "tiny", keep=1)
    checked(remove_runs, store, run.run_id)
    retire(store, "tiny", keep=0)
    checked(remove_datasets, store, "tiny")


def test_a_held_out_run_goes_only_with_its_final_model(store, run):
    final = commands.refit(Runner(store), run.run_id).final
    with pytest.raises(ScenError, match="Remove both"):
        remove_runs(store, [run.run_id])
    checked(remove_runs, store, final, run.run_id)
    assert not [key for key in sizes(store) if key.startswith(("results", "models", "runs"))]


def test_a_second_name_for_the_same_data_keeps_its_model(store, run, photos, quick):
    commands.train(Runner(store), Source(uri=str(photos), name="twin"), Training(settings=quick))
    with pytest.raises(ScenError, match="'twin' has the same data"):
        remove_datasets(store, ["tiny"])
    checked(remove_datasets, store, "twin")
    assert find_run(store, "latest") == run
    assert query(store, "SELECT count(test_auc) FROM runs").rows == [(1,)] and runs_in(store, "metrics")


def test_work_in_progress_keeps_its_subjects_and_every_shared_file(store, run):
    for work in (Work(title="scen train", datasets=("tiny",)), Work(title="scen tag", runs=(run.run_id,))):
        with at_work(store, work):
            for remove, name in [(remove_runs, run.run_id), (remove_datasets, "tiny")]:
                with pytest.raises(ScenError, match=f"`{work.title}` is in progress"):
                    remove(store, [name])
    with at_work(store, Work(title="scen train other", datasets=("other",))):
        assert remove_datasets(store, ["tiny"]).waiting_for == ("scen train other",)
        assert not run_ids(store) and len(list(image_shards(store))) == 72
    collect_garbage(store)
    assert list(sizes(store)) == ["store.json"]


def test_a_damaged_run_can_be_removed(store, run):
    store.location.write(run_key(run.run_id), b"{")
    checked(remove_runs, store, run.run_id)
    assert not store.location.stat(run.weights)


@pytest.mark.parametrize("remove", [remove_runs, remove_datasets, remove_studies])
@pytest.mark.parametrize("name", ["nothing", "..", "../store", ".*", "t"])
def test_a_wrong_name_removes_nothing(store, remove, name):
    before = sizes(store)
    with pytest.raises(ScenError):
        remove(store, [name])
    assert sizes(store) == before


@pytest.mark.parametrize("in_database", [False, True])
def test_a_removed_study_frees_its_name(store, photos, quick, tmp_path, monkeypatch, in_database):
    def search(low):
        study = Search(study="s", trials=2, space={"loss.beta": {"low": low, "high": 1}})
        source = Source(uri=str(photos), name="tiny")
        return commands.search(Runner(store), source, study, Training(settings=quick, seeds=1))

    if in_database:
        monkeypatch.setenv("SCEN_STUDY_STORAGE", f"sqlite:///{tmp_path}/studies.db")
    runs = search(0.01).runs
    with (
        at_work(store, Work(title="scen search", studies=("s",))),
        pytest.raises(ScenError, match="progress"),
    ):
        remove_studies(store, ["s"])
    checked(remove_studies, store, "s")
    assert query(store, "SELECT study FROM trials UNION SELECT name FROM members").rows == []
    assert set(runs) <= runs_in(store, "runs")
    assert search(0.02).name == "s"


@pytest.mark.parametrize("archive", ["format-1", "format-2", "release-0.1.0"])
def test_earlier_stores_keep_all_that_they_need(archive, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / f"store/{archive}.tar.xz", tmp_path, filter="data")
    store = open_store(str(tmp_path / "store"))
    assert collect_garbage(store).bytes == 0
    promoted = promote(Runner(store), "latest")
    production = find_run(store, "production")
    assert production.plan.features == find_run(store, "latest").plan.features
    assert evaluate_run(store, production, production.plan.dataset, "val", torch.device("cpu"))
    retire(store, promoted.name, keep=0)
    checked(remove_datasets, store, promoted.name)
    assert not [key for key in sizes(store) if key.endswith(".bin") or key.startswith(("datasets", "models"))]
