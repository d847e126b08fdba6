"""Start this machine's workers, and keep them running."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from infra.command import pool_name, run_command
from infra.processes import Process
from scen.devices import parse_devices
from scen.errors import ScenError

_COORDINATORS = 16  # They mostly wait. The deployments' own limits come first.


def main(
    pool: Annotated[Literal["cpu", "gpu"], Argument(help="'cpu' coordinates, and 'gpu' works.")],
    devices: Annotated[
        str | None,
        Option(metavar="LIST", help="For 'gpu': GPUs as in 0,2,3, or cpu,cpu. By default, every GPU."),
    ] = None,
) -> None:
    """Start one worker for the cpu pool, or one for each GPU."""
    if not os.environ.get("PREFECT_API_URL"):
        raise ScenError("Set PREFECT_API_URL to the server, such as http://127.0.0.1:4200/api.")
    if pool == "cpu":
        limit, pins = _COORDINATORS, [_pin("cpu", [])]
    else:
        limit, pins = 1, device_settings(devices, visible_gpus())
    with ExitStack() as cleanup:
        workers = {}
        for number, pin in enumerate(pins):
            name = f"{socket.gethostname()}-{os.getpid()}-{pool}{number}"
            workers[name] = _start(name, pool_name(pool), limit, pin)
            cleanup.callback(workers[name].stop)
        while True:
            time.sleep(5)
            for name, worker in workers.items():
                if worker.has_ended():
                    print(f"Worker {name} has ended. Starting it again.", file=sys.stderr)
                    worker.restart()


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu.strip() for gpu in listed.split(",") if gpu.strip() not in ("", "-1")]
    try:
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        return subprocess.check_output(query, text=True).split()
    except (OSError, subprocess.CalledProcessError):
        return []


def device_settings(devices: str | None, gpus: list[str]) -> list[dict[str, str]]:
    """The environment that gives each worker its one device."""
    names = parse_devices(devices) if devices else [f"cuda:{index}" for index in range(len(gpus))]
    if not names:
        raise ScenError("This machine shows no GPU. Check nvidia-smi, or work on the CPU with --devices cpu.")
    return [_pin(name, gpus) for name in names]


def _pin(device: str, gpus: list[str]) -> dict[str, str]:
    if device == "cpu":
        return {"SCEN_DEVICES": "cpu", "CUDA_VISIBLE_DEVICES": ""}
    index = int(device.partition(":")[2] or 0)
    if index >= len(gpus):
        raise ScenError(f"There is no GPU {index}: this machine shows {len(gpus)}. Check --devices.")
    # Not 'auto': a worker that loses its GPU must fail, not crawl on with the CPU.
    return {"SCEN_DEVICES": "cuda", "CUDA_VISIBLE_DEVICES": gpus[index]}


def _start(name: str, pool: str, limit: int, pin: dict[str, str]) -> Process:
    command = [sys.executable, "-m", "prefect", "worker", "start", "--type", "process"]
    options = ["--name", name, "--pool", pool, "--limit", str(limit), "--no-create-pool-if-not-found"]
    # The pools' command is plain `python`, which must be this one.
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    # Every job waits for a worker's next query, which by default is up to 10 s away.
    environment = {"PREFECT_WORKER_QUERY_SECONDS": "2", **os.environ, **pin, "PATH": path}
    return Process([*command, *options], patience=10, env=environment)


if __name__ == "__main__":
    run_command(main)
