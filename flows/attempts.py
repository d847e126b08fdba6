"""Where attempts at jobs run: in processes on this machine, or as flow runs on the GPU pool."""

import gc
import logging
import multiprocessing
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any, Literal, Protocol

from scen.errors import ScenError, StorageUnavailableError
from scen.pipeline.jobs import Job, run_job
from scen.store.store import open_store

from .children import start_child

if TYPE_CHECKING:
    from prefect.client.schemas.objects import FlowRun, State

logger = logging.getLogger("scen.jobs")

Status = Literal["running", "done", "lost"]


class Attempts(Protocol):
    """Numbered slots, each of which holds one attempt at a job."""

    def start(self, slot: int, job: Job) -> None: ...

    def wait(self, slots: Sequence[int]) -> list[Status]:
        """After a pause. 'lost' is crashed or pre-empted, and worth another attempt. A failure raises."""

    def cancel(self, slot: int) -> None: ...


class Processes:
    """A slot keeps its process from job to job, since a new one takes seconds to import PyTorch."""

    def __init__(self, store: str, devices: Sequence[str], slots: int) -> None:
        self._store, self._devices, self._slots = store, devices, slots
        self._processes: dict[int, _Process] = {}

    def start(self, slot: int, job: Job) -> None:
        if slot not in self._processes or self._processes[slot].has_ended():
            device = self._devices[slot % len(self._devices)]
            self._processes[slot] = _Process(self._store, device, self._slots)
        self._processes[slot].give(job)

    def wait(self, slots: Sequence[int]) -> list[Status]:
        time.sleep(0.05)
        return [self._processes[slot].poll() for slot in slots]

    def cancel(self, slot: int) -> None:
        self._processes[slot].cancel()

    def close(self) -> None:
        for process in self._processes.values():
            process.close()


class _Process:
    def __init__(self, store: str, device: str, siblings: int) -> None:
        self._messages, other_end = multiprocessing.Pipe()
        self._process = start_child(_work, store, device, siblings, other_end)
        other_end.close()

    def has_ended(self) -> bool:
        return not self._process.is_alive()

    def give(self, job: Job) -> None:
        with suppress(OSError):  # It has just died, which `poll` reports.
            self._messages.send(job)

    def poll(self) -> Status:
        try:
            while self._messages.poll():
                match self._messages.recv():
                    case logging.LogRecord() as record:
                        logging.getLogger(record.name).handle(record)
                    case Exception() as error:
                        raise error
                    case "done":
                        return "done"
        except EOFError, OSError:
            self.cancel()
            return "lost"
        return "running"

    def cancel(self) -> None:
        self._process.kill()
        self._process.join()

    def close(self) -> None:
        self._messages.close()
        self._process.join()


class _Forward(logging.Handler):
    def __init__(self, parent: Connection) -> None:
        super().__init__()
        self._parent = parent

    def emit(self, record: logging.LogRecord) -> None:
        self._parent.send(record)


def _work(store: str, device: str, siblings: int, parent: Connection) -> None:
    import torch

    torch.set_num_threads(max(torch.get_num_threads() // siblings, 1))
    root = logging.getLogger("scen")
    root.setLevel(logging.DEBUG)
    root.addHandler(_Forward(parent))
    with suppress(EOFError):  # There are no more jobs.
        while True:
            parent.send(_attempt(parent.recv(), store, device))
            gc.collect()  # A cycle may hold the job's tensors.


def _attempt(job: Job, store: str, device: str) -> Literal["done"] | Exception:
    try:
        run_job(job, open_store(store), device)
    except ScenError as error:
        return error
    except Exception:
        return RuntimeError(f"The job to {job.title} failed:\n{traceback.format_exc()}")
    return "done"


class Pool:
    """Flow runs on the GPU pool."""

    def __init__(self, store: str) -> None:
        from .remote import Server  # The jobs' processes import this module, and need no Prefect.

        self._store, self._server = store, Server()
        self._runs: dict[int, FlowRun] = {}

    def start(self, slot: int, job: Job) -> None:
        run = self._server.submit("job", {"job": job, "store": self._store}, job.title)
        if not self._runs and (notice := self._server.missing_worker(run)):
            logger.warning("%s", notice)
        self._runs[slot] = run

    def wait(self, slots: Sequence[int]) -> list[Status]:
        self._server.pause()
        runs = [self._runs[slot] for slot in slots]
        return list(map(self._status, runs, self._server.states([run.id for run in runs]), strict=True))

    def cancel(self, slot: int) -> None:
        self._server.cancel(self._runs[slot].id)

    def _status(self, run: FlowRun, state: State[Any]) -> Status:
        if not state.is_final():
            return "running"
        if state.is_completed():
            return "done"
        if state.is_crashed():
            return "lost"
        error = self._server.error(run.id, state, f"The job to {run.name}")
        # The job has waited for storage already, so its coordinator does not do that again.
        raise ScenError(str(error)) if isinstance(error, StorageUnavailableError) else error
