"""The whole cluster on this machine, without containers."""

import os
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import httpx
import psycopg
from botocore.exceptions import BotoCoreError, ClientError
from filelock import FileLock, Timeout
from typer import Option

from flows.server import bypass_proxies
from infra.bucket import create_bucket
from infra.command import run_command
from infra.processes import Supervisor
from infra.services import HOST, PORT_COUNT, Services
from infra.workers import visible_gpus, working_gpus
from scen.errors import ScenError

_START_SECONDS = 300
_NOT_YET = (psycopg.OperationalError, BotoCoreError, ClientError, httpx.HTTPError)


def main(
    folder: Annotated[Path, Option(help="For the data, the passwords and the logs.")] = Path(".cluster"),
    port: Annotated[int, Option(min=1024, max=65000, help=f"Prefect's; the first of {PORT_COUNT}.")] = 4200,
    workers: Annotated[bool, Option(help="One for each GPU, or two on the CPU if none works.")] = True,
) -> None:
    """Run PostgreSQL, SeaweedFS, a Prefect server and workers on loopback, until Ctrl-C."""
    folder = folder.resolve()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    os.umask(0o077)
    with Supervisor(logs=folder / "logs") as stack:
        try:
            stack.enter_context(FileLock(folder / "lock", timeout=0))
        except Timeout:
            raise ScenError(f"A cluster is already running in {folder}.") from None
        _require_ports(port)
        services = Services(folder, port)
        settings = services.environment() | bypass_proxies()
        os.environ.update(settings, PREFECT_HOME=str(folder / "prefect"))
        print("Starting PostgreSQL, SeaweedFS and Prefect.", file=sys.stderr)
        _start_servers(stack, services)
        if subprocess.run([sys.executable, "-m", "infra.setup"], stdout=sys.stderr).returncode:
            raise ScenError("The deployments could not be created.")
        stack.start("watchdog", [sys.executable, "-m", "infra.watchdog"], {})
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
            _check(stack)
            time.sleep(1)


def _check(stack: Supervisor) -> None:
    for name in stack.ended():
        raise ScenError(f"{name} has stopped. Its log is in {stack.logs}.")


def _wait_for(stack: Supervisor, probe: Callable[[], object]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        _check(stack)
        with suppress(*_NOT_YET):
            probe()
            return
        time.sleep(0.3)
    raise ScenError(f"A server did not answer in {_START_SECONDS} s. The logs are in {stack.logs}.")


def _require_ports(first: int) -> None:
    for port in range(first, first + PORT_COUNT):
        try:
            socket.create_server((HOST, port)).close()
        except OSError:
            raise ScenError(
                f"Port {port} is taken. Give --port the first of {PORT_COUNT} free ones."
            ) from None


def _start_servers(stack: Supervisor, services: Services) -> None:
    stack.start("postgres", *services.postgres())
    stack.callback(services.remove_sockets)
    stack.start("seaweedfs", *services.seaweedfs())
    _wait_for(stack, lambda: psycopg.connect(os.environ["SCEN_STUDY_STORAGE"]).close())
    stack.start("prefect", *services.prefect())
    _wait_for(stack, create_bucket)
    health = f"{os.environ['PREFECT_API_URL']}/health"
    _wait_for(stack, lambda: httpx.get(health, trust_env=False).raise_for_status())


def _start_workers(stack: Supervisor, folder: Path) -> None:
    """Each has its own cache, as it would on a machine of its own."""
    gpus = visible_gpus()
    devices = [str(gpus.index(gpu)) for gpu in working_gpus(gpus)] or ["cpu", "cpu"]
    launchers = {f"gpu-worker-{n}": ["gpu", "--devices", device] for n, device in enumerate(devices)}
    for name, arguments in {"cpu-worker": ["cpu"], **launchers}.items():
        environment = os.environ | {"SCEN_CACHE": str(folder / "caches" / name)}
        command = [sys.executable, "-m", "infra.workers", *arguments, "--no-watchdog"]
        stack.start(name, command, {"env": environment})


if __name__ == "__main__":
    run_command(main)
