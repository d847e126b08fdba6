"""Real photos, and the field's real sizes."""

import sys
import tarfile

import pytest
import torch

import scen
from benchmarks import inputs
from benchmarks.measure import process
from scen.datasets.source import Source
from scen.datasets.staging import stage
from scen.results.query import query
from scen.runs.evaluation import evaluate_run
from scen.runs.plan import make_plan
from scen.runs.publication import publish_run
from scen.runs.training import train_run
from scen.settings import resolve
from tests.features.test_network import embed

pytestmark = pytest.mark.slow
CPU = torch.device("cpu")


def test_the_paper_presets_features_are_the_fields(shared, store):
    cache = torch.load(shared / "fashion-standard/resnet18_featurers.t7", weights_only=True)
    expected = {
        name.rpartition("/")[2]: row
        for name, row in zip(cache["files"][::50], cache["features"][::50], strict=True)
    }
    with tarfile.open(shared / "fashion.tar.gz") as archive:
        files = {
            name: archive.extractfile(m).read()
            for m in archive
            if (name := m.name.rpartition("/")[2]) in expected
        }
    ours = embed(store, resolve("paper").features, [lambda name=name: files[name] for name in expected])
    assert torch.cosine_similarity(ours, torch.stack(list(expected.values())).float()).min() >= 0.999


def test_the_default_preset_is_accurate_on_the_fields_feature_cache(shared, store):
    dataset = stage(Source(uri=str(shared / "fashion-standard")), store)
    run = train_run(store, make_plan(dataset, resolve(), "default", store), 0, CPU)
    evaluate_run(store, run, dataset.version, "val", CPU)
    publish_run(store, run.run_id)
    assert query(store, "SELECT backbone, val_auc > 37 FROM runs").rows == [("imported", True)]
    assert len(scen.load(run.run_id, store=store.uri).predict_features(torch.ones(1, 512))) == 3


OPEN_WORLD = """
import sys, torch
from scen.datasets.source import Source
from scen.datasets.staging import stage
from scen.runs.evaluation import evaluate_run
from scen.runs.plan import make_plan
from scen.runs.publication import publish_run
from scen.runs.training import train_run
from scen.settings import resolve
from scen.store.store import open_store
import scen.training.deployment as deployment

deployment.choose_feasible = lambda scorer, truth, seen, unseen, scores: unseen
store, cpu = open_store(sys.argv[1]), torch.device("cpu")
dataset = stage(Source(uri=sys.argv[2], features=sys.argv[4]), store)
run = train_run(store, make_plan(dataset, resolve("paper", {"train.epochs": 1}), "paper", store), 0, cpu)
evaluate_run(store, run, dataset.version, "val", cpu)
publish_run(store, run.run_id)
"""


def test_the_open_world_at_cgqas_size_fits_in_2_gb(store, tmp_path):
    dataset = inputs.feature_dataset(tmp_path / "data", inputs.CGQA._replace(train=6_000))
    assert process(sys.executable, "-c", OPEN_WORLD, store.uri, *dataset).megabytes < 2_000
    sql = "SELECT DISTINCT images, candidates FROM metrics WHERE world = 'open'"
    assert query(store, sql).rows == [(7_280, 278_362)]
