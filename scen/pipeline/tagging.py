"""`scen tag`, as a list of steps."""

import json
import logging
import math
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

from scen.datasets.files.listing import list_images
from scen.datasets.labels.pair_lists import read_pair_list
from scen.datasets.rows import counted
from scen.errors import ScenError
from scen.inference.tag_shards import Setup, Worklist, make_setup, read_caution, write_shard, write_worklist
from scen.pipeline.announcing import announced
from scen.pipeline.jobs import TagJob
from scen.pipeline.parameters import Outcome, Tagged, Tagging
from scen.pipeline.runner import Runner
from scen.read_ahead import read_ahead
from scen.runs.publication import publish_rows
from scen.runs.references import find_run
from scen.runs.run import Run

if TYPE_CHECKING:
    from scen.inference.tag_ledger import Ledger

logger = logging.getLogger("scen.steps")

NAMED_PAIRS = ("feasible", "seen")  # Any other `pairs` is a file.
_SHARDS_WORTH_A_JOB = 4  # A job takes seconds to start and to load its model.
_PROBLEMS_SHOWN = 20


@announced
def tag(
    runner: Runner, reference: str, images: Sequence[str], tagging: Tagging, method: str | None = None
) -> Outcome:
    from scen.inference.tag_ledger import open_ledger

    started_at = datetime.now(UTC)
    run = runner.step(look_up_model, reference)
    setup = runner.step(set_up_tagging, run, images, tagging)
    with open_ledger(runner.store, run.run_id) as ledger:
        worklist = runner.step(find_untagged, ledger, images, setup)
        runner.step(tag_images, worklist, method)
        tagged = runner.step(publish_tags, ledger, run)
    given = {"reference": reference, "sources": json.dumps(images), "options": setup.options}
    runner.step(publish_tagging, tagged, {**given, "trained_at": run.finished_at, "started_at": started_at})
    return Outcome(tagged=tagged)


def look_up_model(runner: Runner, reference: str) -> Run:
    return find_run(runner.store, reference)


def set_up_tagging(runner: Runner, run: Run, images: Sequence[str], tagging: Tagging) -> Setup:
    """A file of pairs is read once, so that every job has the same pairs, and an edit to it counts."""
    if not images:
        raise ScenError("There is nothing to tag. Give a folder, an s3:// prefix or a list of images.")
    if not run.plan.extractor:
        raise ScenError(
            f"Run {run.run_id} was trained on imported features, and reads no images. Train on the images."
        )
    runner.store.check()
    arguments = tagging.model_dump(exclude_none=True)
    if tagging.pairs not in NAMED_PAIRS:
        pairs = read_pair_list(tagging.pairs, run.vocabulary)
        arguments["pairs"] = [run.vocabulary.names(pair) for pair in pairs]
    return make_setup(runner.store, run, arguments, tagging.model_dump_json(exclude_none=True))


def find_untagged(runner: Runner, ledger: Ledger, images: Sequence[str], setup: Setup) -> Worklist:
    count = ledger.compare((file for uri in images for file in list_images(uri)), setup.id)
    logger.info("Run %s has %s to read.", setup.run_id, counted(count, "new or changed image"))
    shards = read_ahead(partial(write_shard, runner.store, setup), ledger.shards(), 8, 16)
    return Worklist(setup=setup, shards=tuple(shards))


def tag_images(runner: Runner, worklist: Worklist, method: str | None) -> None:
    if shares := min(runner.width(), math.ceil(len(worklist.shards) / _SHARDS_WORTH_A_JOB)):
        key = write_worklist(runner.store, worklist)
        job = TagJob(run_id=worklist.setup.run_id, worklist=key, share=0, shares=shares, method=method)
        runner.run_jobs([job.model_copy(update={"share": share}) for share in range(shares)])
    elif caution := read_caution(runner.store, worklist.setup):
        logger.warning("%s", caution.text)


def publish_tags(runner: Runner, ledger: Ledger, run: Run) -> Tagged:
    ledger.publish()
    new, unchanged, unreadable, accepted = ledger.counts()
    for image, problem in ledger.problems(_PROBLEMS_SHOWN):
        logger.warning("Not tagged: %s: %s", image, problem)
    if unreadable > _PROBLEMS_SHOWN:
        logger.warning("The table `unreadable` lists the other %d.", unreadable - _PROBLEMS_SHOWN)
    return Tagged(
        run_id=run.run_id,
        images=new + unchanged + unreadable,
        new=new,
        unchanged=unchanged,
        unreadable=unreadable,
        accepted=accepted,
    )


def publish_tagging(runner: Runner, tagged: Tagged, details: dict[str, object]) -> None:
    publish_rows(runner.store, "taggings", f"{tagged.run_id}-{runner.id}", [tagged.model_dump() | details])
