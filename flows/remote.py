"""Flow runs that workers execute."""

import logging
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any, cast

from prefect import get_client
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter, LogFilter, WorkerFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Cancelling
from pydantic_core import to_jsonable_python

from scen.errors import ScenError
from scen.pipeline.parameters import Outcome

logger = logging.getLogger("scen.jobs")

OUTCOME_KEY = "scen-outcome"
MAX_ATTEMPTS = 3

_REACTION_SECONDS = 60  # How long the server may take to resubmit a run, or a worker to stop one.


class RemoteRun:
    def __init__(self, run: FlowRun) -> None:
        self.id, self.name = run.id, run.name
        self._run = run
        self._lines_read = 0
        self._client = get_client(sync_client=True)

    def state(self) -> State[Any]:
        try:
            self._run = self._client.read_flow_run(self.id)
        except ObjectNotFound:
            raise ScenError(f"Flow run {self.id} was deleted.") from None
        return cast(State[Any], self._run.state)

    def cancel(self) -> None:
        # The server refuses this once the run has ended.
        self._client.set_flow_run_state(self.id, Cancelling())

    def missing_worker(self) -> str | None:
        """A notice, if the run's pool has nobody to take it."""
        pool = str(self._run.work_pool_name)
        online = WorkerFilter.model_validate({"status": {"any_": ["ONLINE"]}})
        if self._client.read_workers_for_work_pool(pool, online):
            return None
        return f"No worker of the pool '{pool}' is online. The run waits for one."

    def follow(self) -> Iterator[str]:
        """News of a coordinator, until it completes. Any other end raises."""
        if notice := self.missing_worker():
            yield notice
        shown, changed = None, time.monotonic()
        while not (state := self.state()).is_completed():
            yield from self._new_lines()
            if state.name != shown:
                yield (shown := str(state.name))
                changed = time.monotonic()
            resubmitted = state.is_crashed() and 0 < self._run.run_count < MAX_ATTEMPTS
            if state.is_final() and not (resubmitted and time.monotonic() - changed < _REACTION_SECONDS):
                remedy = " The same command goes on from what has been saved." if state.is_crashed() else ""
                raise ScenError(f"The flow run {ending(state)}{remedy}")
            time.sleep(1)
        yield from self._new_lines()

    def _new_lines(self) -> list[str]:
        """What SCEN has logged since the last call, such as the images that staging left out."""
        wanted = LogFilter.model_validate({"flow_run_id": {"any_": [self.id]}})
        logs = self._client.read_logs(wanted, offset=self._lines_read)
        self._lines_read += len(logs)
        return [log.message for log in logs if log.name.startswith("scen.")]

    def outcome(self) -> Outcome:
        wanted = ArtifactFilter.model_validate(
            {"flow_run_id": {"any_": [self.id]}, "key": {"any_": [OUTCOME_KEY]}}
        )
        (artifact, *_) = self._client.read_artifacts(artifact_filter=wanted)
        return Outcome.model_validate_json(re.sub(r"^```json\n|\n```$", "", str(artifact.data)))


def ending(state: State[Any]) -> str:
    cause = re.sub(r"^Flow run encountered an exception: (ScenError: )?", "", state.message or "")
    return f"ended as {state.name}. {cause}".strip()


def submit(deployment: str, parameters: Mapping[str, object], name: str | None = None) -> RemoteRun:
    try:
        run = run_deployment(
            deployment, parameters=to_jsonable_python(parameters), flow_run_name=name, timeout=0
        )
    except ObjectNotFound:
        raise ScenError(
            f"The server has no deployment {deployment}. In the project's folder: python -m infra.setup"
        ) from None
    return RemoteRun(cast(FlowRun, run))


def stop_earlier_jobs() -> None:
    """A killed coordinator's jobs go on unwatched, and would keep GPUs and trials from its successor."""
    if flow_run.run_count < 2:
        return
    unfinished = FlowRunFilter.model_validate(
        {
            "parent_flow_run_id": {"any_": [flow_run.id]},
            "state": {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING", "CANCELLING"]}},
        }
    )
    jobs = [RemoteRun(run) for run in get_client(sync_client=True).read_flow_runs(flow_run_filter=unfinished)]
    for job in jobs:
        logger.info("Stopping the job to %s, which an earlier attempt left.", job.name)
        job.cancel()
    deadline = time.monotonic() + _REACTION_SECONDS
    while time.monotonic() < deadline and not all(job.state().is_final() for job in jobs):
        time.sleep(1)
