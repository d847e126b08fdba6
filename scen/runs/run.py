"""A finished run in the store."""

import json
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
from scen.store.store import Manifest, Store, parse_manifest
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
    is_tuned: bool = False  # Tuning was asked for, and validated better.
    cautions: tuple[str, ...] = ()  # Why its figures may mean little.
    held_out: str | None = None  # On a final model, the run that its figures and calibration come from.
    coverage: tuple[CoveragePoint, ...] = ()  # On held-out images, by rising coverage. Older runs lack it.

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


def latest_key(name: str) -> str:
    return f"latest/{name}.json"


def latest_run(store: Store, name: str) -> Run | None:
    latest = store.read(latest_key(name), Latest)
    return finished_run(store, latest.run_id) if latest else None


def mark_latest(store: Store, name: str, run: Run) -> None:
    store.write(latest_key(name), Latest(run_id=run.run_id))


def run_ids(store: Store) -> list[str]:
    """Of the store's finished runs."""
    return names_in(store, "runs")


def freeze_run(store: Store, folder: str, run: Run) -> str:
    """The key of a copy of the manifest, which stays as it is if --force trains the run afresh."""
    # Unset fields stay so, as the features' key depends on which are set.
    fields = {**run.model_dump(mode="json", exclude_unset=True), "format": run.format}
    return store.put(folder, json.dumps(fields).encode(), ".json")


def frozen_run(store: Store, key: str | None) -> Run:
    assert key
    return parse_manifest(store.get(key), Run, f"{store.uri}/{key}")


def held_out_run(store: Store, run: Run) -> Run:
    """The run that has this one's figures: itself, unless it is a final model."""
    held_out = finished_run(store, run.held_out) if run.held_out else run
    if not held_out or held_out.history != run.history:
        raise ScenError(
            f"{run.run_id} takes its figures from {run.held_out}, which has since been removed or trained "
            "afresh. Make the final model again, with `scen train` or `scen refit`."
        )
    return held_out


def names_in(store: Store, folder: str) -> list[str]:
    return sorted(PurePosixPath(entry.key).stem for entry in store.location.list(folder))
