"""Ends runs that have lost their process, resubmits crashed coordinators, and frees slots that nobody holds.

It goes by the server's state and its own clock. Automations go by events, which a restart loses or delays.
Several may run at once.
"""

import sys
import time
from collections.abc import Callable, Hashable
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import DeploymentFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectNotFound
from prefect.settings import temporary_settings
from prefect.states import Cancelled, Crashed, Failed, Scheduled

from flows import heartbeat
from flows.remote import MAX_ATTEMPTS, RESUBMITTED, Server
from flows.server import require_server
from infra.command import run_command
from scen.errors import ScenError

_ROUND_SECONDS = 10
# A worker reports a crash twice, and its second report would end an attempt made at once.
_SETTLE_SECONDS = 5
_STALE = timedelta(days=1)  # Nobody expects a run that crashed so long ago to start again.


class Watchdog:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._client, self._server, self._clock = get_client(sync_client=True), Server(patience=0), clock
        self._first_seen: dict[Hashable, float] = {}
        self._last_round: dict[Hashable, float] = {}
        self._given_up: set[UUID] = set()

    def look(self) -> None:
        """A round that fails forgets what it had seen, so an outage of the server counts against nobody."""
        self._last_round, self._first_seen = self._first_seen, {}
        tagged = DeploymentFilter.model_validate({"tags": {"all_": ["scen"]}})
        deployments = self._client.read_deployments(deployment_filter=tagged)
        if not (ours := {each.id: each for each in deployments if _limit(each, "LOST")}):
            return
        busy = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING", "PAUSED"]}}
        runs = self._server.find(deployment_id={"any_": list(ours)}, state=busy)
        for deployment in ours.values():
            holders = [run for run in runs if run.deployment_id == deployment.id]
            self._free_slots(deployment, holders)
            for run in holders:
                self._end_if_lost(deployment, run)
        coordinators = [id for id, each in ours.items() if each.name != "job"]  # They retry their own jobs.
        crashed = {"type": {"any_": ["CRASHED"]}}
        for run in self._server.find(deployment_id={"any_": coordinators}, state=crashed):
            self._resubmit(run)

    def _unchanged_for(self, *sight: Hashable) -> float:
        now = self._clock()
        return now - self._first_seen.setdefault(sight, self._last_round.get(sight, now))

    def _end_if_lost(self, deployment: DeploymentResponse, run: FlowRun) -> None:
        quiet = self._unchanged_for(run.state_id, run.labels.get(heartbeat.LABEL))
        if not run.state or quiet < (lost := _limit(deployment, "LOST")):
            return
        if run.state.is_running():
            self._change(run, Crashed(message=f"Its worker was silent for {lost} s."))
        elif run.state.is_cancelling():
            self._change(run, Cancelled(message="Its worker was lost as it was being cancelled."))
        elif run.state.is_pending():
            self._end_if_unstarted(deployment, run, quiet)

    def _end_if_unstarted(self, deployment: DeploymentResponse, run: FlowRun, waited: float) -> None:
        """A process starts in seconds, but a pod may rightly wait for hours until a GPU is free."""
        if self._client.read_work_pool(str(run.work_pool_name)).type == "process":
            if waited >= (limit := 2 * _limit(deployment, "LOST")):
                self._change(run, Crashed(message=f"Its worker did not start it in {limit} s."))
        elif waited >= (limit := _limit(deployment, "POD_WAIT")):
            advice = "Check its resources, tolerations and image, or raise SCEN_POD_WAIT_SECONDS."
            self._change(run, Failed(message=f"Its pod did not start in {limit} s. {advice}"))

    def _resubmit(self, run: FlowRun) -> None:
        if not (state := run.state) or state.id in self._given_up:
            return
        if datetime.now(UTC) - state.timestamp > _STALE or self._unchanged_for(state.id) < _SETTLE_SECONDS:
            return
        if self._server.attempts(run.id) < MAX_ATTEMPTS:
            self._change(run, Scheduled(name=RESUBMITTED, message="It crashed, and goes on from the store."))
        else:
            self._given_up.add(state.id)

    def _free_slots(self, deployment: DeploymentResponse, holders: list[FlowRun]) -> None:
        """A server that restarts can forget who holds a slot, and still count it as taken."""
        limit = deployment.global_concurrency_limit
        if not limit or limit.active_slots <= len(holders):
            return
        quiet = self._unchanged_for(limit.id, limit.active_slots, frozenset(run.id for run in holders))
        if quiet >= _limit(deployment, "LOST"):
            update = GlobalConcurrencyLimitUpdate(active_slots=len(holders))
            self._client.update_global_concurrency_limit(limit.name, update)

    def _change(self, run: FlowRun, state: State[Any]) -> None:
        if self._client.read_flow_run(run.id).state_id == run.state_id:  # Else another has been quicker.
            # If two get this far at once, the server refuses the second, as it has the same id.
            self._client.set_flow_run_state(run.id, state, transition_id=run.state_id)
            print(f"Flow run {run.id}: {state.name}. {state.message}", file=sys.stderr)


def _limit(deployment: DeploymentResponse, name: str) -> int:
    """In seconds, as set-up recorded it."""
    return int(deployment.job_variables.get("env", {}).get(f"SCEN_{name}_SECONDS", 0))


def main() -> None:
    """Look after SCEN's runs on the server at PREFECT_API_URL, until Ctrl-C."""
    require_server()
    with temporary_settings({"client.max_retries": 1}):  # More would hide an outage from the round.
        watchdog = Watchdog()
        while True:
            try:
                watchdog.look()
            except (httpx.HTTPError, ObjectNotFound, ScenError) as error:
                print(f"The watchdog could not look at the runs ({type(error).__name__}).", file=sys.stderr)
            time.sleep(_ROUND_SECONDS)


if __name__ == "__main__":
    run_command(main)
