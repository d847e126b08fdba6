"""Start this machine's workers, and keep them running."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from flows.server import bypass_proxies
from infra.command import pool_name, run_command
from infra.processes import Supervisor
from scen.devices import parse_devices
from scen.errors import ScenError

_COORDINATORS = 16  # They mostly wait. The deployments' own limits come first.
_TRY_GPU = "from scen.devices import open_device; open_device('cuda')"


def main(
    pool: Annotated[Literal["cpu", "gpu"], Argument(help="'cpu' coordinates, and 'gpu' works.")],
    devices: Annotated[
        str | None,
        Option(metavar="LIST", help="For 'gpu': GPUs as in 0,2,3, or cpu,cpu. By default, every GPU."),
    ] = None,
    watchdog: Annotated[bool, Option(help="Also look after lost runs. Some machine must.")] = True,
) -> None:
    """Start one worker for the cpu pool, or one for each GPU that works."""
    if not os.environ.get("PREFECT_API_URL"):
        raise ScenError("Set PREFECT_API_URL to the server, such as http://127.0.0.1:4200/api.")
    bypass_proxies()
    if pool == "cpu":
        limit, pins = _COORDINATORS, [_pin("cpu", [])]
    else:
        limit, pins = 1, _working(device_settings(devices, visible_gpus()))
    with Supervisor(patience=10) as supervisor:
        if watchdog:
            supervisor.start("The watchdog", [sys.executable, "-m", "infra.watchdog"], {})
        for number, pin in enumerate(pins):
            name = f"{socket.gethostname()}-{os.getpid()}-{pool}{number}"
            supervisor.start(f"Worker {name}", *_worker(name, pool_name(pool), limit, pin))
        while True:
            time.sleep(5)
            for name in supervisor.ended():
                print(f"{name} has ended. Starting it again.", file=sys.stderr)
                supervisor.restart(name)


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu.strip() for gpu in listed.split(",") if gpu.strip() not in ("", "-1")]
    try:
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        return subprocess.check_output(query, text=True).split()
    except OSError, subprocess.CalledProcessError:
        return []


def working_gpus(gpus: list[str]) -> list[str]:
    """Says what is wrong with the others. A worker on one would take jobs from the rest, and fail them."""
    working = []
    for gpu in gpus:
        # In a process of its own, since a GPU's memory stays taken by whoever has opened it.
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": gpu}
        trial = subprocess.run(
            [sys.executable, "-c", _TRY_GPU], env=environment, text=True, capture_output=True
        )
        if trial.returncode:
            reason = trial.stderr.strip().rpartition("\n")[2].removeprefix("scen.errors.ScenError: ")
            print(f"No worker is started on the device {gpu}. {reason}", file=sys.stderr)
        else:
            working.append(gpu)
    return working


def _working(pins: list[dict[str, str]]) -> list[dict[str, str]]:
    usable = ["", *working_gpus([gpu for pin in pins if (gpu := pin["CUDA_VISIBLE_DEVICES"])])]
    if not (pins := [pin for pin in pins if pin["CUDA_VISIBLE_DEVICES"] in usable]):
        raise ScenError("No GPU of this machine works, for the reasons above.")
    return pins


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


def _worker(name: str, pool: str, limit: int, pin: dict[str, str]) -> tuple[list[str], dict[str, Any]]:
    command = [sys.executable, "-m", "prefect", "worker", "start", "--type", "process"]
    options = ["--name", name, "--pool", pool, "--limit", str(limit), "--no-create-pool-if-not-found"]
    # The pools' command is plain `python`, which must be this one.
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    # Every job waits for a worker's next query. Prefect Cloud limits requests, so there it is Prefect's 10 s.
    pace = {} if os.environ.get("PREFECT_API_KEY") else {"PREFECT_WORKER_QUERY_SECONDS": "2"}
    return [*command, *options], {"env": {**pace, **os.environ, **pin, "PATH": path}}


if __name__ == "__main__":
    run_command(main)
