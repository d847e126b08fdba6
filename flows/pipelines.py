"""One flow for each command that makes something. prefect.yaml deploys them."""

from prefect import flow

from scen.datasets.source import Source
from scen.pipeline import commands
from scen.pipeline.jobs import Job, run_job
from scen.pipeline.parameters import Outcome, Search, Splits, Training
from scen.pipeline.runner import Runner

from .artifacts import announce, send_logs_to_prefect
from .fanout import devices
from .remote import stop_earlier_jobs
from .runner import FlowRunner

send_logs_to_prefect()

_DEFAULT = Training()


@flow(name="scen-stage", flow_run_name="stage {dataset.uri}", persist_result=False)
def stage(dataset: Source, store: str) -> Outcome:
    """Check a dataset and copy it into the store."""
    return announce(commands.stage(FlowRunner(store), dataset), store)


@flow(name="scen-train", flow_run_name="train {dataset.uri}", persist_result=False)
def train(dataset: Source, store: str, training: Training = _DEFAULT) -> Outcome:
    """Stage a dataset, train on it, and publish the results."""
    stop_earlier_jobs()
    return announce(commands.train(FlowRunner(store), dataset, training), store)


@flow(name="scen-compare", flow_run_name="compare {dataset.uri}", persist_result=False)
def compare(
    dataset: Source, store: str, methods: tuple[str, ...] = (), training: Training = _DEFAULT
) -> Outcome:
    """Train several methods on the same features, splits and seeds. By default, all the built-in ones."""
    stop_earlier_jobs()
    return announce(commands.compare(FlowRunner(store), dataset, training, methods), store)


@flow(name="scen-ablate", flow_run_name="ablate {dataset.uri}", persist_result=False)
def ablate(dataset: Source, store: str, training: Training = _DEFAULT) -> Outcome:
    """Train the paper's four ablation rows on the same features and seeds."""
    stop_earlier_jobs()
    return announce(commands.ablate(FlowRunner(store), dataset, training), store)


@flow(name="scen-search", flow_run_name="search {search.study}", persist_result=False)
def search(dataset: Source, store: str, search: Search, training: Training = _DEFAULT) -> Outcome:
    """Search on validation, then train the best and the starting config on fresh seeds."""
    stop_earlier_jobs()
    return announce(commands.search(FlowRunner(store), dataset, search, training), store)


@flow(name="scen-evaluate", flow_run_name="evaluate {run}", persist_result=False)
def evaluate(
    run: str, store: str, dataset: Source | None = None, splits: Splits = "all", method: str | None = None
) -> Outcome:
    """Score a run on its own dataset, or on another."""
    stop_earlier_jobs()
    return announce(commands.evaluate(FlowRunner(store), run, dataset, splits, method), store)


@flow(name="scen-publish", flow_run_name="publish {store}", persist_result=False)
def publish(store: str) -> Outcome:
    """Write whatever the tables lack of the store's finished runs."""
    return announce(commands.publish(FlowRunner(store)), store)


@flow(name="scen-job", persist_result=False)
def job(job: Job, store: str) -> None:
    """One share of another flow's work, on a GPU worker."""

    def do_job(runner: Runner) -> None:
        run_job(job, runner.store, devices()[0])

    FlowRunner(store).step(do_job)
