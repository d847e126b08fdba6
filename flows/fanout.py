"""Run a list of jobs, here or on the GPU pool, and see to it that each one finishes."""

import logging
import os
import time
from collections import deque
from collections.abc import Callable, Sequence

from prefect.context import FlowRunContext

from scen.devices import parse_devices
from scen.errors import ScenError
from scen.pipeline.jobs import Job, run_job
from scen.store.store import open_store

from .attempts import Attempt, PoolAttempt, ProcessAttempt
from .remote import MAX_ATTEMPTS

logger = logging.getLogger("scen.jobs")


def width() -> int:
    """How many jobs run at once by default."""
    return int(os.environ.get("SCEN_POOL_WIDTH", "8")) if _is_deployed() else len(devices())


def devices() -> list[str]:
    return parse_devices(os.environ.get("SCEN_DEVICES"))


def fan_out(
    jobs: Sequence[Job],
    store: str,
    *,
    slots: int | None = None,
    on_lost: Callable[[int], None] = lambda place: None,
) -> None:
    """`on_lost` hears a lost job's place in `jobs` before its next try. A job that fails stops them all."""
    slots = min(slots or width(), len(jobs))
    if slots == 1 and not _is_deployed():
        for job in jobs:
            run_job(job, open_store(store), devices()[0])
        return

    waiting = deque((place, 1) for place in range(len(jobs)))
    running: dict[int, tuple[int, int, Attempt]] = {}
    try:
        while waiting or running:
            for slot in range(slots):
                if waiting and slot not in running:
                    place, tries = waiting.popleft()
                    running[slot] = place, tries, _start(jobs[place], store, slot, slots)
            time.sleep(1 if _is_deployed() else 0.05)
            for slot, (place, tries, attempt) in list(running.items()):
                if (status := attempt.poll()) != "running":
                    del running[slot]
                if status == "lost":
                    on_lost(place)
                    if tries == MAX_ATTEMPTS:
                        raise ScenError(
                            f"The job to {jobs[place].title} crashed {tries} times. Check its worker's "
                            "memory and log, then run the same command again to go on."
                        )
                    logger.warning("The job to %s was lost. Starting it again.", jobs[place].title)
                    waiting.appendleft((place, tries + 1))
    finally:
        for _, _, attempt in running.values():
            attempt.cancel()


def _start(job: Job, store: str, slot: int, slots: int) -> Attempt:
    if _is_deployed():
        return PoolAttempt(job, store)
    return ProcessAttempt(job, store, devices()[slot % len(devices())], slots)


def _is_deployed() -> bool:
    """`prefect.runtime.deployment` would ask the server each time."""
    context = FlowRunContext.get()
    return bool(context and context.flow_run and context.flow_run.deployment_id)
