"""Each command that makes something, as a list of steps."""

import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import ParamSpec

from scen.config import RunConfig
from scen.datasets.dataset import Dataset, open_dataset
from scen.datasets.source import Source
from scen.errors import DamagedFileError, ScenError
from scen.pipeline import promoting, steps
from scen.pipeline.announcing import announced
from scen.pipeline.parameters import Outcome, Search, Splits, Staged, Training
from scen.pipeline.runner import Runner
from scen.pipeline.variants import ablation_rows, compared_configs
from scen.records import digest
from scen.runs.cases import refuse_own_dataset
from scen.runs.plan import Plan, can_run, own_code, plan_on
from scen.runs.references import require_runs
from scen.runs.run import Run, held_out_run, latest_run
from scen.search.plan import best_config_key, check_name
from scen.search.space import parse_space
from scen.settings import resolve

logger = logging.getLogger("scen.steps")

P = ParamSpec("P")

SEEDS_TO_COMPARE = 3


def _rebuilding(command: Callable[P, Outcome]) -> Callable[P, Outcome]:
    """A file that turns out damaged stops counting as done, so the same steps again make it anew."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> Outcome:
        met = set()
        while True:
            try:
                return command(*args, **kwargs)
            except DamagedFileError as error:
                if str(error) in met:
                    raise
                met.add(str(error))
                logger.warning("%s Trying that now.", error)

    return run


@announced
@_rebuilding
def stage(runner: Runner, source: Source) -> Outcome:
    return Outcome(staged=_staged(runner.step(steps.stage_dataset, source)))


@announced
@_rebuilding
def train(runner: Runner, source: Source, training: Training) -> Outcome:
    config = _config(training)
    dataset = runner.step(steps.stage_dataset, source)
    plan = _with_features(runner, dataset, config, training)
    (run_ids,) = runner.step(steps.train_seeds, dataset, [plan], _seeds(training, 1), training)
    runs = runner.step(steps.publish_runs, run_ids, training.label)
    return _put_to_use(runner, dataset, runs, training)


@announced
@_rebuilding
def refit(runner: Runner, reference: str, method: str | None = None) -> Outcome:
    run = held_out_run(runner.store, runner.step(steps.look_up_run, reference))
    final = _final_model(runner, run, method, force=False)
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
@_rebuilding
def compare(runner: Runner, source: Source, training: Training, methods: Sequence[str] = ()) -> Outcome:
    """Without `methods`, every built-in one that can run on these features."""
    _refuse_promotion(training)
    configs = [_as_submitted(config, training) for config in compared_configs(training, methods)]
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
    return _train_group(runner, dataset, name, "comparison", plans, first, training)


@announced
@_rebuilding
def ablate(runner: Runner, source: Source, training: Training) -> Outcome:
    _refuse_promotion(training)
    config = _config(training)
    rows = ablation_rows(config)
    dataset = runner.step(steps.stage_dataset, source)
    whole = _with_features(runner, dataset, config, training)
    plans = {row: whole.with_config(each) for row, each in rows.items()}
    name = f"{dataset.version.name}-ablation-{whole.config_id[:6]}"
    return _train_group(runner, dataset, name, "ablation", plans, whole, training)


@announced
@_rebuilding
def search(runner: Runner, source: Source, search: Search, training: Training) -> Outcome:
    check_name(search.study)
    space = parse_space(search.space, _config(training))
    dataset = runner.step(steps.stage_dataset, source)
    plans = [_with_features(runner, dataset, each, training) for each in space.feature_variants()]
    best = runner.step(steps.run_study, search, space, plans, training.seed)
    fresh = _seeds(training, SEEDS_TO_COMPARE, skip=1)  # The best trial was lucky with its seed.
    run_ids, start = runner.step(steps.train_seeds, dataset, [best, plans[0]], fresh, training)
    runner.step(steps.publish_group, search.study, "study", {"start": start, "best": run_ids})
    runner.step(steps.publish_runs, start)
    runs = runner.step(steps.publish_runs, run_ids, training.label)
    best_config = f"{runner.store.uri}/{best_config_key(search.study)}"
    outcome = _put_to_use(runner, dataset, runs, training)
    return outcome.model_copy(update={"name": search.study, "best_config": best_config})


@announced
@_rebuilding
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
    return Outcome(runs=(run.run_id,), staged=_staged(dataset) if source else None)


@announced
def publish(runner: Runner) -> Outcome:
    runner.step(steps.publish_runs, require_runs(runner.store))
    return Outcome()


def _with_features(runner: Runner, dataset: Dataset, config: RunConfig, training: Training) -> Plan:
    plan = runner.step(steps.plan_training, dataset, config, training.preset)
    runner.step(steps.extract_features, dataset, plan, training.splits)
    return plan


def _put_to_use(runner: Runner, dataset: Dataset, runs: list[Run], training: Training) -> Outcome:
    """Of several seeds, the best on validation is the one that goes on."""
    name, model = dataset.version.name, max(runs, key=lambda run: run.val_score)
    method, promotion = model.plan.method, None
    runner.step(promoting.compare_with_latest, name, model, method)
    if dataset.made_split and training.splits == "all":
        model = _final_model(runner, model, method, training.force)
    runner.step(steps.make_latest, name, model)
    if training.promote:
        promotion = runner.step(promoting.promote, model.run_id, method=method, name=name, unattended=True)
    final = model.run_id if model.held_out else None
    return Outcome(runs=tuple(run.run_id for run in runs), final=final, promotion=promotion)


def _final_model(runner: Runner, run: Run, method: str | None, force: bool) -> Run:
    final_id = runner.step(steps.train_final_model, run, method, force)
    return runner.step(steps.publish_runs, [final_id])[0]


def _train_group(
    runner: Runner,
    dataset: Dataset,
    name: str,
    kind: str,
    plans: Mapping[str, Plan],
    labelled: Plan,
    training: Training,
) -> Outcome:
    seeds = _seeds(training, SEEDS_TO_COMPARE)
    members = runner.step(steps.train_seeds, dataset, list(plans.values()), seeds, training)
    runner.step(steps.publish_group, name, kind, dict(zip(plans, members, strict=True)))
    for plan, run_ids in zip(plans.values(), members, strict=True):
        runner.step(steps.publish_runs, run_ids, training.label if plan == labelled else None)
    return Outcome(runs=tuple(run_id for run_ids in members for run_id in run_ids), name=name)


def _refuse_promotion(training: Training) -> None:
    if training.promote:
        raise ScenError(
            "This trains several recipes, so it cannot promote one. Use `scen promote RUN` after it."
        )


def _config(training: Training) -> RunConfig:
    return _as_submitted(resolve(training.preset, training.settings, training.method), training)


def _as_submitted(config: RunConfig, training: Training) -> RunConfig:
    """Workers import their own copy of a method, which may be older than the submitter's."""
    for method, code in own_code(config).items():
        if training.own_code.get(method, code) != code:
            raise ScenError(
                f"The workers' copy of {method} differs from yours. Install yours on every worker."
            )
    return config


def _seeds(training: Training, usual_count: int, skip: int = 0) -> range:
    first = training.seed + skip
    return range(first, first + (training.seeds or usual_count))


def _staged(dataset: Dataset) -> Staged:
    return Staged(
        **dataset.version.model_dump(),
        states=len(dataset.vocabulary.states),
        objects=len(dataset.vocabulary.objects),
        splits=dataset.splits,
        notes=dataset.notes,
    )
