"""The pipeline's steps as Prefect tasks, and its jobs on workers."""

from collections.abc import Callable, Sequence
from typing import Any, Concatenate

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run

from scen.errors import StorageUnavailableError
from scen.pipeline.jobs import Job
from scen.pipeline.runner import Runner
from scen.store.store import open_store

from . import fanout
from .forms import errors_reworded

RETRY_SECONDS = [2.0, 10.0, 30.0, 120.0]


class FlowRunner(Runner):
    def __init__(self, store: str) -> None:
        super().__init__(_as_task("open-store", lambda: open_store(store)))
        self.id = str(flow_run.id)

    def step[**P, R](
        self, function: Callable[Concatenate[Runner, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        return _as_task(function.__name__.replace("_", "-"), lambda: function(self, *args, **kwargs))

    def width(self) -> int:
        return fanout.width()

    def run_jobs(
        self, jobs: Sequence[Job], *, slots: int | None = None, on_lost: Callable[[int], None] | None = None
    ) -> None:
        fanout.fan_out(jobs, self.store.uri, slots=slots, on_lost=on_lost or (lambda place: None))


def _as_task[R](name: str, work: Callable[[], R]) -> R:
    """The store knows what is done, so Prefect caches nothing; and only storage is worth waiting for."""

    @task(
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_SECONDS),
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=_storage_was_away,
    )
    def run() -> R:
        with errors_reworded():
            return work()

    result: R = run()
    return result


def _storage_was_away(_task: Any, _run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, StorageUnavailableError)
