"""Results on stdout; progress and logs on stderr. Users' text is never read as markup or control codes."""

import json
import logging
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, cast

from rich.console import Console

from scen import progress
from scen.results.formats import Format, printable, render

from ..aligned import aligned_lines

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from scen.results.query import Table

_stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    _stderr.print(printable(message))


def print_json(document: object) -> None:
    print(json.dumps(_finite(document), default=str))


def _finite(value: object) -> object:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_table(rows: Table) -> None:
    for line in aligned_lines(rows):
        print(line)


def print_as(rows: Table, format: Literal["table"] | Format, as_json: bool) -> None:
    if as_json:
        print_json(rows.as_dicts())
    elif format == "table":
        print_table(rows)
    else:
        print(render(rows, format), end="")


class _Handler(logging.Handler):
    def __init__(self, bars: Progress) -> None:
        super().__init__()
        self._bars = bars
        self._tasks: dict[str, TaskID] = {}
        if not sys.stderr.isatty():
            self.addFilter(progress.Throttle())

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == progress.logger.name and sys.stderr.isatty():
            self._advance(*cast(tuple[str, int, int, str], record.args))
        else:
            say(record.getMessage())

    def _advance(self, label: str, done: int, total: int, note: str) -> None:
        if label not in self._tasks:
            self._tasks[label] = self._bars.add_task(label)
        self._bars.update(self._tasks[label], completed=done, total=total, description=label + note)
        if done >= total:
            self._bars.remove_task(self._tasks.pop(label))


@contextmanager
def logs_and_bars() -> Iterator[None]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    logger = logging.getLogger("scen")
    bars = Progress(
        *columns,
        console=_stderr,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not sys.stderr.isatty(),
    )
    handler = _Handler(bars)
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    logger.propagate = False
    try:
        with bars:
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
        logger.propagate = True
