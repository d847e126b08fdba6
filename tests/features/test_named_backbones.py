import pytest
import torch

import scen
from scen.methods.prompts import embed_words
from scen.results.query import query
from scen.runs.training import load_training_data
from scen.runs.weights import restore
from scen.settings import resolve
from scen.training.trainer import Trainer
from tests import tiny

pytestmark = pytest.mark.slow
CPU = torch.device("cpu")


@pytest.mark.parametrize("backbone", ["resnet50", "dinov2"])
def test_a_named_backbone_trains(store, photos, backbone):
    tiny.pipeline(store, photos, {"features.backbone": backbone, "features.size": 56, "train.epochs": 2})
    assert query(store, "SELECT backbone, val_auc > 50 FROM runs").rows == [(backbone, True)]


def test_siglips_text_tower_knows_colours_before_any_training(store, photos):
    settings = {"features.backbone": "siglip", "features.size": 112, "train.epochs": 1, "train.min_steps": 1}
    run = tiny.pipeline(store, photos, settings, ["val"])
    data, _ = load_training_data(store, run.plan, CPU)
    names = embed_words(data)
    assert restore(run, store.get(run.weights), CPU).method.names.shape == names.shape == (7, 768)
    guessed = (data.train.features[:, -768:].float() @ names[:4].T).argmax(dim=1)
    assert (guessed == data.train.pairs // 3).float().mean() > 0.6

    trainer = Trainer(data, resolve("default", settings), 0)
    next(trainer.epochs())
    assert trainer.trained().method.names.any()

    features = {key: value for key, value in settings.items() if key.startswith("features.")}
    zero_shot = tiny.pipeline(store, photos, features, ["val"], method="zero-shot")
    assert zero_shot.plan.features == run.plan.features
    assert scen.load("latest", store=store.uri).predict(photos / "red-block-0.png")[0].state == "red"
