"""Long-lived child processes, each stopped together with whatever it started."""

import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any


class Supervisor(ExitStack):
    """Named processes, which it stops in the reverse of their order."""

    def __init__(self, *, patience: float = 45, logs: Path | None = None) -> None:
        """Each has `patience` seconds to stop before it is killed. Without `logs`, they share our output."""
        super().__init__()
        self.logs, self._patience = logs, patience
        self._launchers: dict[str, Callable[[], subprocess.Popen[Any]]] = {}
        self._children: dict[str, subprocess.Popen[Any]] = {}

    def start(self, name: str, command: list[str], options: dict[str, Any]) -> None:
        """`options` are Popen's."""
        if self.logs:
            self.logs.mkdir(exist_ok=True)
            log = self.enter_context((self.logs / f"{name}.log").open("ab"))
            options = options | {"stdout": log, "stderr": log}
        # In a session of its own, it misses the terminal's Ctrl-C, and is stopped in its turn.
        launch = partial(
            subprocess.Popen, command, stdin=subprocess.DEVNULL, start_new_session=True, **options
        )
        self._launchers[name], self._children[name] = launch, launch()
        self.callback(self._stop, name)

    def ended(self) -> list[str]:
        return [name for name, child in self._children.items() if child.poll() is not None]

    def restart(self, name: str) -> None:
        self._stop(name)
        self._children[name] = self._launchers[name]()

    def _stop(self, name: str) -> None:
        child = self._children[name]
        child.send_signal(signal.SIGINT)  # After SIGTERM, PostgreSQL would wait for its clients.
        with suppress(subprocess.TimeoutExpired):
            child.wait(self._patience)
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
