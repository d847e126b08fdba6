"""Watching a submitted run from the command line."""

import time
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from prefect.client.schemas.filters import LogFilter
from prefect.client.schemas.objects import FlowRun, State

from scen.errors import ScenError

from .remote import MAX_ATTEMPTS, REACTION_SECONDS, Server

_OVERLAP = 50  # Jobs write to the log too, so a line can arrive later than newer ones.


class RunLog:
    def __init__(self, server: Server, run_id: UUID) -> None:
        self._server = server
        self._wanted = LogFilter.model_validate({"flow_run_id": {"any_": [run_id]}})
        self._length = 0
        self._read: set[UUID] = set()

    def new_lines(self) -> Iterator[str]:
        """What SCEN has logged since the last call, such as the images that staging left out."""
        start = max(self._length - _OVERLAP, 0)
        page = self._server.ask(lambda client: client.read_logs(self._wanted, offset=start))
        self._length = start + len(page)
        yield from (log.message for log in page if log.id not in self._read and log.name.startswith("scen."))
        self._read = {log.id for log in page}
        if len(page) > 2 * _OVERLAP:  # It may be a full page, with more behind it.
            yield from self.new_lines()


def follow(server: Server, run: FlowRun) -> Iterator[str]:
    """News of a coordinator, until it completes. Any other end raises."""
    if notice := server.missing_worker(run):
        yield notice
    log, shown, changed = RunLog(server, run.id), None, time.monotonic()
    while True:
        (state,) = server.states([run.id])
        yield from log.new_lines()
        if state.is_completed():
            return
        if state.name != shown:
            yield (shown := str(state.name))
            changed = time.monotonic()
        if state.is_final():
            _raise_unless_resubmitted(server, run.id, state, time.monotonic() - changed)
        server.pause()


def _raise_unless_resubmitted(server: Server, id: UUID, state: State[Any], waited: float) -> None:
    if not state.is_crashed():
        raise server.error(id, state, "The flow run")
    if server.attempts(id) >= MAX_ATTEMPTS or waited > REACTION_SECONDS:
        error = server.error(id, state, "The flow run")
        raise ScenError(f"{error} The same command goes on from what has been saved.")
