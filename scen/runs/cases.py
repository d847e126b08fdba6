"""The images of a dataset that a run may be scored on."""

import logging
from typing import NamedTuple

import numpy as np

from scen.datasets.dataset import Dataset, Samples, open_dataset, read_samples
from scen.datasets.splitting.copies import find_photos
from scen.errors import MismatchError
from scen.pairs import HeldOutSplit
from scen.runs.run import Run
from scen.store.store import Store

logger = logging.getLogger(__name__)


class Cases(NamedTuple):
    """A split in the run's own vocabulary."""

    samples: Samples
    pairs: list[int]
    excluded: int


def select_cases(store: Store, run: Run, dataset: Dataset, split: HeldOutSplit) -> Cases:
    samples = read_samples(store, dataset, split)
    if dataset.version.fingerprint == run.plan.dataset.fingerprint:
        return Cases(samples, list(dataset.pairs[split]), 0)
    if dataset.imported != (run.plan.extractor is None):
        needed = "images" if run.plan.extractor else "imported features"
        raise MismatchError(
            f"Run {run.run_id} was trained on {needed}, and '{dataset.version.name}' has none."
        )

    def translated(pairs: list[int]) -> list[int | None]:
        return run.vocabulary.ids([dataset.vocabulary.names(pair) for pair in pairs])

    trained, tuned = _met_before(store, open_dataset(store, run.plan.dataset), samples.contents)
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


def _met_before(store: Store, own: Dataset, contents: list[str]) -> tuple[set[str], set[str]]:
    """The contents that show a photo of the run's training, and those that show one of its validation."""
    train, val = (read_samples(store, own, split).contents for split in ("train", "val"))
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
