"""The stages that commands are made of. Each does only what the store lacks, so repeating one is harmless."""

import logging
import time
from collections import Counter
from collections.abc import Mapping, Sequence

from scen.config import RunConfig
from scen.datasets.dataset import Dataset
from scen.datasets.source import Source
from scen.datasets.staging import stage
from scen.errors import ScenError
from scen.pairs import HeldOutSplit, Split
from scen.pipeline.jobs import EvaluateJob, ExtractJob, Job, RefitJob, SearchJob, TrainJob
from scen.pipeline.parameters import Search, Splits, Training
from scen.pipeline.runner import Runner
from scen.runs.finals import final_id, reusable_final
from scen.runs.plan import Plan, make_plan
from scen.runs.publication import label_config, publish_members, publish_run
from scen.runs.references import published_run
from scen.runs.run import Run, finished_run, is_evaluated, mark_latest, reusable_run
from scen.search.plan import StudyPlan
from scen.search.space import Space

logger = logging.getLogger("scen.steps")


def scored_splits(dataset: Dataset, splits: Splits) -> tuple[HeldOutSplit, ...]:
    wanted: tuple[HeldOutSplit, ...] = ("val", "test") if splits == "all" else ("val",)
    if not (present := tuple(split for split in wanted if dataset.splits[split].images)):
        raise ScenError(f"'{dataset.version.name}' has no validation images. Score all of its splits.")
    return present


def stage_dataset(runner: Runner, source: Source, for_scoring: bool = False) -> Dataset:
    runner.store.check()
    dataset = stage(source, runner.store, for_scoring=for_scoring)
    counts = ", ".join(f"{counts.images:,} {split}" for split, counts in dataset.splits.items())
    logger.info(
        "Dataset %s, version %s: %s images", dataset.version.name, dataset.version.fingerprint, counts
    )
    for note in dataset.notes:
        logger.info("%s", note)
    return dataset


def plan_training(runner: Runner, dataset: Dataset, config: RunConfig, preset: str) -> Plan:
    return make_plan(dataset, config, preset, runner.store)


def extract_features(runner: Runner, dataset: Dataset, plan: Plan, scored: Splits) -> None:
    if plan.extractor:
        splits: tuple[Split, ...] = ("train", *scored_splits(dataset, scored))
        job = ExtractJob(dataset=dataset.version, splits=splits, extractor=plan.extractor)
        shares = _ranges(list(job.missing(runner.store)), runner.width())
        runner.run_jobs([job.model_copy(update={"share": share}) for share in shares])


def _ranges(names: list[str], most: int) -> list[tuple[str, str]]:
    """The first and the last name of each of up to `most` equal parts."""
    names, parts = sorted(names), min(most, len(names))
    return [(names[len(names) * n // parts], names[len(names) * (n + 1) // parts - 1]) for n in range(parts)]


def train_seeds(
    runner: Runner,
    dataset: Dataset,
    plans: Sequence[Plan],
    seeds: range,
    training: Training,
    workers: int | None = None,
) -> list[list[str]]:
    """Train and evaluate every seed of every plan, and return each plan's run ids."""
    splits = scored_splits(dataset, training.splits)
    force_id = runner.id if training.force else None
    jobs: list[Job] = []
    for run_id, (plan, seed) in {p.run_id(seed): (p, seed) for seed in seeds for p in plans}.items():
        if not (run := reusable_run(runner.store, run_id, force_id)):
            jobs.append(TrainJob(plan=plan, seed=seed, splits=splits, force_id=force_id))
            continue
        logger.info("Run %s is reused; it was trained on %s. --force trains afresh.", run_id, run.device)
        if not is_evaluated(runner.store, run, dataset.version, splits):
            jobs.append(
                EvaluateJob(run_id=run_id, dataset=dataset.version, splits=splits, method=plan.method)
            )
    runner.run_jobs(jobs, slots=max(workers or 1, runner.width()))
    _caution(runner, [plan.run_id(seeds[0]) for plan in plans])
    return [[plan.run_id(seed) for seed in seeds] for plan in plans]


def _caution(runner: Runner, run_ids: Sequence[str]) -> None:
    """Say why these runs' figures may mean little, and of which runs unless it holds for all."""
    runs = [run for run_id in run_ids if (run := finished_run(runner.store, run_id))]
    for caution, count in Counter(caution for run in runs for caution in run.cautions).items():
        which = ", ".join(f"{run.plan.method} run {run.run_id}" for run in runs if caution in run.cautions)
        logger.warning("Caution%s: %s", "" if count == len(runs) else f" for {which}", caution)


def evaluate_model(runner: Runner, run: Run, dataset: Dataset, splits: Splits, method: str | None) -> None:
    wanted = scored_splits(dataset, splits)
    if not is_evaluated(runner.store, run, dataset.version, wanted):
        runner.run_jobs(
            [EvaluateJob(run_id=run.run_id, dataset=dataset.version, splits=wanted, method=method)]
        )


def train_final_model(runner: Runner, run: Run, method: str | None, force: bool) -> str:
    force_id = runner.id if force else None
    if not reusable_final(runner.store, run, force_id):
        runner.run_jobs([RefitJob(run_id=run.run_id, method=method, force_id=force_id)])
    return final_id(run)


def run_study(runner: Runner, search: Search, space: Space, plans: Sequence[Plan], seed: int) -> Plan:
    """Spend the study's budget, and return the plan of its best trial."""
    from scen.search.outcome import finished_trials, publish_study
    from scen.search.study import release_trials, start_study

    deadline = time.time() + 60 * search.minutes if search.minutes else None
    plan = StudyPlan(
        name=search.study, space=space, plans=tuple(plans), seed=seed, trials=search.trials, deadline=deadline
    )
    study = start_study(runner.store, plan)
    workers = min(search.workers or runner.width(), plan.trials - finished_trials(study))
    jobs = [SearchJob(plan=plan, slot=slot) for slot in range(workers)]
    runner.run_jobs(jobs, slots=len(jobs), on_lost=lambda slot: release_trials(study, plan, slot))
    return plan.plan_for(publish_study(runner.store, study, plan))


def publish_runs(runner: Runner, run_ids: Sequence[str], label: str | None = None) -> list[Run]:
    runs = [publish_run(runner.store, run_id) for run_id in run_ids]
    if label:
        label_config(runner.store, runs[0].config_id, label)
    return runs


def make_latest(runner: Runner, name: str, run: Run) -> None:
    mark_latest(runner.store, name, run)


def publish_group(runner: Runner, name: str, kind: str, members: Mapping[str, Sequence[str]]) -> None:
    publish_members(runner.store, name, kind, members)


def look_up_run(runner: Runner, reference: str) -> Run:
    return published_run(runner.store, reference)
