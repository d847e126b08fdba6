"""The whole cluster on this machine, without containers."""

import os
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, Any

import httpx
import psycopg
from botocore.exceptions import BotoCoreError, ClientError
from filelock import FileLock, Timeout
from typer import Option

from infra.bucket import create_bucket
from infra.command import run_command
from infra.processes import Process
from infra.services import HOST, PORT_COUNT, Services
from infra.workers import visible_gpus
from scen.errors import ScenError

_START_SECONDS = 300
_NOT_YET = (psycopg.OperationalError, BotoCoreError, ClientError, httpx.HTTPError)


class Stack(ExitStack):
    """Named processes with a log each, stopped in the reverse of their order."""

    def __init__(self, logs: Path) -> None:
        super().__init__()
        self._logs = logs
        self._processes: dict[Path, Process] = {}

    def start(self, name: str, command: list[str], options: dict[str, Any]) -> None:
        self._logs.mkdir(exist_ok=True)
        log = self._logs / f"{name}.log"
        with log.open("ab") as file:
            self._processes[log] = Process(command, patience=45, stdout=file, stderr=file, **options)
        self.callback(self._processes[log].stop)

    def check(self) -> None:
        for log, process in self._processes.items():
            if process.has_ended():
                raise ScenError(f"{log.stem} has stopped. Its log is {log}.")

    def wait_for(self, probe: Callable[[], object]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            self.check()
            with suppress(*_NOT_YET):
                probe()
                return
            time.sleep(0.3)
        raise ScenError(f"A server did not answer in {_START_SECONDS} s. The logs are in {self._logs}.")


def main(
    folder: Annotated[Path, Option(help="For the data, the passwords and the logs.")] = Path(".cluster"),
    port: Annotated[int, Option(min=1024, max=65000, help=f"Prefect's; the first of {PORT_COUNT}.")] = 4200,
    workers: Annotated[bool, Option(help="One for each GPU, or two on the CPU if there is none.")] = True,
) -> None:
    """Run PostgreSQL, SeaweedFS, a Prefect server and workers on loopback, until Ctrl-C."""
    folder = folder.resolve()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    os.umask(0o077)
    with Stack(folder / "logs") as stack:
        try:
            stack.enter_context(FileLock(folder / "lock", timeout=0))
        except Timeout:
            raise ScenError(f"A cluster is already running in {folder}.") from None
        _require_ports(port)
        services = Services(folder, port)
        settings = services.environment()
        os.environ.update(settings, PREFECT_HOME=str(folder / "prefect"))
        print("Starting PostgreSQL, SeaweedFS and Prefect.", file=sys.stderr)
        _start_servers(stack, services)
        if subprocess.run([sys.executable, "-m", "infra.setup"], stdout=sys.stderr).returncode:
            raise ScenError("The deployments could not be created.")
        if workers:
            _start_workers(stack, folder)

        exports = folder / "env"
        exports.write_text("".join(f"export {key}={shlex.quote(value)}\n" for key, value in settings.items()))
        print(
            f"The cluster is up. This exports {', '.join(settings)}:\n\n"
            f"    source {shlex.quote(str(exports))}\n\n"
            "Then try `scen demo --submit`. "
            f"Prefect's UI is at http://{HOST}:{port}; its password is PREFECT_API_AUTH_STRING.\n"
            "Ctrl-C stops the cluster.",
            flush=True,
        )
        while True:
            stack.check()
            time.sleep(1)


def _require_ports(first: int) -> None:
    for port in range(first, first + PORT_COUNT):
        try:
            socket.create_server((HOST, port)).close()
        except OSError:
            raise ScenError(
                f"Port {port} is taken. Give --port the first of {PORT_COUNT} free ones."
            ) from None


def _start_servers(stack: Stack, services: Services) -> None:
    stack.start("postgres", *services.postgres())
    stack.callback(services.remove_sockets)
    stack.start("seaweedfs", *services.seaweedfs())
    stack.wait_for(lambda: psycopg.connect(os.environ["SCEN_STUDY_STORAGE"]).close())
    stack.start("prefect", *services.prefect())
    stack.wait_for(create_bucket)
    stack.wait_for(lambda: httpx.get(f"{os.environ['PREFECT_API_URL']}/health").raise_for_status())


def _start_workers(stack: Stack, folder: Path) -> None:
    """Each has its own cache, as it would on a machine of its own."""
    devices = [str(index) for index in range(len(visible_gpus()))] or ["cpu", "cpu"]
    launchers = {f"gpu-worker-{n}": ["gpu", "--devices", device] for n, device in enumerate(devices)}
    for name, arguments in {"cpu-worker": ["cpu"], **launchers}.items():
        environment = os.environ | {"SCEN_CACHE": str(folder / "caches" / name)}
        stack.start(name, [sys.executable, "-m", "infra.workers", *arguments], {"env": environment})


if __name__ == "__main__":
    run_command(main)
