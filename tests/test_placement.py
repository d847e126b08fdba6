"""Everything that a device does, on a simulated GPU, where a tensor in the wrong place is an error."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

import scen
from benchmarks.whole_path import check_predictions, whole_path
from scen.datasets.source import Source
from scen.methods.catalog import BUILT_IN
from scen.pipeline import commands
from scen.pipeline.parameters import Search, Training
from scen.pipeline.runner import Runner
from scen.runs.references import find_run
from scen.store.store import open_store
from tests.features.tiny_siglip import save_siglip
from tests.simulated_gpu import GPU, simulated_gpu
from tests.tiny_tokenizer import add_tokenizer


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    monkeypatch.setenv("SCEN_DEVICES", "cuda")
    monkeypatch.setattr("scen.methods.regressions._ITERATIONS", 2)  # Each call is slow here.
    with simulated_gpu():
        yield


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return open_store(str(tmp_path_factory.mktemp("store")))


@pytest.fixture(scope="module")
def backbones(tmp_path_factory, quick):
    save_siglip(siglip := tmp_path_factory.mktemp("siglip"))
    add_tokenizer(siglip)
    short = {"train.epochs": 1, "model.axes": 8}
    return {"resnet": quick | short, "siglip": quick | short | {"features.backbone": str(siglip)}}


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there + torch.ones(2),
        lambda there: there[:1].numpy(),
        lambda there: np.asarray(there.T),
        lambda there: torch.ones(2)[there[0].long()],
        lambda there: there.__setitem__(torch.tensor([0]), torch.ones(1, 2)),
        lambda there: torch.stack([there.sum(), torch.tensor(1.0)]),
        lambda there: nn.Linear(2, 2)(there),
        lambda there: copy.deepcopy(nn.Linear(2, 2).to(GPU))(there.cpu()),
        lambda there: there.long() @ there.long(),
        lambda there: torch.rand(2, device=GPU, generator=torch.Generator()),
    ],
)
def test_the_simulation_refuses_what_cuda_does(mistake):
    with pytest.raises((RuntimeError, TypeError), match="cuda"):
        mistake(torch.ones(2, 2, device=GPU))


@pytest.mark.parametrize("backbone", ["resnet", "siglip"])
def test_from_extraction_through_a_resumed_tuning_to_tags(store, photos, backbones, backbone):
    tuning = {"tune.min_steps": 1, "tune.stages": 2}
    whole_path(store, photos, backbones[backbone] | tuning, GPU)


def test_every_method_is_trained_and_promoted_and_predicts(store, photos, backbones):
    training, runner = Training(settings=backbones["siglip"], seeds=1, splits="val"), Runner(store)
    run_ids = commands.compare(runner, Source(uri=str(photos), name="tiny"), training).runs
    assert len(run_ids) == len(BUILT_IN)
    images = sorted(photos.glob("red-*-0.png"))
    for run_id in run_ids:
        commands.promote(runner, run_id, force=True)
        check_predictions(store, find_run(store, run_id), images, GPU)
    predictor = scen.load(run_ids[0], store=store.uri)
    assert predictor.predict(images, pairs="seen", precision=0.2)
    assert predictor.retrieve("red", "bar", images)


def test_a_study_of_the_papers_recipe(store, photos, quick):
    training = Training(preset="paper", settings=quick | {"train.epochs": 1}, seeds=1)
    source = Source(uri=str(photos), name="tiny")
    assert commands.search(Runner(store), source, Search(study="placed", trials=2), training).best_config


def test_fitting_to_features_that_are_on_the_gpu():
    pairs = 4 * [(state, thing) for state in "abc" for thing in "xyz"]
    features = torch.randn(len(pairs), 8, device=GPU)
    train = [row for row, pair in enumerate(pairs) if pair != ("a", "x")]
    settings = {"train.epochs": 1, "train.min_steps": 1}
    model = scen.fit(features[train], [pairs[row] for row in train], features, pairs, settings=settings)
    assert model.model.feasible.is_cuda
    assert len(model.predict_features(features, topk=1)) == len(pairs)
