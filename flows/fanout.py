"""Run a list of jobs, here or on the GPU pool, and see to it that each one finishes."""

import logging
import os
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import closing

from scen.devices import chosen_devices
from scen.errors import ScenError
from scen.pipeline.jobs import Job, run_job
from scen.store.store import open_store

from .attempts import Attempts, Pool, Processes
from .context import deployed_run
from .remote import MAX_ATTEMPTS

logger = logging.getLogger("scen.jobs")


def width() -> int:
    """How many jobs run at once by default."""
    return int(os.environ.get("SCEN_POOL_WIDTH") or 8) if deployed_run() else len(chosen_devices())


def fan_out(
    jobs: Sequence[Job],
    store: str,
    *,
    slots: int | None = None,
    on_lost: Callable[[int], None] = lambda place: None,
) -> None:
    """`on_lost` hears a lost job's place in `jobs` before its next attempt. A failure stops them all."""
    slots = min(slots or width(), len(jobs))
    if deployed_run():
        run_all(jobs, Pool(store), slots, on_lost)
    elif slots > 1:
        with closing(Processes(store, chosen_devices(), slots)) as processes:
            run_all(jobs, processes, slots, on_lost)
    else:
        for job in jobs:
            run_job(job, open_store(store), chosen_devices()[0])


def run_all(jobs: Sequence[Job], attempts: Attempts, slots: int, on_lost: Callable[[int], None]) -> None:
    waiting = deque(range(len(jobs)))
    running: dict[int, int] = {}  # Each busy slot's job, by its place.
    losses: Counter[int] = Counter()
    try:
        while waiting or running:
            for slot in range(slots):
                if waiting and slot not in running:
                    attempts.start(slot, jobs[waiting[0]])
                    running[slot] = waiting.popleft()
            busy = list(running)
            for slot, status in zip(busy, attempts.wait(busy), strict=True):
                if status == "done":
                    del running[slot]
                elif status == "lost":
                    on_lost(place := running.pop(slot))
                    losses[place] += 1
                    _allow_another_attempt(jobs[place], losses[place])
                    waiting.appendleft(place)
    finally:
        for slot in running:
            attempts.cancel(slot)


def _allow_another_attempt(job: Job, losses: int) -> None:
    if losses == MAX_ATTEMPTS:
        raise ScenError(
            f"The job to {job.title} crashed {losses} times. Check its worker's memory and log, "
            "then run the same command again to go on."
        )
    logger.warning("The job to %s was lost. Starting it again.", job.title)
