import json

import pytest
import torch
import yaml

from scen.errors import ScenError
from scen.results.query import query
from scen.search import worker
from scen.search.outcome import publish_study
from scen.search.plan import StudyPlan, best_config_key
from scen.search.space import parse_space
from scen.search.study import LOST, journal_path, start_study
from scen.settings import resolve
from tests import tiny


@pytest.fixture
def search(store, photos, quick):
    quick = quick | {"model.linear": False}  # With it, every trial gets these images right.

    def run(trials, spec=None, deadline=None):
        start = tiny.prepare(store, photos, quick)
        space = parse_space(spec, resolve("default", quick))
        plan = StudyPlan(name="s", space=space, plans=(start,), seed=0, trials=trials, deadline=deadline)
        study = start_study(store, plan)
        worker.run_trials(store, plan, 0, torch.device("cpu"))
        best = publish_study(store, study, plan)
        return plan, best, query(store, "SELECT * FROM trials ORDER BY number").as_dicts()

    return run


def test_a_study_has_an_exact_budget_and_can_be_extended(store, search):
    plan, _, first = search(4)
    assert json.loads(first[0]["params"]) == plan.space.first_params()
    assert search(4)[2] == first
    _, best, trials = search(12)
    assert trials[:4] == first
    assert len({trial["params"] for trial in trials}) == len(trials) == 12
    assert {trial["status"] for trial in trials} <= {"complete", "pruned"}
    assert start_study(store, plan).metric_names == ["validation AUC"]
    winner = max(
        (trial for trial in trials if trial["status"] == "complete"), key=lambda trial: trial["value"]
    )
    assert best.loss.beta == json.loads(winner["params"])["loss.beta"]
    assert resolve("paper", yaml.safe_load(store.location.read(best_config_key("s")))) == best
    assert query(store, "SELECT count(*), sum(importance) FROM importances").rows == [(5, pytest.approx(1))]


def test_a_changed_space_is_refused(search):
    search(1)
    with pytest.raises(ScenError, match="another space"):
        search(2, {"loss.beta": [0.1, 0.2]})


def test_a_diverging_trial_fails_alone_and_few_choices_are_not_repeated(search):
    _, _, trials = search(9, {"train.learning_rate": [0.001, 0.01, 1e30], "loss.beta": [0, 0.1]})
    finished = [trial["params"] for trial in trials if trial["status"] != "failed"]
    assert len(finished) == len(set(finished)) == 4
    assert len(trials) == 6
    assert all("not finite" in trial["error"] for trial in trials if trial["status"] == "failed")


def test_a_trial_that_runs_out_of_memory_fails_alone(search):
    _, _, trials = search(3, {"model.hidden": [2**40, 8, 16]})
    assert [trial["status"] for trial in trials] == ["complete", "failed", "complete"]
    assert "allocate" in trials[1]["error"]


def test_a_study_that_always_fails_ends_and_says_why(search):
    with pytest.raises(ScenError, match=r"No trial.*not finite"):
        search(3, {"train.learning_rate": {"low": 1e29, "high": 1e30}})


def test_no_trial_starts_after_the_time_limit(search):
    search(2)
    assert len(search(5, deadline=1)[2]) == 2


def test_a_killed_first_trial_is_run_again(store, search, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(worker, "train_unless_pruned", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        search(2)
    with journal_path(store, "s").open("ab") as journal:
        journal.write(b'{"op_code": 5, "wor')
    _, _, trials = search(2)
    assert [trial["error"] for trial in trials] == [LOST, None, None]
    assert trials[0]["params"] == trials[1]["params"]


def test_a_study_prunes_trials_that_learn_too_slowly(search):
    rates = [0.005, 0.01, 0.02, 0.03, 0.04, *(power * 1e-9 for power in range(1, 6))]
    _, _, trials = search(10, {"train.learning_rate": rates, "train.epochs": 3, "train.min_steps": 6})
    assert {trial["status"] for trial in trials} == {"complete", "pruned"}
