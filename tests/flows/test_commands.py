"""The commands, run as users run them."""

import json
import re
import shutil

import boto3
import httpx
import pandas as pd

from scen.results.query import query
from scen.store.store import open_store
from tests import tiny


def test_training_from_and_to_s3_is_done_once(
    scen, scen_here, prefect_url, bucket, photos, config_file, tmp_path
):
    s3 = boto3.Session().client("s3")
    for path in photos.iterdir():
        s3.upload_file(str(path), bucket.removeprefix("s3://"), f"tiny/{path.name}")
    command = ("train", f"{bucket}/tiny", "--config", config_file, "--store", f"{bucket}/store", "--json")
    first = scen_here(*command)
    assert "on cpu" in first.stderr

    again = scen(
        *command, PREFECT_API_URL=prefect_url, SCEN_CACHE=str(tmp_path / "empty"), PYTHONPROFILEIMPORTTIME="1"
    )
    assert again.stdout == first.stdout
    assert "is reused" in again.stderr
    assert re.search(r"\| +prefect$", again.stderr, re.MULTILINE)
    assert not re.search(r"\| +torch$", again.stderr, re.MULTILINE)

    rows = json.loads(scen_here("query", "SELECT * FROM runs", "--json", SCEN_STORE=f"{bucket}/store").stdout)
    assert [row["run_id"] for row in rows] == json.loads(first.stdout)["runs"]
    artifacts = httpx.post(
        f"{prefect_url}/artifacts/filter", json={"artifacts": {"key": {"any_": ["scen-results"]}}}
    )
    assert any(f"{rows[0]['test_auc']:.1f}" in artifact["data"] for artifact in artifacts.json())


def test_a_new_version_meets_the_previous_model_and_test_comes_later(scen_here, quick, config_file, tmp_path):
    store = open_store(str(tmp_path / "scen-store"))
    old = tiny.pipeline(store, tiny.draw(tmp_path / "tiny"), quick)
    tiny.draw(tmp_path / "tiny", each=7)
    result = scen_here("train", "tiny", "--config", config_file, "--splits", "val", "--json")
    (new,) = json.loads(result.stdout)["runs"]
    sql = "SELECT DISTINCT run_id, split FROM metrics WHERE fingerprint != ?"
    assert set(query(store, sql, [old.plan.dataset.fingerprint]).rows) == {(new, "val")}
    assert re.search(rf"{new} follows the previous model.*{old.run_id}", result.stderr)
    assert "test " in scen_here("evaluate", "latest:tiny").stdout
    assert query(store, "SELECT count(test_auc) FROM runs").rows == [(2,)]


def test_a_final_model_is_promoted_and_tags(scen_here, prefect_url, config_file, tmp_path):
    labels = tiny.draw(tmp_path / "tiny", each=12) / "labels.csv"
    pd.read_csv(labels).drop(columns="split").to_csv(labels, index=False)
    trained = scen_here("train", "tiny", "--config", config_file, "--promote", "--json")
    (held_out,), final = (json.loads(trained.stdout)[key] for key in ("runs", "final"))
    assert f"The final model, {final}" in trained.stderr
    assert f"{final} is production:tiny" in trained.stderr
    artifacts = httpx.post(
        f"{prefect_url}/artifacts/filter", json={"artifacts": {"key": {"any_": ["scen-final"]}}}
    )
    assert any(final in artifact["data"] for artifact in artifacts.json())
    refitted = scen_here("refit", held_out)
    assert held_out in refitted.stdout and final in refitted.stderr

    (tmp_path / "tiny/bad.jpg").write_text("no image")
    tagged = scen_here("tag", "production:tiny", "tiny", "--precision", "100%", "--json")
    counts = {"images": 145, "new": 144, "unchanged": 0, "unreadable": 1, "accepted": 0}
    assert json.loads(tagged.stdout) == {"run_id": final, **counts}
    assert "bad.jpg: is not a JPEG" in tagged.stderr
    assert tagged.stderr.count("cannot be met") == 1
    tags = pd.read_parquet(tmp_path / "scen-store/results/tags")
    assert (len(tags), tags.accepted.any()) == (3 * 144, False)


def test_a_table_without_a_split_is_scored_whole_but_for_trained_images(scen_here, quick, photos, tmp_path):
    store = open_store(str(tmp_path / "scen-store"))
    tiny.pipeline(store, photos, quick)
    labels = tiny.draw(tmp_path / "more", each=7) / "labels.csv"
    pd.read_csv(labels).drop(columns="split").to_csv(labels, index=False)
    table = scen_here("evaluate", "latest", labels).stdout
    assert [line.split()[0] for line in table.splitlines()[2:]] == ["test", "test"]
    assert query(store, "SELECT DISTINCT images FROM metrics WHERE excluded_images = 32").rows == [(52,)]


def test_an_ablation_spreads_over_devices(scen_here, photos, config_file, tmp_path):
    command = ("ablate", photos, "--config", config_file, "--seeds", "2", "--devices", "cpu,cpu", "--json")
    outcome = json.loads(scen_here(*command).stdout)
    members = pd.read_parquet(tmp_path / "scen-store/results/members")
    assert sorted(members.run_id) == sorted(outcome["runs"])
    assert members.variant.value_counts().to_dict() == {
        "classifiers": 2,
        "contrastive": 2,
        "stm": 2,
        "both": 2,
    }
    assert scen_here("results", outcome["name"], "--format", "csv").stdout.count("\n") == 5
    scen_here("report", outcome["name"])
    assert outcome["name"] in (tmp_path / "scen-report.html").read_text()


def test_stage_prints_its_counts_or_one_short_error(scen, scen_here, prefect_url, photos, tmp_path):
    staged = json.loads(scen_here("stage", photos, "--json").stdout)
    assert (staged["states"], staged["objects"], len(staged["fingerprint"])) == (4, 3, 16)
    assert staged["splits"]["val"] == {"images": 20, "seen_pairs": 8, "unseen_pairs": 2}
    (shutil.copytree(photos, tmp_path / "broken") / "red-dot-3.png").write_text("no image")
    assert "red-dot-3.png" in scen("stage", "broken", status=2, PREFECT_API_URL=prefect_url).stderr


def test_predictions_are_written_whole_and_stay_text(scen_here, photos, quick, tmp_path):
    tiny.pipeline(open_store(str(tmp_path / "scen-store")), photos, quick)
    shutil.copy(photos / "red-dot-3.png", tmp_path / "=1+1.png")
    (tmp_path / "bad.jpg").write_text("no image")
    rows = json.loads(scen_here("predict", "latest", "=1+1.png", "--json").stdout)
    assert " ".join(rows[0]) == (
        "image rank state object probability is_seen state_probability object_probability accepted"
    )
    assert (
        "bad.jpg"
        in scen_here("predict", "latest", "bad.jpg", "=1+1.png", "--output", "p.parquet", status=2).stderr
    )
    scen_here("predict", "latest", "bad.jpg", "--output", "p.parquet", status=2)
    assert pd.read_parquet(tmp_path / "p.parquet").to_dict("records") == rows
    scen_here("retrieve", "latest", "red", "dot", "=1+1.png", "--output", "p.csv")
    assert pd.read_csv(tmp_path / "p.csv").image.tolist() == ["'=1+1.png"]
