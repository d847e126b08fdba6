"""Train one seed from the store's features, and leave the model there."""

import logging
import os
import platform
import time
from datetime import UTC, datetime
from importlib.metadata import version

import torch
from safetensors.torch import save

from scen import progress
from scen.datasets.dataset import open_dataset, read_samples
from scen.devices import describe
from scen.features.cache import load_features
from scen.pairs import Split
from scen.runs.checkpoints import restore_checkpoint, save_checkpoint
from scen.runs.plan import Plan, require_same_code
from scen.runs.run import Run, finished_run, run_key
from scen.store.store import Store
from scen.training.data import Rows, TrainingData
from scen.training.deployment import deploy
from scen.training.loop import Trainer

logger = logging.getLogger(__name__)


def load_training_data(store: Store, plan: Plan, device: torch.device) -> TrainingData:
    """The training and validation rows, on the device. Test rows are never read."""
    require_same_code(plan)
    dataset = open_dataset(store, plan.dataset)

    def rows(split: Split) -> Rows:
        samples = read_samples(store, dataset, split)
        features = load_features(store, plan.features, samples.contents)
        return Rows(features.to(device), torch.from_numpy(samples.pairs).to(device))

    text = None
    if plan.extractor and plan.extractor.has_text:
        from scen.features.text import embed_names

        text = embed_names(store, plan.extractor, dataset.vocabulary, device).to(device)
    return TrainingData(
        dataset.vocabulary, rows("train"), rows("val"), dataset.pairs["val"], dataset.allowed, text
    )


def train_run(store: Store, plan: Plan, seed: int, device: torch.device, attempt: str | None = None) -> Run:
    """Reuse the run, resume it or start it. With `attempt`, only that attempt's work is reused."""
    run_id = plan.run_id(seed)
    if run := finished_run(store, run_id, attempt):
        return run
    data = load_training_data(store, plan, device)
    trainer = Trainer(data, plan.config, seed)
    restore_checkpoint(store, run_id, attempt, trainer)
    if trainer.history:
        logger.info("Resuming %s after epoch %d", run_id, len(trainer.history))

    interval = float(os.environ.get("SCEN_CHECKPOINT_SECONDS", "30"))
    saved = time.monotonic()
    for epoch in trainer.epochs():
        progress.report(
            f"Training {run_id}", epoch.epoch, trainer.epoch_count, f"validation {epoch.merit:.1f}"
        )
        if time.monotonic() - saved >= interval:
            save_checkpoint(store, run_id, attempt, trainer)
            saved = time.monotonic()

    deployed = deploy(trainer.best_model(), data)
    run = Run(
        run_id=run_id,
        config_id=plan.config_id,
        plan=plan,
        seed=seed,
        attempt=attempt,
        vocabulary=data.vocabulary,
        weights=store.put("models", save(deployed.tensors()), ".safetensors"),
        calibration=deployed.calibration,
        history=tuple(trainer.history),
        best_epoch=trainer.best_epoch,
        device=describe(device),
        versions={
            "python": platform.python_version(),
            **{name: version(name) for name in ("scen", "torch", "timm")},
        },
        finished_at=datetime.now(UTC),
    )
    if attempt:
        store.write(run_key(run_id), run)
    return store.finish(run_key(run_id), run)
