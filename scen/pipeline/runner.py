"""Where a command's steps and jobs run."""

import uuid
from collections.abc import Callable, Sequence
from typing import Concatenate

from scen.devices import chosen_devices
from scen.pipeline.jobs import Job, run_job
from scen.store.store import Store


class Runner:
    """Runs everything in this process, one after the other. The flows' subclass uses tasks and workers."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.id = uuid.uuid4().hex  # Of this command. It must stay the same when the command is resubmitted.

    def step[**P, R](
        self, function: Callable[Concatenate[Runner, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        return function(self, *args, **kwargs)

    def width(self) -> int:
        """How many jobs run at once by default."""
        return 1

    def run_jobs(
        self, jobs: Sequence[Job], *, slots: int | None = None, on_lost: Callable[[int], None] | None = None
    ) -> None:
        """Finish every job, `slots` at once. `on_lost` hears a crashed job's place before its next try."""
        for job in jobs:
            run_job(job, self.store, chosen_devices()[0])
