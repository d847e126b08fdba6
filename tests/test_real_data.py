"""Real photos, and the field's real sizes."""

import sys
import tarfile

import pytest
import torch

import scen
from benchmarks import inputs
from benchmarks.measure import process
from scen.results.query import query
from scen.settings import resolve
from scen.store.store import open_store
from tests import tiny
from tests.features.test_network import embed

pytestmark = pytest.mark.slow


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


@pytest.fixture(scope="module")
def common_store(tmp_path_factory):
    """So that the dataset is staged, and its features are imported, once."""
    return open_store(str(tmp_path_factory.mktemp("store")))


@pytest.mark.parametrize(("method", "least"), [("scen", 37), ("compcos", 34), ("probe", 28)])
def test_methods_are_accurate_on_the_fields_feature_cache(shared, common_store, method, least):
    store = common_store
    run = tiny.pipeline(store, shared / "fashion-standard", {}, ["val"], method=method)
    sql = "SELECT backbone, val_auc > ? FROM runs WHERE run_id = ?"
    assert query(store, sql, [least, run.run_id]).rows == [("imported", True)]
    assert len(scen.load(run.run_id, store=store.uri).predict_features(torch.ones(1, 512))) == 3


OPEN_WORLD = """
import sys
from scen.calibration import choices
from scen.datasets.source import Source
from scen.pipeline import commands
from scen.pipeline.parameters import Training
from scen.pipeline.runner import Runner
from scen.store.store import open_store

choices.choose_feasible = lambda scorer, truth, seen, unseen, scores: unseen
training = Training(preset="paper", settings={"train.epochs": 1}, splits="val")
commands.train(Runner(open_store(sys.argv[1])), Source(uri=sys.argv[2], features=sys.argv[4]), training)
"""


def test_the_open_world_at_cgqas_size_fits_in_2_gb(store, tmp_path):
    dataset = inputs.feature_dataset(tmp_path / "data", inputs.CGQA._replace(train=6_000))
    assert process(sys.executable, "-c", OPEN_WORLD, store.uri, *dataset).megabytes < 2_000
    sql = "SELECT DISTINCT images, candidates FROM metrics WHERE world = 'open'"
    assert query(store, sql).rows == [(7_280, 278_362)]
