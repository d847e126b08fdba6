"""Train one seed from the store's features, and leave the model there."""

import logging
import os
import platform
import time
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from scen import progress
from scen.calibration.cautions import cautions
from scen.calibration.choices import calibrate
from scen.calibration.model import CalibratedModel
from scen.datasets.dataset import open_dataset, read_samples
from scen.devices import describe
from scen.features.cache import load_features, output_width
from scen.features.text import embed_text
from scen.methods.checks import require_same_scores
from scen.methods.data import Examples, TrainingData
from scen.runs.checkpoints import restore_checkpoint, save_checkpoint
from scen.runs.half_precision import load_training_features
from scen.runs.plan import Plan, config_to_train
from scen.runs.run import Run, finished_run, reusable_run, run_key
from scen.runs.weights import restore, serialise
from scen.store.store import Store, sha256
from scen.training.model import Trained
from scen.tuning.loop import Images
from scen.tuning.tuner import Training, start_training

logger = logging.getLogger(__name__)


def load_training_data(store: Store, plan: Plan, device: torch.device) -> tuple[TrainingData, Images | None]:
    """The training and validation rows, on the device. Test rows are never read."""
    dataset = open_dataset(store, plan.dataset)
    train_contents, train_pairs = read_samples(store, dataset, "train")[1:]
    val_contents, val_pairs = read_samples(store, dataset, "val")[1:]

    def examples(features: Tensor, pairs: NDArray[np.int64]) -> Examples:
        return Examples(features.to(device), torch.from_numpy(pairs).to(device))

    val = examples(load_features(store, plan.features, val_contents), val_pairs)
    train = examples(load_training_features(store, plan, train_contents), train_pairs)
    data = TrainingData(dataset.vocabulary, train, val, dataset.pairs["val"], dataset.allowed)
    return with_backbone(store, plan, data, train_contents, val_contents)


def with_backbone(
    store: Store, plan: Plan, data: TrainingData, train: list[str], val: list[str]
) -> tuple[TrainingData, Images | None]:
    """The data with what any backbone offers, and where the images of these contents are."""
    if not (extractor := plan.extractor):
        return data, None
    text = cache(partial(embed_text, store, extractor, data.val.pairs.device)) if extractor.has_text else None
    data = data._replace(output_width=output_width(store, extractor), embed_text=text)
    return data, Images(store, extractor, train, val)


def train_run(store: Store, plan: Plan, seed: int, device: torch.device, force_id: str | None = None) -> Run:
    """Reuse the run, resume it or start it. With `force_id`, only that command's own work is reused."""
    run_id = plan.run_id(seed)
    if run := reusable_run(store, run_id, force_id):
        return run
    config = config_to_train(plan)
    data, images = load_training_data(store, plan, device)
    trainer = start_training(data, config, seed, images)
    train_with_checkpoints(store, run_id, force_id, trainer)
    run, weights = conclude(plan, seed, trainer, force_id)
    store.put("models", weights, ".safetensors")
    if twin := reusable_run(store, run_id, force_id):  # The same command, run twice at once, has one result.
        return twin
    store.write(run_key(run_id), run)
    return finished_run(store, run_id) or run


def train_with_checkpoints(store: Store, run_id: str, force_id: str | None, trainer: Training) -> None:
    restore_checkpoint(store, run_id, force_id, trainer)
    if trainer.history:
        logger.info("Resuming %s after epoch %d", run_id, len(trainer.history))
    interval = float(os.environ.get("SCEN_CHECKPOINT_SECONDS", "30"))
    saved = time.monotonic()
    for epoch in trainer.epochs():
        figure = "accuracy" if epoch.val_auc is None else "AUC"
        note = f"validation {figure} {epoch.val_score:.1f}" if trainer.data.chosen is None else "final model"
        progress.report(f"Training {run_id}", epoch.epoch, trainer.epoch_count, note)
        if time.monotonic() - saved >= interval:
            save_checkpoint(store, run_id, force_id, trainer)
            saved = time.monotonic()


def conclude(plan: Plan, seed: int, trainer: Training, force_id: str | None = None) -> tuple[Run, bytes]:
    """Calibrate the best epoch's model, and give its manifest and its weights."""
    trained = trainer.trained()
    model = calibrate(trained.method, trained.data)
    return record(
        plan,
        seed,
        trained,
        model,
        force_id=force_id,
        history=tuple(trainer.history),
        best_epoch=trainer.best_epoch,
        cautions=cautions(model, trained.data),
    )


def record(
    plan: Plan, seed: int, trained: Trained, model: CalibratedModel, **fields: object
) -> tuple[Run, bytes]:
    """The manifest, with these further fields, and the weights."""
    data, weights = trained.data, serialise(replace(model, backbone=trained.backbone))
    run = Run(
        run_id=plan.run_id(seed),
        config_id=plan.config_id,
        plan=plan,
        seed=seed,
        shape=data.shape,
        vocabulary=data.vocabulary,
        weights=f"models/{sha256(weights)}.safetensors",
        calibration=model.calibration,
        coverage=model.acceptance.points(model.calibration["open"]) if model.acceptance else (),
        device=describe(data.train.pairs.device),
        versions={
            "python": platform.python_version(),
            **{name: version(name) for name in ("scen", "torch", "timm")},
        },
        finished_at=datetime.now(UTC),
        is_tuned=bool(trained.backbone),
        **fields,
    )
    stored = restore(run, weights, data.val.pairs.device, plan.method)
    require_same_scores(model.method, stored.method, data.val.features)
    return run, weights
