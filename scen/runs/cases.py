"""The images of a dataset that a run may be scored on."""

import logging
from typing import NamedTuple

import numpy as np

from scen.datasets.dataset import Dataset, Samples, open_dataset, read_partial, read_samples
from scen.datasets.splitting.copies import find_photos
from scen.errors import MismatchError
from scen.pairs import SPLITS, HeldOutSplit
from scen.runs.run import Run
from scen.store.store import Store

logger = logging.getLogger(__name__)


class Cases(NamedTuple):
    """A split in the run's own vocabulary."""

    samples: Samples
    pairs: list[int]
    excluded: int


def refuse_own_dataset(run: Run) -> None:
    if run.held_out:
        raise MismatchError(
            f"{run.run_id} is a final model, trained on every labelled photo of '{run.plan.dataset.name}', "
            "so none of them can score it. Its figures are those of its held-out run: "
            f"`scen results {run.held_out}`. To score it on other photos: "
            f"`scen evaluate {run.run_id} DATASET`."
        )


def select_cases(store: Store, run: Run, dataset: Dataset, split: HeldOutSplit) -> Cases:
    samples = read_samples(store, dataset, split)
    if dataset.version.fingerprint == run.plan.dataset.fingerprint:
        refuse_own_dataset(run)
        return Cases(samples, list(dataset.pairs[split]), 0)
    if dataset.imported != (run.plan.extractor is None):
        needed = "images" if run.plan.extractor else "imported features"
        raise MismatchError(
            f"Run {run.run_id} was trained on {needed}, and '{dataset.version.name}' has none."
        )

    def translated(pairs: list[int]) -> list[int | None]:
        return run.vocabulary.ids([dataset.vocabulary.names(pair) for pair in pairs])

    trained, tuned = _met_before(store, run, samples.contents)
    if split == "test" and tuned:
        logger.info("%d of these test images were the run's validation, which may flatter it", len(tuned))
    pairs = translated(samples.pairs.tolist())
    fresh = [row for row, content in enumerate(samples.contents) if content not in trained]
    kept = [row for row in fresh if pairs[row] is not None]
    trained_on, unknown = len(pairs) - len(fresh), len(fresh) - len(kept)
    left_out = f"{trained_on} that it trained on, and {unknown} with a state or object that it does not know"
    if not kept:
        raise MismatchError(
            f"Run {run.run_id} can score no {split} image of '{dataset.version.name}': there are {left_out}."
        )
    logger.info("Scoring %s on %d %s images, leaving out %s", run.run_id, len(kept), split, left_out)
    samples = Samples(
        [samples.images[row] for row in kept],
        [samples.contents[row] for row in kept],
        np.array([pairs[row] for row in kept]),
    )
    return Cases(
        samples,
        [pair for pair in translated(dataset.candidates(split)) if pair is not None],
        trained_on + unknown,
    )


def labelled_contents(store: Store, dataset: Dataset) -> list[str]:
    """Of every split, and of the partly labelled rows."""
    in_splits = (content for split in SPLITS for content in read_samples(store, dataset, split).contents)
    return [*in_splits, *(row.content for row in read_partial(store, dataset))]


def _met_before(store: Store, run: Run, contents: list[str]) -> tuple[set[str], set[str]]:
    """The contents that show a photo of the run's training, and those that show one of its validation."""
    own = open_dataset(store, run.plan.dataset)
    val = read_samples(store, own, "val").contents
    train = labelled_contents(store, own) if run.held_out else read_samples(store, own, "train").contents
    photos = find_photos(store, [*contents, *train, *val], imported=own.imported)
    if lost := sum(content not in photos for content in train):
        logger.warning(
            "The store has lost %d of the run's training images, so copies of them cannot be left out. "
            "Stage the run's own dataset again to have them back.",
            lost,
        )

    def among(others: list[str]) -> set[str]:
        shown = {photos.get(content, content) for content in others}
        return {content for content in contents if photos.get(content, content) in shown}

    return among(train), among(val) - among(train)
