"""Each command that makes something, as a list of steps."""

from collections.abc import Sequence

from scen.datasets.dataset import Dataset, open_dataset
from scen.datasets.source import Source
from scen.pipeline import steps
from scen.pipeline.parameters import Outcome, Search, Splits, Staged, Training
from scen.pipeline.runner import Runner
from scen.runs.plan import ablation_rows
from scen.runs.run import require_runs
from scen.search.plan import best_config_key, check_name
from scen.search.space import parse_space
from scen.settings import resolve

SEEDS_TO_COMPARE = 3


def stage(runner: Runner, source: Source) -> Outcome:
    return Outcome(staged=_staged(runner.step(steps.stage_dataset, source)))


def train(runner: Runner, source: Source, training: Training) -> Outcome:
    config = resolve(training.preset, training.settings)
    dataset = runner.step(steps.stage_dataset, source)
    plan = runner.step(steps.extract_features, dataset, config, training)
    (runs,) = runner.step(steps.train_seeds, dataset, [plan], _seeds(training, 1), training)
    runner.step(steps.score_previous_model, dataset)
    runner.step(steps.publish_runs, runs, latest_of=dataset.version.name)
    return Outcome(runs=tuple(runs))


def compare(runner: Runner, source: Source, training: Training, methods: Sequence[str] = ()) -> Outcome:
    return train(runner, source, training)


def ablate(runner: Runner, source: Source, training: Training) -> Outcome:
    config = resolve(training.preset, training.settings)
    rows = ablation_rows(config)
    dataset = runner.step(steps.stage_dataset, source)
    plan = runner.step(steps.extract_features, dataset, config, training)
    plans = [plan.with_config(row) for row in rows.values()]
    members = runner.step(steps.train_seeds, dataset, plans, _seeds(training, SEEDS_TO_COMPARE), training)
    runs = [run for row in members for run in row]
    name = f"{dataset.version.name}-ablation-{plan.config_id[:6]}"
    runner.step(steps.publish_group, name, "ablation", dict(zip(rows, members, strict=True)))
    runner.step(steps.publish_runs, runs)
    return Outcome(runs=tuple(runs), name=name)


def search(runner: Runner, source: Source, search: Search, training: Training) -> Outcome:
    check_name(search.study)
    space = parse_space(search.space, resolve(training.preset, training.settings))
    dataset = runner.step(steps.stage_dataset, source)
    plans = [
        runner.step(steps.extract_features, dataset, each, training) for each in space.feature_variants()
    ]
    best = runner.step(steps.run_study, search, space, plans, training.seed)
    fresh = _seeds(training, SEEDS_TO_COMPARE, skip=1)  # The best trial was lucky with its seed.
    runs, start = runner.step(steps.train_seeds, dataset, [best, plans[0]], fresh, training)
    runner.step(steps.publish_group, search.study, "study", {"start": start, "best": runs})
    runner.step(steps.publish_runs, start)
    runner.step(steps.publish_runs, runs, latest_of=dataset.version.name)
    best_config = f"{runner.store.uri}/{best_config_key(search.study)}"
    return Outcome(runs=tuple(runs), name=search.study, best_config=best_config)


def evaluate(
    runner: Runner, reference: str, source: Source | None, splits: Splits, method: str | None = None
) -> Outcome:
    run = runner.step(steps.look_up_run, reference)
    if source:
        dataset = runner.step(steps.stage_dataset, source, for_scoring=True)
    else:
        dataset = open_dataset(runner.store, run.plan.dataset)
    runner.step(steps.evaluate_model, run, dataset, splits)
    runner.step(steps.publish_runs, [run.run_id])
    return Outcome(runs=(run.run_id,), staged=_staged(dataset) if source else None)


def publish(runner: Runner) -> Outcome:
    runner.step(steps.publish_runs, require_runs(runner.store))
    return Outcome()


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
