"""One flow for each command that makes something. prefect.yaml deploys them."""

from prefect import flow

from scen.datasets.dataset import open_dataset
from scen.datasets.source import Source
from scen.runs.plan import ablation_rows
from scen.runs.run import require_runs
from scen.search.plan import best_config_key, check_name
from scen.search.space import parse_space
from scen.settings import resolve
from scen.store.store import open_store

from . import steps
from .artifacts import announce, send_logs_to_prefect, staged
from .jobs import Job
from .parameters import Outcome, Search, Splits, Training
from .remote import stop_earlier_jobs

send_logs_to_prefect()

_DEFAULT = Training()


@flow(name="scen-stage", flow_run_name="stage {dataset.uri}", persist_result=False)
def stage(dataset: Source, store: str) -> Outcome:
    """Check a dataset and copy it into the store."""
    return announce(Outcome(staged=staged(steps.stage_dataset(dataset, store))), store)


@flow(name="scen-train", flow_run_name="train {dataset.uri}", persist_result=False)
def train(dataset: Source, store: str, training: Training = _DEFAULT) -> Outcome:
    """Stage a dataset, train on it, and publish the results."""
    stop_earlier_jobs()
    config = resolve(training.preset, training.settings)
    data = steps.stage_dataset(dataset, store)
    plan = steps.extract_features(data, config, training, store)
    (runs,) = steps.train_seeds(data, [plan], training, store)
    steps.score_previous_model(data, store)
    steps.publish_runs(runs, store, latest_of=data.version.name)
    return announce(Outcome(runs=tuple(runs)), store)


@flow(name="scen-ablate", flow_run_name="ablate {dataset.uri}", persist_result=False)
def ablate(dataset: Source, store: str, training: Training = _DEFAULT) -> Outcome:
    """Train the paper's four ablation rows on the same features and seeds."""
    stop_earlier_jobs()
    config = resolve(training.preset, training.settings)
    rows = ablation_rows(config)
    data = steps.stage_dataset(dataset, store)
    plan = steps.extract_features(data, config, training, store)
    members = steps.train_seeds(data, [plan.with_config(row) for row in rows.values()], training, store)
    runs = [run for row in members for run in row]
    name = f"{data.version.name}-ablation-{plan.config_id[:6]}"
    steps.publish_group(name, "ablation", dict(zip(rows, members, strict=True)), store)
    steps.publish_runs(runs, store)
    return announce(Outcome(runs=tuple(runs), name=name), store)


@flow(name="scen-search", flow_run_name="search {search.study}", persist_result=False)
def search(dataset: Source, store: str, search: Search, training: Training = _DEFAULT) -> Outcome:
    """Search on validation, then train the best and the starting config on fresh seeds."""
    stop_earlier_jobs()
    check_name(search.study)
    space = parse_space(search.space, resolve(training.preset, training.settings))
    data = steps.stage_dataset(dataset, store)
    plans = [steps.extract_features(data, config, training, store) for config in space.feature_variants()]
    best = steps.run_study(search, space, plans, training.seed, store)
    fresh = training.model_copy(update={"seed": training.seed + 1})  # The best trial was lucky with its seed.
    runs, start = steps.train_seeds(data, [best, plans[0]], fresh, store)
    steps.publish_group(search.study, "study", {"start": start, "best": runs}, store)
    steps.publish_runs(start, store)
    steps.publish_runs(runs, store, latest_of=data.version.name)
    best_config = f"{open_store(store).uri}/{best_config_key(search.study)}"
    return announce(Outcome(runs=tuple(runs), name=search.study, best_config=best_config), store)


@flow(name="scen-evaluate", flow_run_name="evaluate {run}", persist_result=False)
def evaluate(run: str, store: str, dataset: Source | None = None, splits: Splits = "all") -> Outcome:
    """Score a run on its own dataset, or on another."""
    stop_earlier_jobs()
    found = steps.look_up_run(run, store)
    data = (
        steps.stage_dataset(dataset, store, for_scoring=True)
        if dataset
        else open_dataset(open_store(store), found.plan.dataset)
    )
    steps.evaluate_model(found, data, splits, store)
    steps.publish_runs([found.run_id], store)
    return announce(Outcome(runs=(found.run_id,), staged=staged(data) if dataset else None), store)


@flow(name="scen-publish", flow_run_name="publish {store}", persist_result=False)
def publish(store: str) -> Outcome:
    """Write whatever the tables lack of the store's finished runs."""
    steps.publish_runs(require_runs(open_store(store)), store)
    return announce(Outcome(), store)


@flow(name="scen-job", persist_result=False)
def job(job: Job, store: str) -> None:
    """One share of another flow's work, on a GPU worker."""
    steps.do_job(job, store)
