"""Time and peak memory, of a function or of a whole command."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple


class Setting(NamedTuple):
    folder: Path  # Scratch space, kept between benchmarks.
    dataset: str | None  # The user's own labelled photos.


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The best of some runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


# A child's peak starts from its parent's size, so a small process stands between.
_WATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, used.ru_maxrss, used.ru_utime + used.ru_stime)
"""


def process(*command: object, **environment: str) -> Cost:
    """The memory is that of the command's largest process."""
    with TemporaryFile("w+") as log:
        watch = [sys.executable, "-c", _WATCH, *map(str, command)]
        result = subprocess.run(
            watch, stdout=subprocess.PIPE, stderr=log, env=os.environ | environment, check=False
        )
        if result.returncode:
            log.seek(0)
            raise RuntimeError(log.read())
    elapsed, peak, cpu_seconds = map(float, result.stdout.split())
    return Cost(elapsed, peak / (1e6 if sys.platform == "darwin" else 1e3), cpu_seconds)


def scen(*arguments: object, **environment: str) -> Cost:
    return process(Path(sys.executable).with_name("scen"), *arguments, **environment)


def show(work: str, result: object) -> None:
    print(f"  {work:<64}{result}", flush=True)
