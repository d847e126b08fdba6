"""Flow runs that workers execute."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast
from uuid import UUID, uuid4

import httpx
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter, WorkerFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.client.schemas.sorting import ArtifactSort, FlowRunSort
from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelling
from pydantic_core import to_jsonable_python

from scen.errors import ScenError
from scen.pipeline.parameters import Outcome
from scen.records import Record

from .artifacts import FAILURE_KEY, OUTCOME_KEY, Failure

logger = logging.getLogger("scen.jobs")


MAX_ATTEMPTS = 3  # Of a job or a coordinator. An attempt is one process's try at it.
RESUBMITTED = "Resubmitted"  # The state in which a crashed coordinator waits for its next attempt.
REACTION_SECONDS = 90  # How long the watchdog may take to resubmit a run, or a worker to stop one.

_PAGE = 200  # The most that the server gives at once.


class Server:
    """Prefect's API, asked seldom, since Cloud limits requests, and patiently, since servers restart."""

    def __init__(self, patience: float = 600) -> None:
        self._patience = patience
        self._client = get_client(sync_client=True)
        self._submitted = time.monotonic()

    def ask[T](self, question: Callable[[SyncPrefectClient], T]) -> T:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return question(self._client)
            except httpx.HTTPStatusError as error:  # These errors' own texts quote the URL, password and all.
                status = error.response.status_code
                cause, passing = f"{status}: {error.response.text[:500]}", status == 429 or status >= 500
            except httpx.TransportError as error:
                cause, passing = type(error).__name__, True
            if not passing or time.monotonic() >= deadline:
                raise ScenError(f"A request to the Prefect server failed ({cause}).")
            time.sleep(5)

    def pause(self) -> None:
        """A second between looks at new runs, which may be short, and five between looks at old ones."""
        time.sleep(min(1 + (time.monotonic() - self._submitted) / 30, 5))

    def submit(self, command: str, parameters: Mapping[str, object], name: str, *tags: str) -> FlowRun:
        deployment = f"scen-{command}/{command}"
        self._submitted = time.monotonic()
        plain, key = to_jsonable_python(parameters), uuid4().hex  # With the key, asking twice makes one run.
        try:
            run = self.ask(
                lambda _: run_deployment(
                    deployment,
                    parameters=plain,
                    flow_run_name=name,
                    tags=tags,
                    idempotency_key=key,
                    timeout=0,
                )
            )
        except ObjectNotFound:
            raise ScenError(
                f"The server has no deployment {deployment}. In the project's folder: python -m infra.setup"
            ) from None
        return cast(FlowRun, run)

    def find(self, **criteria: object) -> list[FlowRun]:
        wanted = FlowRunFilter.model_validate(criteria)
        newest = FlowRunSort.EXPECTED_START_TIME_DESC
        return self.ask(lambda client: client.read_flow_runs(flow_run_filter=wanted, sort=newest))

    def states(self, ids: Sequence[UUID]) -> list[State[Any]]:
        """One request for all of them."""
        pages = (self.find(id={"any_": ids[start : start + _PAGE]}) for start in range(0, len(ids), _PAGE))
        found = {run.id: run.state for page in pages for run in page if run.state}
        if deleted := set(ids) - set(found):
            raise ScenError(f"Flow run {deleted.pop()} was deleted.")
        return [found[id] for id in ids]

    def attempts(self, id: UUID) -> int:
        """Prefect's own count leaves out those that were lost before they ran."""
        history = self.ask(lambda client: client.read_flow_run_states(id))
        return 1 + sum(state.name == RESUBMITTED for state in history)

    def cancel(self, id: UUID) -> None:
        self._client.set_flow_run_state(id, Cancelling())  # The server refuses this once the run has ended.

    def missing_worker(self, run: FlowRun) -> str | None:
        """A notice, if the run's pool has nobody to take it."""
        pool = str(run.work_pool_name)
        online = WorkerFilter.model_validate({"status": {"any_": ["ONLINE"]}})
        if self.ask(lambda client: client.read_workers_for_work_pool(pool, online)):
            return None
        return f"No worker of the pool '{pool}' is online. The run waits for one."

    def outcome(self, id: UUID) -> Outcome:
        return self._record(id, OUTCOME_KEY, Outcome) or Outcome()

    def error(self, id: UUID, state: State[Any], subject: str) -> ScenError:
        """Why a run ended badly, as the class of error that it raised."""
        recorded = self._record(id, FAILURE_KEY, Failure) if state.is_failed() else None
        failure = recorded or Failure(kind="ScenError", message=state.message or "")
        return failure.error_class()(f"{subject} ended as {state.name}. {failure.message}".strip())

    def _record[R: Record](self, id: UUID, key: str, kind: type[R]) -> R | None:
        wanted = ArtifactFilter.model_validate({"flow_run_id": {"any_": [id]}, "key": {"any_": [key]}})
        newest = ArtifactSort.CREATED_DESC
        found = self.ask(lambda client: client.read_artifacts(artifact_filter=wanted, sort=newest, limit=1))
        return kind.model_validate_json(str(found[0].data)) if found else None


def stop_earlier_jobs(coordinator: FlowRun) -> None:
    """A killed coordinator's jobs go on unwatched, and would keep GPUs and trials from its successor."""
    if coordinator.run_count < 2:
        return
    server = Server()
    unfinished = {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING", "CANCELLING"]}}
    jobs = server.find(parent_flow_run_id={"any_": [coordinator.id]}, state=unfinished)
    for job in jobs:
        logger.info("Stopping the job to %s, which an earlier attempt left.", job.name)
        server.cancel(job.id)
    ids, deadline = [job.id for job in jobs], time.monotonic() + REACTION_SECONDS
    while time.monotonic() < deadline and not all(state.is_final() for state in server.states(ids)):
        server.pause()
