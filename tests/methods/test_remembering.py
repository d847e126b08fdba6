import pytest
import torch

from scen.methods import regressions, remembering
from scen.methods.data import Examples
from scen.methods.remembering import remembered
from scen.methods.scen import networks
from scen.methods.scen.method import Scen
from scen.settings import resolve
from scen.training.trainer import Trainer
from tests.problems import SMALL, problem, train

AXES = {"model.axes": 6}


@pytest.fixture(autouse=True)
def forgotten():
    remembering._results.clear()


def counted(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or function(*given))
    return calls


def test_a_result_is_found_by_contents_and_only_the_latest_are_kept():
    rows = torch.zeros(3, 2)
    assert [remembered(lambda: 1, rows), remembered(lambda: 2, rows.clone())] == [1, 1]
    assert remembered(lambda: 3, rows.view(2, 3)) == 3
    rows[2, 1] = 1
    assert remembered(lambda: 4, rows) == 4
    for other in range(remembering._KEPT):
        remembered(int, other)
    assert remembered(lambda: 5, rows) == 5


def test_other_seeds_and_losses_solve_and_project_nothing_again(monkeypatch):
    train(**AXES)
    work = [
        counted(monkeypatch, *each)
        for each in ((networks, "mean_and_scale"), (networks, "principal_axes"), (regressions, "linear"))
    ]
    projected = counted(monkeypatch, networks.Classifiers, "prepare")
    train(seed=1, **AXES, **{"loss.beta": 0.5, "contrast.positives": "dataset"}).trained()
    assert work == [[], [], []]
    assert sum(len(rows) for _, rows in projected) == 2 * 8  # Checking that the model can be stored.


def _relabelled(data):
    return data._replace(train=Examples(data.train.features, data.train.pairs.roll(1)))


EARLIER = {
    "another seed": lambda: train(seed=1, **AXES),
    "other features": lambda: train(data=problem(noise=2), **AXES),
    "other labels": lambda: train(data=_relabelled(problem()), **AXES),
    "other axes": lambda: train(**{"model.axes": 5}),
    "no standardiser": lambda: train(**AXES, **{"model.standardise": False}),
    "a final model": lambda: train(data=problem()._replace(chosen={"penalty": 3e-3}), **AXES),
}


@pytest.mark.parametrize("earlier", EARLIER)
def test_a_run_is_the_same_whatever_ran_before(earlier):
    alone = train(**AXES).trained().method
    remembering._results.clear()
    for tensor in EARLIER[earlier]().state().values():
        tensor.zero_()
    after = train(**AXES).trained().method
    torch.testing.assert_close(after.state_dict(), alone.state_dict(), rtol=0, atol=0)
    assert after.chosen == alone.chosen


@pytest.mark.parametrize("positives", ["batch", "dataset"])
def test_prepared_rows_train_as_the_features_do(positives, monkeypatch):
    settings = AXES | {"contrast.positives": positives}
    quick = train(**settings)
    monkeypatch.setattr(networks, "_MOST_PREPARED", 0)
    slow = train(**settings)
    for one, other in zip(quick.history, slow.history, strict=True):
        assert one.losses == pytest.approx(other.losses, rel=1e-3)
        assert one.val_score == pytest.approx(other.val_score, abs=0.5)
    assert quick.trained().method.chosen == slow.trained().method.chosen


def test_a_subclass_is_given_the_features_themselves(monkeypatch):
    class Own(Scen):
        def losses(self, batch):
            assert torch.equal(batch.features, data.train.features[batch.rows])
            return super().losses(batch)

    data = problem()
    monkeypatch.setattr("scen.training.trainer.method_class", lambda _: Own)
    next(Trainer(data, resolve("default", SMALL | AXES), 0).epochs())
