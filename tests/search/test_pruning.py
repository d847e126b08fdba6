from types import SimpleNamespace

import optuna
import pytest

from scen.search.pruning import STARTUP_TRIALS, train_unless_pruned


def trainer(scores):
    history = []

    def epochs():
        for number, score in enumerate(scores, start=1):
            history.append(SimpleNamespace(epoch=number, val_score=score))
            yield history[-1]

    return SimpleNamespace(epoch_count=len(scores), history=history, epochs=epochs)


def rising(top, epochs):
    return [top * epoch / epochs for epoch in range(1, epochs + 1)]


def steps_run(scores, complete=STARTUP_TRIALS, others=lambda top: rising(top, 10), **attributes):
    study = optuna.create_study(direction="maximize")
    for number in range(complete):
        trial = study.ask()
        assert train_unless_pruned(trainer(others(50 + number)), trial)
        study.tell(trial, 50 + number)
    trial = study.ask()
    for name, value in attributes.items():
        trial.set_user_attr(name, value)
    finished = train_unless_pruned(trainer(scores), trial)
    steps = list(study.trials[-1].intermediate_values)
    assert finished == (steps[-1] == len(scores))
    return steps


def test_a_lagging_trial_stops_after_a_third_of_its_epochs():
    assert steps_run(rising(40, 10)) == [1, 2, 3, 4]


@pytest.mark.parametrize("options", [{"start": True}, {"complete": STARTUP_TRIALS - 1}])
def test_neither_the_start_nor_an_early_trial_is_pruned(options):
    assert steps_run(rising(1, 10), **options)[-1] == 10


@pytest.mark.parametrize(("top", "finishes"), [(52.5, False), (53.5, True)])
def test_only_the_best_quarter_goes_on(top, finishes):
    assert (steps_run(rising(top, 10))[-1] == 10) == finishes


def test_a_trial_is_judged_against_the_others_best_so_far():
    assert steps_run(10 * [40], others=lambda top: [top, *9 * [30]])[-1] == 4


def test_a_longer_schedule_is_judged_at_the_same_share_of_its_epochs():
    assert steps_run(rising(60, 100)) == list(range(10, 101, 10))
    assert steps_run(rising(40, 100))[-1] == 40
