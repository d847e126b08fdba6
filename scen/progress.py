"""Progress of long loops, sent as log records so that the library needs no terminal."""

import logging
import time
from typing import cast

logger = logging.getLogger("scen.progress")


def report(label: str, done: int, total: int, note: str = "") -> None:
    """Say that `done` of `total` items of the work called `label` are finished."""
    logger.debug("%s: %d of %d%s", label, done, total, note and f", {note}")


class Throttle(logging.Filter):
    """For a log: a report every few seconds, and the last report of any work that it has shown."""

    def __init__(self, seconds: float = 10, *, at_once: bool = False) -> None:
        super().__init__()
        self._seconds = seconds
        self._due = time.monotonic() + (0 if at_once else seconds)
        self._shown: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name != logger.name:
            return True
        label, done, total, _ = cast(tuple[str, int, int, str], record.args)
        if done >= total and label in self._shown:
            self._shown.remove(label)
            return True
        if time.monotonic() < self._due:
            return False
        self._due = time.monotonic() + self._seconds
        self._shown.add(label)
        return True
