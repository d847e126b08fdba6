import pytest
import torch

from scen.errors import DivergedError
from scen.settings import resolve
from scen.training.trainer import Trainer
from tests.problems import SMALL, problem, train

presets = pytest.mark.parametrize("preset", ["paper", "default"])


@presets
def test_one_seed_gives_one_result(preset):
    first, again, other = (train(preset, seed).best.method.state_dict() for seed in (3, 3, 4))
    torch.testing.assert_close(first, again, rtol=0, atol=0)
    assert not torch.equal(first["model.state_classifier.weight"], other["model.state_classifier.weight"])


@presets
def test_a_restored_trainer_ends_where_an_unbroken_one_does(preset):
    first, second = (Trainer(problem(), resolve(preset, SMALL), 0) for _ in range(2))
    next(first.epochs())
    second.restore(first.state(), first.history)
    list(second.epochs())
    torch.testing.assert_close(second.state(), train(preset).state(), rtol=0, atol=0)


def test_the_best_epoch_is_kept(monkeypatch):
    scores = iter([10.0, 50.0, 20.0, 30.0, 10.0, 50.0])
    monkeypatch.setattr(Trainer, "_validate", lambda _: (None, next(scores)))
    long, short = train("paper"), train("paper", **{"train.epochs": 2})
    assert long.best_epoch == 2
    torch.testing.assert_close(long.best.method.state_dict(), short.best.method.state_dict(), rtol=0, atol=0)


def test_the_last_choices_are_made_again_only_after_more_training(monkeypatch):
    trainer, calls = Trainer(problem(), resolve("paper", SMALL), 0), []
    monkeypatch.setattr(trainer.best.method, "finish", calls.append)
    for count, _ in enumerate(trainer.epochs(), start=1):
        assert trainer.trained().method is trainer.trained().method
        assert len(calls) == count
    trainer.restore(trainer.state(), trainer.history)
    trainer.trained()
    assert len(calls) == count + 1


@presets
@pytest.mark.parametrize("seen", [(0,), (0, 1, 2), (0, 4, 8)], ids=["one pair", "one state", "one partner"])
def test_thin_data_trains_to_finite_weights(preset, seen):
    trainer = train(preset, data=problem(seen))
    assert all(tensor.isfinite().all() for tensor in trainer.state().values())


def test_divergence_is_an_error_that_names_the_remedy():
    with pytest.raises(DivergedError, match="learning_rate"):
        train("paper", **{"train.learning_rate": 1e30})
