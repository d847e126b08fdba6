"""What a study found: its trials, what mattered, and its best config."""

import json
import logging

import optuna
import yaml
from optuna.trial import FrozenTrial, TrialState

from scen.config import RunConfig
from scen.errors import ScenError
from scen.runs.publication import publish_rows
from scen.search.plan import StudyPlan, best_config_key
from scen.search.study import FINISHED, failure, is_withdrawn
from scen.store.store import Store

logger = logging.getLogger(__name__)

_STATUS = {
    TrialState.COMPLETE: "complete",
    TrialState.PRUNED: "pruned",
    TrialState.FAIL: "failed",
    TrialState.RUNNING: "running",
}


def finished_trials(study: optuna.Study) -> int:
    return len(study.get_trials(deepcopy=False, states=FINISHED))


def publish_study(store: Store, study: optuna.Study, plan: StudyPlan) -> RunConfig:
    """Publish the trials and importances, and write and return the best config."""
    trials = [trial for trial in study.get_trials(states=list(_STATUS)) if not is_withdrawn(trial)]
    publish_rows(store, "trials", plan.name, [_row(plan.name, trial) for trial in trials])
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    cause = next((reason for trial in reversed(trials) if (reason := failure(trial))), None)
    if not complete:
        raise ScenError(f"No trial of '{plan.name}' is complete. {cause or 'Raise the time limit.'}")
    if (finished := finished_trials(study)) < plan.trials:
        if plan.is_out_of_time():
            why = "time ran out"
        elif "error" in trials[-1].user_attrs:
            why = f"the last ones failed. {cause}"
        else:
            why = "the space has no untried point left"
        logger.warning("Only %d of %d trials finished, as %s.", finished, plan.trials, why.rstrip("."))
    if len({trial.value for trial in complete}) > 1:
        shares = optuna.importance.get_param_importances(study)
        rows = [{"study": plan.name, "parameter": key, "importance": share} for key, share in shares.items()]
        publish_rows(store, "importances", plan.name, rows)
    best = plan.space.config_at(study.best_params)
    store.location.write(
        best_config_key(plan.name), yaml.safe_dump(best.model_dump(mode="json"), sort_keys=False).encode()
    )
    return best


def _row(name: str, trial: FrozenTrial) -> dict[str, object]:
    return {
        "study": name,
        "number": trial.number,
        "status": _STATUS[trial.state],
        "value": trial.value,
        "params": json.dumps(trial.params, sort_keys=True),
        "seconds": trial.user_attrs.get("seconds"),
        "worker": trial.user_attrs.get("worker"),
        "error": failure(trial),
    }
