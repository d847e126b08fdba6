"""A store that the first release's commands made, with a made split, runs, a study and an export.

The archive also holds what that release's `scen predict` and `scen results --json` gave.
"""

import csv
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import scen
from scen.datasets.dataset import open_dataset
from scen.datasets.source import Source
from scen.pipeline import commands
from scen.pipeline.parameters import Training
from scen.pipeline.runner import Runner
from scen.results.query import query
from scen.results.reports.report import render_report
from scen.runs.references import find_run
from scen.settings import read_settings
from scen.store.store import open_store
from scen_flows.cli import app
from tests.datasets.builders import rows_of


@pytest.fixture
def old(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("release-0.1.0.tar.xz"), tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return open_store("store")


@pytest.mark.parametrize("run", ["latest", "export"])
def test_predictions_are_the_same(old, run):
    expected = list(csv.DictReader(Path("predictions.csv").read_text().splitlines()))
    rows = scen.load(run, store="store").predict("photos")
    assert [(row.image, row.state, row.object) for row in rows] == [
        (row["image"], row["state"], row["object"]) for row in expected
    ]
    assert [row.probability for row in rows] == pytest.approx(
        [float(row["probability"]) for row in expected], abs=1e-3
    )


@pytest.mark.parametrize(("arguments", "file"), [([], "results.json"), (["first"], "study.json")])
def test_results_give_what_they_gave(old, capsys, arguments, file):
    app(["results", *arguments, "--json", "--store", "store"], standalone_mode=False)
    released = Path(file).read_text().replace('"default', '"fast')  # That release's default is now `fast`.
    rows, expected = json.loads(capsys.readouterr().out), json.loads(released)
    assert [{key: row[key] for key in then} for row, then in zip(rows, expected, strict=True)] == [
        pytest.approx(then) for then in expected
    ]


def test_publishing_and_scoring_again_change_no_stored_value(old):
    tables = {folder.name: pd.read_parquet(folder) for folder in Path("store/results").iterdir()}
    commands.evaluate(Runner(old), "latest", None, "all")
    commands.publish(Runner(old))
    for name, before in tables.items():
        after = pd.read_parquet(f"store/results/{name}")[before.columns]
        pd.testing.assert_frame_equal(after, before, atol=1e-4)
    assert query(old, "SELECT DISTINCT method FROM runs").rows == [("scen",)]


def test_its_reports_open(old):
    assert "data:image" in render_report(old, run_id=find_run(old, "latest").run_id)
    assert "contrast.tau_state" in render_report(old, name="first")


def test_training_on_keeps_its_split_and_takes_its_best_config(old):
    before = rows_of(old, open_dataset(old, find_run(old, "latest").plan.dataset))
    settings = read_settings("store/studies/first/best.yaml") | {"features.backbone": "./export/backbone"}
    (run_id,) = commands.train(Runner(old), Source(uri="photos"), Training(settings=settings)).runs
    assert rows_of(old, open_dataset(old, find_run(old, run_id).plan.dataset)) == before
    assert (
        len(pd.read_parquet("store/results/runs")) == query(old, "SELECT count(*) FROM runs").rows[0][0] > 3
    )
