"""The stages that flows are made of, each as a Prefect task."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar, cast

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run

from scen.config import RunConfig
from scen.datasets.dataset import Dataset
from scen.datasets.source import Source
from scen.datasets.staging import stage
from scen.errors import ScenError, StorageUnavailableError
from scen.pairs import HeldOutSplit, Split
from scen.runs.plan import Plan, make_plan
from scen.runs.publication import publish_members, publish_run
from scen.runs.run import (
    Evaluation,
    Run,
    evaluation_key,
    find_run,
    finished_run,
    is_evaluated,
    latest_run,
    mark_latest,
)
from scen.search.plan import StudyPlan
from scen.search.space import Space
from scen.store.store import open_store

from .fanout import devices, fan_out, width
from .jobs import EvaluateJob, ExtractJob, Job, SearchJob, TrainJob, run_job
from .parameters import Search, Splits, Training

logger = logging.getLogger("scen.steps")

P = ParamSpec("P")
R = TypeVar("R")


def step(function: Callable[P, R]) -> Callable[P, R]:
    """The store knows what is done, so Prefect caches nothing; and only storage is worth waiting for."""

    def storage_was_away(_task: Any, _run: Any, state: State[Any]) -> bool:
        return isinstance(state.data, StorageUnavailableError)

    retried = task(
        name=function.__name__.replace("_", "-"),
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=4,
        retry_delay_seconds=[2, 10, 30, 120],
        retry_condition_fn=storage_was_away,
    )
    return cast(Callable[P, R], retried(function))


def scored_splits(dataset: Dataset, splits: Splits) -> tuple[HeldOutSplit, ...]:
    wanted: tuple[HeldOutSplit, ...] = ("val", "test") if splits == "all" else ("val",)
    if not (present := tuple(split for split in wanted if dataset.splits[split].images)):
        raise ScenError(f"'{dataset.version.name}' has no validation images. Leave --splits out.")
    return present


@step
def stage_dataset(source: Source, store: str, for_scoring: bool = False) -> Dataset:
    dataset = stage(source, open_store(store), for_scoring=for_scoring)
    counts = ", ".join(f"{counts.images:,} {split}" for split, counts in dataset.splits.items())
    logger.info(
        "Dataset %s, version %s: %s images", dataset.version.name, dataset.version.fingerprint, counts
    )
    for note in dataset.notes:
        logger.info("%s", note)
    return dataset


@step
def extract_features(dataset: Dataset, config: RunConfig, training: Training, store: str) -> Plan:
    if dataset.imported and config.features.backbone != RunConfig().features.backbone:
        raise ScenError(f"'{dataset.version.name}' has features and no images, so --backbone cannot apply.")
    plan = make_plan(dataset, config, training.preset, open_store(store))
    if plan.extractor:
        splits: tuple[Split, ...] = ("train", *scored_splits(dataset, training.splits))
        job = ExtractJob(dataset=dataset.version, splits=splits, extractor=plan.extractor)
        shards = tuple(job.missing(open_store(store)))
        parts = min(width(), len(shards))
        fan_out([job.model_copy(update={"shards": shards[part::parts]}) for part in range(parts)], store)
    return plan


@step
def train_seeds(dataset: Dataset, plans: Sequence[Plan], training: Training, store: str) -> list[list[str]]:
    """Train and evaluate every seed of every plan, and return each plan's run ids."""
    opened, splits = open_store(store), scored_splits(dataset, training.splits)
    attempt = str(flow_run.id) if training.force else None
    seeds = range(training.seed, training.seed + training.seeds)
    jobs: list[Job] = []
    for run_id, (plan, seed) in {p.run_id(seed): (p, seed) for seed in seeds for p in plans}.items():
        if not (run := finished_run(opened, run_id, attempt)):
            jobs.append(TrainJob(plan=plan, seed=seed, splits=splits, attempt=attempt))
            continue
        logger.info("Run %s is reused; it was trained on %s. --force trains afresh.", run_id, run.device)
        if not is_evaluated(opened, run, dataset.version, splits):
            jobs.append(EvaluateJob(run_id=run_id, dataset=dataset.version, splits=splits))
    fan_out(jobs, store)
    return [[plan.run_id(seed) for seed in seeds] for plan in plans]


@step
def evaluate_model(run: Run, dataset: Dataset, splits: Splits, store: str) -> None:
    wanted = scored_splits(dataset, splits)
    if not is_evaluated(open_store(store), run, dataset.version, wanted):
        fan_out([EvaluateJob(run_id=run.run_id, dataset=dataset.version, splits=wanted)], store)


@step
def score_previous_model(dataset: Dataset, store: str) -> None:
    """A trend over versions means something only when two models meet the same validation images."""
    opened = open_store(store)
    previous = latest_run(opened, dataset.version.name)
    if previous and previous.plan.dataset.fingerprint != dataset.version.fingerprint:
        if not is_evaluated(opened, previous, dataset.version, ["val"]):
            job = EvaluateJob(run_id=previous.run_id, dataset=dataset.version, splits=("val",), optional=True)
            fan_out([job], store)
        publish_run(opened, previous.run_id)
        scored = opened.read(evaluation_key(previous, dataset.version, "val"), Evaluation)
        if scored and scored.closed.auc is not None:
            logger.info(
                "The previous model, %s, has AUC %.1f on this validation set",
                previous.run_id,
                scored.closed.auc,
            )


@step
def run_study(search: Search, space: Space, plans: Sequence[Plan], seed: int, store: str) -> Plan:
    """Spend the study's budget, and return the plan of its best trial."""
    from scen.search.outcome import finished_trials, publish_study
    from scen.search.study import release_trials, start_study

    deadline = time.time() + 60 * search.minutes if search.minutes else None
    plan = StudyPlan(
        name=search.study, space=space, plans=tuple(plans), seed=seed, trials=search.trials, deadline=deadline
    )
    study = start_study(open_store(store), plan)
    workers = min(search.workers or width(), plan.trials - finished_trials(study))
    jobs = [SearchJob(plan=plan, slot=slot) for slot in range(workers)]
    fan_out(jobs, store, slots=len(jobs), on_lost=lambda slot: release_trials(study, plan, slot))
    return plan.plan_for(publish_study(open_store(store), study, plan))


@step
def publish_runs(run_ids: Sequence[str], store: str, latest_of: str | None = None) -> None:
    opened = open_store(store)
    runs = [publish_run(opened, run_id) for run_id in run_ids]
    if latest_of:
        mark_latest(opened, latest_of, runs)


@step
def publish_group(name: str, kind: str, members: Mapping[str, Sequence[str]], store: str) -> None:
    publish_members(open_store(store), name, kind, members)


@step
def look_up_run(reference: str, store: str) -> Run:
    return find_run(open_store(store), reference)


@step
def do_job(job: Job, store: str) -> None:
    run_job(job, store, devices()[0])
