"""Progress of long loops, sent as log records so that the library needs no terminal."""

import logging

logger = logging.getLogger("scen.progress")


def report(label: str, done: int, total: int, note: str = "") -> None:
    """Say that `done` of `total` items of the work called `label` are finished."""
    logger.debug("%s: %d of %d%s", label, done, total, note and f", {note}")
