"""A study's worker: it loads the features once, and runs trials until the budget is spent."""

import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import optuna
import torch
from optuna.exceptions import UpdateFinishedTrialError
from optuna.trial import TrialState

from scen import progress
from scen.config import FeatureConfig
from scen.devices import is_out_of_memory
from scen.errors import DivergedError
from scen.methods.data import TrainingData
from scen.records import digest
from scen.runs.plan import config_to_train
from scen.runs.training import load_training_data
from scen.search.plan import StudyPlan
from scen.search.pruning import train_unless_pruned
from scen.search.study import FINISHED, LIVE, open_storage
from scen.store.store import Store
from scen.tuning.loop import Images
from scen.tuning.tuner import start_training

logger = logging.getLogger(__name__)

Loaded = tuple[TrainingData, Images | None]

MAX_FAILURES = 10  # In a row; then the space, not the trial, is at fault.
MAX_REPEATS = 40  # In a row; then a space of few choices is used up.


def run_trials(store: Store, plan: StudyPlan, slot: int, device: torch.device) -> None:
    config_to_train(plan.plans[0])
    study = optuna.load_study(study_name=plan.name, storage=open_storage(store, plan.name))

    @lru_cache(maxsize=len(plan.plans))
    def data(features: FeatureConfig) -> Loaded:
        config = plan.space.config_at({}).model_copy(update={"features": features})
        return load_training_data(store, plan.plan_for(config), device)

    failures = repeats = 0
    while failures < MAX_FAILURES and repeats < MAX_REPEATS:
        trials = study.get_trials(deepcopy=False)
        progress.report(f"Study {plan.name}", sum(t.state in FINISHED for t in trials), plan.trials)
        if sum(t.state in LIVE for t in trials) >= plan.trials or plan.is_out_of_time():
            return
        # TPE repeats itself among few choices, and returns to where trials fail, as it learns nothing there.
        sampler = optuna.samplers.RandomSampler if repeats or failures else optuna.samplers.TPESampler
        # One seed for all workers, or for a resumed study, would repeat trials too.
        study.sampler = sampler(seed=int(digest(plan.seed, slot, len(trials)), 16) % 2**32)
        with suppress(UpdateFinishedTrialError):  # The coordinator took it for a dead worker's.
            trial = study.ask(plan.space.distributions())
            trial.set_user_attr("slot", slot)
            trial.set_user_attr("worker", f"{socket.gethostname()}:{os.getpid()}")
            if _is_needless(study, trial, plan.trials):
                trial.set_user_attr("withdrawn", True)
                study.tell(trial, state=TrialState.FAIL, skip_if_finished=True)
                repeats += 1
            else:
                repeats = 0
                failures = 0 if _run(study, trial, plan, data) else failures + 1


def _is_needless(study: optuna.Study, trial: optuna.Trial, budget: int) -> bool:
    """Whether it is over the budget, or repeats another.

    Workers ask at the same moment, so each counts only the trials that were asked before its own.
    """
    for _ in range(100):
        earlier = [each for each in study.get_trials(deepcopy=False) if each.number < trial.number]
        live = [each for each in earlier if each.state in LIVE]
        if all("slot" in each.user_attrs for each in live):
            break
        time.sleep(0.05)  # Another worker is still drawing its parameters.
    tried = [*live, *(each for each in earlier if "error" in each.user_attrs)]
    return len(live) >= budget or any(each.params == trial.params for each in tried)


def _run(
    study: optuna.Study, trial: optuna.Trial, plan: StudyPlan, data: Callable[[FeatureConfig], Loaded]
) -> bool:
    config = plan.space.config_at(trial.params)
    rows, images = data(config.features)
    try:
        trainer = start_training(rows, config, plan.seed, images)
        pruned = not train_unless_pruned(trainer, trial)
    except (DivergedError, MemoryError, RuntimeError) as error:
        if not (isinstance(error, DivergedError) or is_out_of_memory(error)):
            raise
        logger.warning("Trial %d failed: %s", trial.number, error)
        trial.set_user_attr("error", str(error)[:500] or "Out of memory.")
        study.tell(trial, state=TrialState.FAIL, skip_if_finished=True)
        return False
    trial.set_user_attr("seconds", sum(epoch.seconds for epoch in trainer.history))
    if pruned:
        study.tell(trial, state=TrialState.PRUNED, skip_if_finished=True)
    else:
        study.tell(trial, trainer.history[trainer.best_epoch - 1].val_score, skip_if_finished=True)
    return True
