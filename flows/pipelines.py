"""One flow for each command that makes something. prefect.yaml deploys them."""

from collections.abc import Callable
from typing import Annotated

from prefect import flow
from pydantic import Field

from scen.datasets.source import Source
from scen.devices import chosen_devices
from scen.pipeline import commands
from scen.pipeline.jobs import Job, run_job
from scen.pipeline.parameters import Outcome, Search, Splits, Tagging, Training
from scen.pipeline.runner import Runner
from scen.pipeline.tagging import tag as tag_command

from . import forms
from .artifacts import failure_recorded, show_outcome
from .context import deployed_run, run_name
from .heartbeat import heartbeat
from .logs import hide_tracebacks_of_bad_input, logs_sent
from .remote import stop_earlier_jobs
from .runner import FlowRunner

hide_tracebacks_of_bad_input()

StoreUri = Annotated[
    str,
    Field(description="Where data, models and results are kept: an s3:// URI, or a shared absolute path."),
]
RunName = Annotated[
    str, Field(description="A run's id or a unique start of it, production:NAME, latest:NAME or latest.")
]
Methods = Annotated[
    tuple[str, ...],
    Field(description="Built-in names, or package.module:Class. By default, all the built-in ones."),
]
Images = Annotated[
    tuple[str, ...],
    Field(description="s3:// prefixes, or shared absolute paths, of images, folders or tables of paths."),
]
OtherDataset = Annotated[Source | None, Field(description="By default, the run's own.")]
ScoredSplits = Annotated[Splits, Field(description="'val' leaves the test split unscored.")]
OwnMethod = Annotated[
    str | None, Field(description="For a run of your own method, its package.module:Class. Else nothing.")
]
Forced = Annotated[bool, Field(description="Promote it even if the gate refuses.")]
Why = Annotated[str | None, Field(description="Your reason, for the history.")]

_DEFAULT = Training()
_DEFAULT_TAGGING = Tagging()


@flow(name="scen-stage", flow_run_name=run_name, persist_result=False, retries=0)
def stage(dataset: Source, store: StoreUri) -> Outcome:
    """Check a dataset and copy it into the store."""
    return _coordinate(commands.stage, store, dataset)


@flow(name="scen-train", flow_run_name=run_name, persist_result=False, retries=0)
def train(dataset: Source, store: StoreUri, training: Training = _DEFAULT) -> Outcome:
    """Stage a dataset, train on it, and publish the results."""
    return _coordinate(commands.train, store, dataset, training)


@flow(name="scen-compare", flow_run_name=run_name, persist_result=False, retries=0)
def compare(
    dataset: Source, store: StoreUri, methods: Methods = (), training: Training = _DEFAULT
) -> Outcome:
    """Train several methods on the same features, splits and seeds."""
    return _coordinate(commands.compare, store, dataset, training, methods)


@flow(name="scen-ablate", flow_run_name=run_name, persist_result=False, retries=0)
def ablate(dataset: Source, store: StoreUri, training: Training = _DEFAULT) -> Outcome:
    """Train the paper's four ablation rows on the same features and seeds."""
    return _coordinate(commands.ablate, store, dataset, training)


@flow(name="scen-search", flow_run_name=run_name, persist_result=False, retries=0)
def search(dataset: Source, store: StoreUri, search: Search, training: Training = _DEFAULT) -> Outcome:
    """Search on validation, then train the best and the starting config on fresh seeds."""
    return _coordinate(commands.search, store, dataset, search, training)


@flow(name="scen-evaluate", flow_run_name=run_name, persist_result=False, retries=0)
def evaluate(
    run: RunName,
    store: StoreUri,
    dataset: OtherDataset = None,
    splits: ScoredSplits = "all",
    method: OwnMethod = None,
) -> Outcome:
    """Score a run on its own dataset, or on another."""
    return _coordinate(commands.evaluate, store, run, dataset, splits, method)


@flow(name="scen-refit", flow_run_name=run_name, persist_result=False, retries=0)
def refit(run: RunName, store: StoreUri, method: OwnMethod = None) -> Outcome:
    """Train a run's recipe once more, on every labelled image."""
    return _coordinate(commands.refit, store, run, method)


@flow(name="scen-promote", flow_run_name=run_name, persist_result=False, retries=0)
def promote(
    run: RunName, store: StoreUri, force: Forced = False, method: OwnMethod = None, why: Why = None
) -> Outcome:
    """Make a run production:NAME, unless it is clearly worse than the model there."""
    return _coordinate(commands.promote, store, run, force, method, why)


@flow(name="scen-tag", flow_run_name=run_name, persist_result=False, retries=0)
def tag(
    run: RunName,
    images: Images,
    store: StoreUri,
    tagging: Tagging = _DEFAULT_TAGGING,
    method: OwnMethod = None,
) -> Outcome:
    """Predict for the images that a run has not tagged yet, into the table `tags`."""
    return _coordinate(_tag, store, run, images, tagging, method)


def _tag(runner: Runner, run: str, images: tuple[str, ...], tagging: Tagging, method: str | None) -> Outcome:
    if deployed_run():
        images = tuple(forms.shared_path(uri, "`images`") for uri in images if uri)
    return tag_command(runner, run, images, tagging, method or None)


@flow(name="scen-publish", flow_run_name=run_name, persist_result=False, retries=0)
def publish(store: StoreUri) -> Outcome:
    """Write whatever the tables lack of the store's finished runs."""
    return _coordinate(commands.publish, store)


@flow(name="scen-job", persist_result=False, retries=0)
def job(job: Job, store: StoreUri) -> None:
    """One share of another flow's work, on a GPU worker. The other deployments start these."""

    def do_job(runner: Runner) -> None:
        run_job(job, runner.store, chosen_devices()[0])

    with heartbeat(), logs_sent(to_parent=True), failure_recorded():
        FlowRunner(forms.shared_path(store, "`store`")).step(do_job)


def _coordinate(command: Callable[..., Outcome], store: str, *parameters: object) -> Outcome:
    with heartbeat(), logs_sent(), failure_recorded(), forms.errors_reworded():
        if run := deployed_run():
            store = forms.shared_path(store.strip(), "`store`")
            parameters = tuple(map(forms.checked, parameters))
            stop_earlier_jobs(run)
        runner = FlowRunner(store)
        outcome = command(runner, *parameters)
        runner.step(show_outcome, outcome)
        return outcome
