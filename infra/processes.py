"""Long-lived child processes, each stopped together with whatever it started."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import Any


class Process:
    def __init__(self, command: Sequence[str], patience: float, **options: Any) -> None:
        """It has `patience` seconds to stop before it is killed. `options` are Popen's."""
        self._command, self._patience, self._options = command, patience, options
        self._child = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        # In a session of its own, it misses the terminal's Ctrl-C, and is stopped in its turn.
        return subprocess.Popen(
            self._command, stdin=subprocess.DEVNULL, start_new_session=True, **self._options
        )

    def has_ended(self) -> bool:
        return self._child.poll() is not None

    def restart(self) -> None:
        self.stop()
        self._child = self._start()

    def stop(self) -> None:
        self._child.send_signal(signal.SIGINT)  # After SIGTERM, PostgreSQL would wait for its clients.
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(self._patience)
        with suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
