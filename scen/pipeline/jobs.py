"""The work that needs a device. Each job is idempotent, and talks to others only through the store."""

import logging
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from scen.datasets.dataset import Version, open_dataset, read_samples
from scen.devices import describe, is_out_of_memory, open_device
from scen.errors import ScenError
from scen.features.cache import extract_missing, missing
from scen.features.extractor import Extractor
from scen.inference.tag_shards import read_worklist
from scen.pairs import HeldOutSplit, Split
from scen.promotion.gate import Contest
from scen.records import Record
from scen.runs.plan import Plan
from scen.runs.references import find_run
from scen.search.plan import StudyPlan
from scen.store.activity import Work, at_work
from scen.store.store import Store

if TYPE_CHECKING:
    import torch

logger = logging.getLogger("scen.jobs")


class ExtractJob(Record):
    kind: Literal["extract"] = "extract"
    dataset: Version
    splits: tuple[Split, ...]
    extractor: Extractor
    share: tuple[str, str] = ("", "")  # The first and the last of this job's image shards, by name.

    @property
    def title(self) -> str:
        return f"extract {self.dataset.name}"

    def missing(self, store: Store) -> dict[str, list[str]]:
        dataset = open_dataset(store, self.dataset)
        contents = [
            content for split in self.splits for content in read_samples(store, dataset, split).contents
        ]
        return missing(store, self.extractor, contents)

    def run(self, store: Store, device: torch.device) -> None:
        first, last = self.share
        shards = [contents for shard, contents in self.missing(store).items() if first <= shard <= last]
        contents = [content for shard in shards for content in shard]
        extract_missing(store, self.extractor, contents, device)


class TrainJob(Record):
    kind: Literal["train"] = "train"
    plan: Plan
    seed: int
    splits: tuple[HeldOutSplit, ...]
    force_id: str | None

    @property
    def run_id(self) -> str:
        return self.plan.run_id(self.seed)

    @property
    def title(self) -> str:
        return f"train {self.run_id}"

    def run(self, store: Store, device: torch.device) -> None:
        from scen.runs.evaluation import evaluate_run
        from scen.runs.training import train_run

        run = train_run(store, self.plan, self.seed, device, self.force_id)
        for split in self.splits:
            evaluate_run(store, run, self.plan.dataset, split, device, self.plan.method)


class RefitJob(Record):
    kind: Literal["refit"] = "refit"
    run_id: str  # Of the held-out run.
    method: str | None = None
    force_id: str | None = None

    @property
    def title(self) -> str:
        return f"refit {self.run_id}"

    def run(self, store: Store, device: torch.device) -> None:
        from scen.runs.refit import refit_run

        refit_run(store, find_run(store, self.run_id), device, self.method, self.force_id)


class EvaluateJob(Record):
    kind: Literal["evaluate"] = "evaluate"
    run_id: str
    dataset: Version
    splits: tuple[HeldOutSplit, ...]
    method: str | None = None  # The run's own code, if the user has named it.

    @property
    def title(self) -> str:
        return f"evaluate {self.run_id}"

    def run(self, store: Store, device: torch.device) -> None:
        from scen.runs.evaluation import evaluate_run

        for split in self.splits:
            evaluate_run(store, find_run(store, self.run_id), self.dataset, split, device, self.method)


class GateJob(Record):
    kind: Literal["gate"] = "gate"
    contest: Contest

    @property
    def title(self) -> str:
        return "compare two models"

    def run(self, store: Store, device: torch.device) -> None:
        from scen.promotion.scoring import score_contest

        score_contest(store, self.contest, device)


class SearchJob(Record):
    kind: Literal["search"] = "search"
    plan: StudyPlan
    slot: int

    @property
    def title(self) -> str:
        return f"search {self.plan.name} (worker {self.slot})"

    def run(self, store: Store, device: torch.device) -> None:
        from scen.search.worker import run_trials

        run_trials(store, self.plan, self.slot, device)


class TagJob(Record):
    kind: Literal["tag"] = "tag"
    run_id: str
    worklist: str  # A file of the store, as the shards are too many for a parameter.
    share: int
    shares: int
    method: str | None = None

    @property
    def title(self) -> str:
        return f"tag with {self.run_id}, part {self.share + 1} of {self.shares}"

    def run(self, store: Store, device: torch.device) -> None:
        from scen.inference.tagging import tag_shards

        worklist = read_worklist(store, self.worklist)
        tag_shards(store, worklist.setup, worklist.shards[self.share :: self.shares], device, self.method)


Job = Annotated[
    ExtractJob | TrainJob | RefitJob | EvaluateJob | GateJob | SearchJob | TagJob, Field(discriminator="kind")
]


def run_job(job: Job, store: Store, device_name: str) -> None:
    device = open_device(device_name)
    logger.info("Starting to %s on %s", job.title, describe(device))
    try:
        with at_work(store, Work(title=job.title)):  # A job may outlive its coordinator.
            job.run(store, device)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        remedy = "lower train.batch_size" if device.type == "cpu" else "use a larger GPU or the CPU"
        raise ScenError(f"{describe(device)} ran out of memory. Free some, or {remedy}.") from None
