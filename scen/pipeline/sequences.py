"""The sequences of steps that several commands share."""

from collections.abc import Mapping

from scen.config import RunConfig
from scen.datasets.dataset import Dataset
from scen.pipeline import promoting, steps
from scen.pipeline.parameters import Outcome, Training
from scen.pipeline.runner import Runner
from scen.pipeline.variants import SEEDS_TO_COMPARE, seeds_of
from scen.runs.plan import Plan
from scen.runs.run import Run


def plan_with_features(runner: Runner, dataset: Dataset, config: RunConfig, training: Training) -> Plan:
    plan = runner.step(steps.plan_training, dataset, config, training.preset)
    runner.step(steps.extract_features, dataset, plan, training.splits)
    return plan


def put_to_use(runner: Runner, dataset: Dataset, runs: list[Run], training: Training) -> Outcome:
    """Of several seeds, the best on validation is the one that goes on."""
    name, model = dataset.version.name, max(runs, key=lambda run: run.val_score)
    method, promotion = model.plan.method, None
    runner.step(promoting.compare_with_latest, name, model, method)
    if dataset.made_split and training.splits == "all":
        model = final_model(runner, model, method, training.force)
    runner.step(steps.make_latest, name, model)
    if training.promote:
        promotion = runner.step(promoting.promote, model.run_id, method=method, name=name, unattended=True)
    final = model.run_id if model.held_out else None
    return Outcome(runs=tuple(run.run_id for run in runs), final=final, promotion=promotion)


def final_model(runner: Runner, run: Run, method: str | None, force: bool) -> Run:
    final_id = runner.step(steps.train_final_model, run, method, force)
    return runner.step(steps.publish_runs, [final_id])[0]


def train_group(
    runner: Runner,
    dataset: Dataset,
    name: str,
    kind: str,
    plans: Mapping[str, Plan],
    labelled: Plan,
    training: Training,
) -> Outcome:
    seeds = seeds_of(training, SEEDS_TO_COMPARE)
    members = runner.step(steps.train_seeds, dataset, list(plans.values()), seeds, training)
    runner.step(steps.publish_group, name, kind, dict(zip(plans, members, strict=True)))
    for plan, run_ids in zip(plans.values(), members, strict=True):
        runner.step(steps.publish_runs, run_ids, training.label if plan == labelled else None)
    return Outcome(runs=tuple(run_id for run_ids in members for run_id in run_ids), name=name)
