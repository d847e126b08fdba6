"""From photos to tags on one device, through a tuning that is stopped and resumed. Each stage is timed."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

import scen
from benchmarks.measure import show
from scen.devices import describe
from scen.pipeline import commands
from scen.pipeline.parameters import Tagging
from scen.pipeline.runner import Runner
from scen.pipeline.tagging import tag
from scen.runs.checkpoints import save_checkpoint
from scen.runs.plan import Plan, config_to_train
from scen.runs.references import find_run
from scen.runs.run import Run
from scen.runs.training import load_training_data
from scen.store.store import Store
from scen.training.records import Epoch
from scen.tuning.tuner import start_training
from tests import tiny

_COMPARED = 12  # Images, which the CPU has to embed too.


def whole_path(store: Store, photos: Path, settings: dict[str, Any], device: torch.device) -> None:
    settings = settings | {"tune.enabled": True, "tune.epochs": 2}
    # Random weights may gain nothing by tuning, and the tuned model must be the one that goes on.
    with patch.dict(os.environ, SCEN_DEVICES=str(device)), patch("scen.tuning.tuner.validate", lambda *_: -1):
        with _timed("staging and extraction"):
            plan = tiny.prepare(store, photos, settings)
        with _timed("text, the frozen epochs and one of tuning"):
            begun = _stop_before_the_last_epoch(store, plan, device)
        with _timed("resuming, the last epoch, calibration and evaluation"):
            run = tiny.pipeline(store, photos, settings)
        assert list(run.history[:-1]) == begun, "it started afresh"
        assert run.device == describe(device)
        show("of that, the tuning epoch with its validation", f"{run.history[-1].seconds:.2f} s")
        with _timed("the final model"):
            final = find_run(store, commands.refit(Runner(store), run.run_id).runs[0])
        images = sorted(photos.glob("*.png"))
        with _timed(f"predicting for {len(images):,} images"):
            predictor = scen.load(final, store=store.uri)
            assert len(predictor.predict(images, topk=1)) == len(images)
        assert predictor.model.backbone, "it is not tuned"
        with _timed("tagging them"):
            tagged = tag(Runner(store), final.run_id, [str(photos)], Tagging()).tagged
        assert tagged and tagged.new == len(images)
    check_predictions(store, final, images[:: len(images) // _COMPARED], device)


def check_predictions(store: Store, run: Run, images: list[Path], device: torch.device) -> None:
    """Every pair's probability is compared, as rounding may swap two ranks."""
    found = []
    for where in (str(device), "cpu"):
        predictor = scen.load(run, store=store.uri, device=where)
        rows = predictor.predict(images, topk=predictor.vocabulary.pair_count, unseen_share=0.3)
        found.append({(row.image, row.state, row.object): row.probability for row in rows})
    there, here = found
    moved = sum(abs(there[key] - here[key]) for key in here) / 2 / len(images)
    show("an image's probability that the CPU gives to other pairs", f"{moved:.4f}")
    assert moved < 0.1, "bfloat16 moves a few hundredths, where random weights tell images apart by little"


def _stop_before_the_last_epoch(store: Store, plan: Plan, device: torch.device) -> list[Epoch]:
    data, images = load_training_data(store, plan, device)
    trainer = start_training(data, config_to_train(plan), 0, images)
    begun = list(islice(trainer.epochs(), trainer.epoch_count - 1))
    save_checkpoint(store, plan.run_id(0), None, trainer)
    return begun


@contextmanager
def _timed(work: str) -> Iterator[None]:
    """Each stage ends with its results on the host, so nothing is left running on the device."""
    started = time.perf_counter()
    yield
    show(work, f"{time.perf_counter() - started:.2f} s")
