"""The library's log and progress, in Prefect's UI."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run

from scen import progress
from scen.errors import ScenError

from .context import deployed_run, is_from_form
from .forms import reworded


class _Handler(APILogHandler):
    """It names the run itself, so that what the library's threads log arrives too."""

    def __init__(self, run_id: str) -> None:
        super().__init__()
        self._run_id, self._from_form = run_id, is_from_form()
        self.addFilter(lambda record: record.levelno >= logging.INFO or record.name == progress.logger.name)
        self.addFilter(progress.Throttle(at_once=True))

    def prepare(self, record: logging.LogRecord) -> dict[str, Any]:
        message = reworded(record.getMessage()) if self._from_form else record.getMessage()
        changes = {"msg": message, "args": (), "levelno": max(record.levelno, logging.INFO)}
        return super().prepare(logging.makeLogRecord(vars(record) | changes | {"flow_run_id": self._run_id}))


@contextmanager
def logs_sent(*, to_parent: bool = False) -> Iterator[None]:
    """A job also writes to its coordinator's log, which then tells the whole story and polls for nothing."""
    library = logging.getLogger("scen")
    library.setLevel(min(library.getEffectiveLevel(), logging.DEBUG if deployed_run() else logging.INFO))
    with ExitStack() as cleanup:
        for run_id in filter(None, (flow_run.id, to_parent and flow_run.parent_flow_run_id)):
            library.addHandler(handler := _Handler(str(run_id)))
            cleanup.callback(library.removeHandler, handler)
        yield


def hide_tracebacks_of_bad_input() -> None:
    for name in ("prefect.flow_runs", "prefect.task_runs"):
        logging.getLogger(name).addFilter(_without_traceback)


def _without_traceback(record: logging.LogRecord) -> bool:
    if record.exc_info and isinstance(record.exc_info[1], ScenError):
        record.exc_info = None
    return True
