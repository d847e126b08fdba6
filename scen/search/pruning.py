"""Stopping trials that lag. Their steps are real epochs, which is what optuna-dashboard draws."""

from statistics import quantiles

import optuna
from optuna.trial import TrialState

from scen.tuning.tuner import Training

STARTUP_TRIALS = 5  # Complete ones, before any trial is judged.
WARM_UP = 1 / 3  # Of a trial's epochs.
REPORTS = 10  # In a trial, however many epochs it has, as each costs a write.


def train_unless_pruned(trainer: Training, trial: optuna.Trial) -> bool:
    """Whether the trial ran to its end. The starting config always does."""
    count = trainer.epoch_count
    for epoch in trainer.epochs():
        if REPORTS * epoch.epoch // count > REPORTS * (epoch.epoch - 1) // count:
            trial.report(epoch.val_score, epoch.epoch)
            share, best = epoch.epoch / count, max(each.val_score for each in trainer.history)
            if WARM_UP <= share < 1 and not trial.user_attrs.get("start") and _lags(trial.study, share, best):
                return False
    return True


def _lags(study: optuna.Study, share: float, best: float) -> bool:
    """Against the upper quartile of the complete trials' best so far."""
    curves = [trial.intermediate_values for trial in study.get_trials(False, [TrialState.COMPLETE])]
    others = [_best_until(curve, share) for curve in curves if curve]
    return len(others) >= STARTUP_TRIALS and best < quantiles(others, method="inclusive")[-1]


def _best_until(curve: dict[int, float], share: float) -> float:
    """By the share of its epochs, as trials may differ in their number."""
    last = min(curve, key=lambda epoch: abs(epoch / max(curve) - share))
    return max(score for epoch, score in curve.items() if epoch <= last)
