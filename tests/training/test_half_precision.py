from types import SimpleNamespace

import pytest
import torch

from scen.features.cache import to_bytes
from scen.methods import regressions
from scen.methods.data import Examples
from scen.methods.scoring import validate
from scen.runs.half_precision import load_training_features
from scen.settings import resolve
from scen.store.shards import feature_shards
from scen.training.trainer import Trainer
from tests.problems import problem

ROWS = torch.randn(300, 12, generator=torch.Generator().manual_seed(0))


def loaded(store, rows, method="scen"):
    contents = list(map(str, range(len(rows))))
    feature_shards(store, "key").add(reversed(list(zip(contents, map(to_bytes, rows), strict=True))))
    return load_training_features(store, SimpleNamespace(method=method, features="key"), contents)


def changed(place, values):
    rows = ROWS.clone()
    rows[place] = values
    return rows


@pytest.mark.parametrize("rows", [ROWS, 1000 * ROWS, changed((..., 0), 0), changed(0, 0), (ROWS - 1).relu()])
def test_usual_features_are_held_in_half_precision(store, rows):
    torch.testing.assert_close(loaded(store, rows), rows.half(), rtol=0, atol=0)


UNFIT = {
    "large": 1e6 * ROWS,
    "tiny": 1e-7 * ROWS,
    "one large value": changed((0, 3), 7e4),
    "one tiny row": changed(0, 1e-9),
    "one feature far from zero": changed((..., 3), 3000 + ROWS[:, 3]),
}


@pytest.mark.parametrize("name", UNFIT)
def test_features_that_it_would_spoil_stay_as_they_are(store, name):
    torch.testing.assert_close(loaded(store, UNFIT[name]), UNFIT[name], rtol=0, atol=0)


def test_a_content_that_is_given_twice_fills_both_rows(store):
    loaded(store, ROWS)
    rows = load_training_features(store, SimpleNamespace(method="scen", features="key"), ["7", "30", "7"])
    assert torch.equal(rows, ROWS[[7, 30, 7]].half())


def test_a_users_method_is_given_single_precision(store):
    torch.testing.assert_close(loaded(store, ROWS, "mine:Method"), ROWS, rtol=0, atol=0)


def trained(method, data, **settings):
    trainer = Trainer(data, resolve("default", settings, method), 0)
    next(trainer.epochs())
    return trainer.trained().method


@pytest.mark.parametrize("method", ["scen", "probe", "compcos"])
def test_a_built_in_method_computes_in_single_precision(method):
    data = problem()
    half = data.train.features.half()
    models = [
        trained(method, data._replace(train=Examples(x, data.train.pairs))) for x in (half, half.float())
    ]
    torch.testing.assert_close(*(model.state_dict() for model in models), rtol=0, atol=0)
    assert validate(models[0], data) > 10


def test_regressions_in_blocks_of_rows_have_the_same_solution(monkeypatch):
    whole = trained("probe", problem(), **{"probe.penalty": 0.1})
    monkeypatch.setattr(regressions, "_ROWS_AT_ONCE", 20)
    blocks = trained("probe", problem(), **{"probe.penalty": 0.1})
    torch.testing.assert_close(blocks.state_dict(), whole.state_dict(), rtol=0, atol=5e-3)
