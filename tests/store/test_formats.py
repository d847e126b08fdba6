"""What a release stored must open, whole, in every later one.

Each archive holds `tiny.draw`'s photos, the store that `tiny.pipeline` made of them, and that run's export.
Never write one again: add another when the format changes.
"""

import shutil
from pathlib import Path

import pytest
import torch

import scen
from scen.results.query import query
from scen.results.reports.report import render_report
from scen.runs.evaluation import evaluate_run
from scen.runs.publication import publish_run
from scen.runs.references import find_run
from scen.store.store import open_store

ANSWERS = """SELECT image, rank, state, object, probability FROM predictions
    WHERE world = 'open' ORDER BY ALL"""


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*.tar.xz")), ids=lambda path: path.name)
def folder(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize("exported", [False, True])
def test_a_stored_model_gives_its_stored_answers(folder, exported):
    store = open_store(str(folder / "store"))
    stored = query(store, ANSWERS).rows
    assert len(stored) == 120
    model = scen.load(folder / "export") if exported else scen.load("latest", store=store.uri)
    rows = model.predict([folder / "photos" / name for name in dict.fromkeys(row[0] for row in stored)])
    assert [(row.rank, row.state, row.object) for row in rows] == [row[1:4] for row in stored]
    assert [row.probability for row in rows] == pytest.approx([row[4] for row in stored], abs=1e-3)


def test_stored_features_give_the_stored_scores_and_a_report(folder):
    store = open_store(str(folder / "store"))
    run, sql = find_run(store, "latest"), "SELECT val_auc, test_auc FROM runs"
    [stored] = query(store, sql).rows
    for made in ("evaluations", "tables", "results"):
        shutil.rmtree(folder / "store" / made)
    for split in ("val", "test"):
        evaluate_run(store, run, run.plan.dataset, split, torch.device("cpu"))
    publish_run(store, run.run_id)
    assert query(store, sql).rows == [pytest.approx(stored)]
    assert "data:image" in render_report(store, run_id=run.run_id)
