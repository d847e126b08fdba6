"""How the commands in this package start and end."""

import os
import signal
import sys
from collections.abc import Callable

import typer

from scen.errors import ScenError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_command(main: Callable[..., None]) -> None:
    """A request to stop unwinds `main`, so that it stops what it started."""
    for number in _STOP_SIGNALS:
        signal.signal(number, _unwind)
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command()(main)
    try:
        app()
    except ScenError as error:
        print("Error:", error, file=sys.stderr)
        sys.exit(2)


def _unwind(number: int, _frame: object) -> None:
    for each in _STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)  # A second Ctrl-C would leave a child running.
    sys.exit(0 if number == signal.SIGINT else 128 + number)


def pool_name(role: str) -> str:
    """The name on the server of the `cpu` or the `gpu` pool."""
    return os.environ.get(f"SCEN_{role.upper()}_POOL") or role
