"""One try at a job: in a process on this machine, or as a flow run on the GPU pool."""

import logging
import multiprocessing
import traceback
from multiprocessing.connection import Connection
from typing import Literal, Protocol

from scen.errors import ScenError
from scen.pipeline.jobs import Job, run_job
from scen.store.store import open_store

from .children import start_child

logger = logging.getLogger("scen.jobs")

JOB_DEPLOYMENT = "scen-job/job"

Status = Literal["running", "done", "lost"]


class Attempt(Protocol):
    def poll(self) -> Status:
        """'lost' means crashed or pre-empted, which is worth another try. A job that failed raises."""

    def cancel(self) -> None: ...


class ProcessAttempt:
    def __init__(self, job: Job, store: str, device: str, siblings: int) -> None:
        self._messages, sender = multiprocessing.Pipe(duplex=False)
        self._process = start_child(_work, job, store, device, siblings, sender)
        sender.close()

    def poll(self) -> Status:
        try:
            while self._messages.poll():
                match self._messages.recv():
                    case logging.LogRecord() as record:
                        logging.getLogger(record.name).handle(record)
                    case Exception() as error:
                        raise error
                    case "done":
                        self._process.join()
                        return "done"
        except (EOFError, OSError):
            self.cancel()
            return "lost"
        return "running"

    def cancel(self) -> None:
        self._process.kill()
        self._process.join()


class _Forward(logging.Handler):
    def __init__(self, parent: Connection) -> None:
        super().__init__()
        self._parent = parent

    def emit(self, record: logging.LogRecord) -> None:
        self._parent.send(record)


def _work(job: Job, store: str, device: str, siblings: int, parent: Connection) -> None:
    import torch

    torch.set_num_threads(max(torch.get_num_threads() // siblings, 1))
    root = logging.getLogger("scen")
    root.setLevel(logging.DEBUG)
    root.addHandler(_Forward(parent))
    try:
        run_job(job, open_store(store), device)
        parent.send("done")
    except ScenError as error:
        parent.send(error)
    except Exception:
        parent.send(RuntimeError(f"The job to {job.title} failed:\n{traceback.format_exc()}"))


class PoolAttempt:
    def __init__(self, job: Job, store: str) -> None:
        from .remote import submit

        self._title = job.title
        self._run = submit(JOB_DEPLOYMENT, {"job": job, "store": store}, name=job.title)
        if notice := self._run.missing_worker():
            logger.warning("%s", notice)

    def poll(self) -> Status:
        from .remote import ending

        state = self._run.state()
        if state.is_crashed():
            return "lost"
        if state.is_final() and not state.is_completed():
            raise ScenError(f"The job to {self._title} {ending(state)}")
        return "done" if state.is_completed() else "running"

    def cancel(self) -> None:
        self._run.cancel()
