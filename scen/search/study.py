"""A study in its storage, and the rules of its budget."""

import os
import re
import warnings
from pathlib import Path

import optuna
from optuna.exceptions import ExperimentalWarning
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import FrozenTrial, TrialState
from platformdirs import user_data_path

from scen.errors import ScenError
from scen.records import digest
from scen.search.plan import StudyPlan
from scen.store.location import is_remote
from scen.store.store import Store

FINISHED = (TrialState.COMPLETE, TrialState.PRUNED)
LIVE = (*FINISHED, TrialState.RUNNING)
LOST = "Its worker was lost."


def journal_path(store: Store, name: str) -> Path:
    """S3 cannot be appended to, so a store there has its journals in the user's data folder."""
    root = user_data_path("scen") / digest(store.uri) if is_remote(store.uri) else Path(store.uri)
    return root / "studies" / name / "journal.log"


def open_storage(store: Store, name: str) -> BaseStorage:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if url := os.environ.get("SCEN_STUDY_STORAGE"):
        try:
            return RDBStorage(
                re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", url),
                engine_kwargs={"pool_pre_ping": True},  # A coordinator's connection is idle for hours.
            )
        except Exception as error:  # Its text, and its cause's, may quote the URL and so the password.
            raise ScenError(
                f"Cannot open SCEN_STUDY_STORAGE ({type(error).__name__}). It must be the postgresql:// URL "
                "of a running server, and needs the `postgres` extra."
            ) from None
    path = journal_path(store, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    # A write takes milliseconds, so a lock that is seconds old was left by a killed worker.
    return JournalStorage(JournalFileBackend(str(path), JournalFileOpenLock(str(path), grace_period=10)))


def start_study(store: Store, plan: StudyPlan) -> optuna.Study:
    """Create or resume the study. Only the coordinator calls this, before it starts workers."""
    _cut_torn_line(journal_path(store, plan.name))
    study = optuna.create_study(
        storage=open_storage(store, plan.name),
        study_name=plan.name,
        direction="maximize",
        load_if_exists=True,
    )
    if "identity" not in study.user_attrs:
        if study.trials:
            raise ScenError(
                f"The storage holds another program's study '{plan.name}'. Choose another --study."
            )
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            study.set_metric_names(["validation AUC"])
        study.set_user_attr("identity", plan.identity)
    if changed := [
        part for part, value in plan.identity.items() if study.user_attrs["identity"].get(part) != value
    ]:
        raise ScenError(
            f"Study '{plan.name}' was started with another {' and '.join(changed)}, so its trials would "
            "not be comparable. Repeat its first command, or choose another --study."
        )
    release_trials(study, plan)
    return study


def release_trials(study: optuna.Study, plan: StudyPlan, worker: int | None = None) -> None:
    """Fail the running trials of a dead worker, or of all, so that their places in the budget are free."""
    for trial in study.get_trials(states=[TrialState.RUNNING]):
        # A trial without a slot was cut off at its very start. If its worker lives, it just takes another.
        if worker is None or trial.user_attrs.get("slot", worker) == worker:
            study.tell(trial.number, state=TrialState.FAIL, skip_if_finished=True)
    if not any(trial.user_attrs.get("start") and failure(trial) != LOST for trial in study.get_trials()):
        study.enqueue_trial(plan.space.first_params(), {"start": True})


def is_withdrawn(trial: FrozenTrial) -> bool:
    """It was never run, as it was over the budget or repeated another."""
    return "withdrawn" in trial.user_attrs


def failure(trial: FrozenTrial) -> str | None:
    """Why a trial failed. A worker gives the reason, unless it died."""
    return trial.user_attrs.get("error", LOST) if trial.state == TrialState.FAIL else None


def _cut_torn_line(journal: Path) -> None:
    """A writer that was killed, or met a full disk, can leave half a line, which would spoil the next."""
    if journal.exists() and not (data := journal.read_bytes()).endswith(b"\n"):
        os.truncate(journal, data.rfind(b"\n") + 1)
