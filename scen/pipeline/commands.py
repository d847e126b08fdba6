"""Each command that makes something, as a list of steps."""

import logging
from collections.abc import Sequence

from scen.datasets.dataset import open_dataset
from scen.datasets.source import Source
from scen.errors import ScenError
from scen.pipeline import promoting, steps
from scen.pipeline.announcing import announced
from scen.pipeline.parameters import Outcome, Search, Splits, Staged, Training
from scen.pipeline.rebuilding import rebuilding
from scen.pipeline.runner import Runner
from scen.pipeline.sequences import final_model, plan_with_features, put_to_use, train_group
from scen.pipeline.variants import (
    SEEDS_TO_COMPARE,
    ablation_rows,
    compared_configs,
    config_of,
    refuse_promotion,
    seeds_of,
)
from scen.records import digest
from scen.runs.cases import refuse_own_dataset
from scen.runs.plan import can_run, plan_on
from scen.runs.references import require_runs
from scen.runs.run import held_out_run, latest_run
from scen.search.plan import best_config_key, check_name
from scen.search.space import parse_space

logger = logging.getLogger("scen.steps")


@announced
@rebuilding
def stage(runner: Runner, source: Source) -> Outcome:
    return Outcome(staged=Staged.of(runner.step(steps.stage_dataset, source)))


@announced
@rebuilding
def train(runner: Runner, source: Source, training: Training) -> Outcome:
    config = config_of(training)
    dataset = runner.step(steps.stage_dataset, source)
    plan = plan_with_features(runner, dataset, config, training)
    (run_ids,) = runner.step(steps.train_seeds, dataset, [plan], seeds_of(training, 1), training)
    runs = runner.step(steps.publish_runs, run_ids, training.label)
    return put_to_use(runner, dataset, runs, training)


@announced
@rebuilding
def refit(runner: Runner, reference: str, method: str | None = None) -> Outcome:
    run = held_out_run(runner.store, runner.step(steps.look_up_run, reference))
    final = final_model(runner, run, method, force=False)
    name = reference.partition(":")[2] or run.plan.dataset.name
    latest = latest_run(runner.store, name)
    if latest and latest.plan.dataset.fingerprint != run.plan.dataset.fingerprint:
        logger.warning("latest:%s stays %s, which has another version of the dataset.", name, latest.run_id)
    else:
        runner.step(steps.make_latest, name, final)
    return Outcome(runs=(final.run_id,), final=final.run_id)


@announced
def promote(
    runner: Runner, reference: str, force: bool = False, method: str | None = None, why: str | None = None
) -> Outcome:
    promotion = runner.step(promoting.promote, reference, force, method, why=why)
    if not promotion.promoted:
        raise ScenError(promotion.sentence)
    return Outcome(promotion=promotion)


@announced
@rebuilding
def compare(runner: Runner, source: Source, training: Training, methods: Sequence[str] = ()) -> Outcome:
    """Without `methods`, every built-in one that can run on these features."""
    refuse_promotion(training)
    configs = compared_configs(training, methods)
    dataset = runner.step(steps.stage_dataset, source)
    first = runner.step(steps.plan_training, dataset, configs[0], training.preset)
    plans = {}
    for config in configs:
        if methods or can_run(config, first.extractor):
            plans[config.method] = plan_on(dataset.version, first.extractor, config, training.preset)
        else:
            logger.info(
                "%s is left out, as it needs a backbone that embeds text, such as siglip.", config.method
            )
    runner.step(steps.extract_features, dataset, first, training.splits)
    name = f"{dataset.version.name}-comparison-{digest([plan.config_id for plan in plans.values()])[:6]}"
    return train_group(runner, dataset, name, "comparison", plans, first, training)


@announced
@rebuilding
def ablate(runner: Runner, source: Source, training: Training) -> Outcome:
    refuse_promotion(training)
    config = config_of(training)
    rows = ablation_rows(config)
    dataset = runner.step(steps.stage_dataset, source)
    whole = plan_with_features(runner, dataset, config, training)
    plans = {row: whole.with_config(each) for row, each in rows.items()}
    name = f"{dataset.version.name}-ablation-{whole.config_id[:6]}"
    return train_group(runner, dataset, name, "ablation", plans, whole, training)


@announced
@rebuilding
def search(runner: Runner, source: Source, search: Search, training: Training) -> Outcome:
    check_name(search.study)
    space = parse_space(search.space, config_of(training))
    dataset = runner.step(steps.stage_dataset, source)
    plans = [plan_with_features(runner, dataset, each, training) for each in space.feature_variants()]
    best = runner.step(steps.run_study, search, space, plans, training.seed)
    fresh = seeds_of(training, SEEDS_TO_COMPARE, skip=1)  # The best trial was lucky with its seed.
    run_ids, start = runner.step(
        steps.train_seeds, dataset, [best, plans[0]], fresh, training, search.workers
    )
    runner.step(steps.publish_group, search.study, "study", {"start": start, "best": run_ids})
    runner.step(steps.publish_runs, start)
    runs = runner.step(steps.publish_runs, run_ids, training.label)
    best_config = f"{runner.store.uri}/{best_config_key(search.study)}"
    outcome = put_to_use(runner, dataset, runs, training)
    return outcome.model_copy(update={"name": search.study, "best_config": best_config})


@announced
@rebuilding
def evaluate(
    runner: Runner, reference: str, source: Source | None, splits: Splits, method: str | None = None
) -> Outcome:
    run = runner.step(steps.look_up_run, reference)
    if source:
        dataset = runner.step(steps.stage_dataset, source, for_scoring=True)
    else:
        refuse_own_dataset(run)
        dataset = open_dataset(runner.store, run.plan.dataset)
    runner.step(steps.evaluate_model, run, dataset, splits, method)
    runner.step(steps.publish_runs, [run.run_id])
    return Outcome(runs=(run.run_id,), staged=Staged.of(dataset) if source else None)


@announced
def publish(runner: Runner) -> Outcome:
    runner.step(steps.publish_runs, require_runs(runner.store))
    return Outcome()
