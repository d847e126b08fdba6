import pytest
import torch

from scen.results.query import query
from scen.runs.training import load_training_data
from scen.runs.weights import restore
from scen.training.deployment import deploy
from scen.training.loop import Trainer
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
    data = load_training_data(store, run.plan, CPU)
    assert restore(run, store.get(run.weights), CPU).names.shape == data.text.shape == (7, 768)
    guessed = (data.train.features[:, -768:] @ data.text[:4].T).argmax(dim=1)
    assert (guessed == data.train.pairs // 3).float().mean() > 0.6

    untrained = Trainer(data, run.plan.config, 0).best_model()
    assert deploy(untrained, data).names.any()
