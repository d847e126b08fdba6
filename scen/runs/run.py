"""A finished run, and how users name one."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import PurePosixPath

from pydantic import AliasChoices, Field

from scen.calibration.records import Calibration, CoveragePoint
from scen.datasets.dataset import Version
from scen.errors import DamagedFileError, ScenError
from scen.methods.shape import Shape
from scen.pairs import HeldOutSplit, Vocabulary, World
from scen.records import Record, digest
from scen.runs.plan import Plan
from scen.source_code import code_id
from scen.store.store import Manifest, Store
from scen.training.records import Epoch


class Run(Manifest):
    run_id: str
    config_id: str
    plan: Plan
    seed: int
    # Set by --force, so that a resubmitted job can tell its own result from an older one. Format 1: attempt.
    force_id: str | None = Field(validation_alias=AliasChoices("force_id", "attempt"))
    shape: Shape | None = None  # Format 1 lacks it.
    vocabulary: Vocabulary
    weights: str  # A safetensors file.
    calibration: dict[World, Calibration]
    history: tuple[Epoch, ...]
    best_epoch: int
    device: str
    versions: dict[str, str]
    finished_at: datetime
    cautions: tuple[str, ...] = ()  # Why its figures may mean little.
    held_out: str | None = None  # On a final model, the run that its figures and calibration come from.
    coverage: tuple[CoveragePoint, ...] = ()  # On validation, by rising coverage. Older runs lack it.

    @property
    def val_score(self) -> float:
        return self.history[self.best_epoch - 1].val_score


class Scores(Record):
    auc: float | None
    hm: float | None


class Evaluation(Manifest):
    dataset: Version
    split: HeldOutSplit
    weights: str
    closed: Scores  # Top-1.
    tables: dict[str, str]  # From table name to the key of its rows.
    calibration: dict[World, Calibration] | None = None  # Format 1 lacks these two.
    code: str | None = None

    def is_of(self, run: Run) -> bool:
        """Whether it scored the model as it is now, and not one that --force has replaced."""
        return self.weights == run.weights and self.calibration in (None, run.calibration)


class Latest(Manifest):
    run_id: str


def run_key(run_id: str) -> str:
    return f"runs/{run_id}.json"


def evaluation_key(run: Run, dataset: Version, split: HeldOutSplit) -> str:
    return f"evaluations/{run.run_id}/{dataset.fingerprint}-{split}-{digest(run.weights)}.json"


def finished_run(store: Store, run_id: str) -> Run | None:
    return store.read(run_key(run_id), Run)


def reusable_run(store: Store, run_id: str, force_id: str | None) -> Run | None:
    """The run, if it is whole. With `force_id`, only if that very command made it."""
    with suppress(DamagedFileError):
        if (run := finished_run(store, run_id)) and force_id in (None, run.force_id):
            store.get(run.weights, keep=False)
            return run if store.location.stat(run.weights) else None  # A local copy may have answered.
    return None


def evaluation_code() -> str:
    """So that a change to a metric reaches stored runs."""
    return code_id("scen.runs.evaluation")


def reusable_evaluation(store: Store, run: Run, dataset: Version, split: HeldOutSplit) -> Evaluation | None:
    with suppress(DamagedFileError):
        found = store.read(evaluation_key(run, dataset, split), Evaluation)
        if found and found.is_of(run) and found.code == evaluation_code():
            for file in found.tables.values():
                store.get(file, keep=False)
            return found
    return None


def is_evaluated(store: Store, run: Run, dataset: Version, splits: Sequence[HeldOutSplit]) -> bool:
    return all(reusable_evaluation(store, run, dataset, split) for split in splits)


def latest_run(store: Store, name: str) -> Run | None:
    latest = store.read(f"latest/{name}.json", Latest)
    return finished_run(store, latest.run_id) if latest else None


def mark_latest(store: Store, name: str, runs: list[Run]) -> None:
    """Of several seeds, the best on validation."""
    best = max(runs, key=lambda run: run.val_score)
    store.write(f"latest/{name}.json", Latest(run_id=best.run_id))


def require_runs(store: Store) -> list[str]:
    """The ids of the store's finished runs."""
    if not (ids := _names(store, "runs")):
        raise ScenError(
            f"{store.uri} holds no trained model. Run `scen train`, or point --store at your store."
        )
    return ids


def find_run(store: Store, reference: str) -> Run:
    """From an id, a unique prefix of one, `latest:NAME` or `latest`."""
    ids = require_runs(store)
    word, _, name = reference.partition(":")
    if word == "latest":
        known = _names(store, "latest")
        matches = [each for each in known if name in ("", each)]
        kind, remedy = "datasets with runs", "latest:NAME"
    else:
        known = ids
        matches = (
            [reference] if reference in known else [each for each in known if each.startswith(reference)]
        )
        kind, remedy = "runs", "a whole id"
    if len(matches) != 1:
        listed = ", ".join((matches or known)[:10]) or "there is none yet, so give a run id"
        raise ScenError(
            f"'{reference}' matches {len(matches)} {kind} in {store.uri}. Give {remedy}: {listed}."
        )
    run = latest_run(store, matches[0]) if word == "latest" else finished_run(store, matches[0])
    if not run:
        raise ScenError(f"The run that '{reference}' names has been removed from {store.uri}. Give a run id.")
    return run


def _names(store: Store, folder: str) -> list[str]:
    return sorted(PurePosixPath(entry.key).stem for entry in store.location.list(folder))
