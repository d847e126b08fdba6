"""Training on features in memory, with no store and no Prefect."""

import hashlib
import logging
import os
from collections.abc import Iterable
from pathlib import Path

import torch
from numpy.typing import ArrayLike

from scen.datasets.dataset import Version
from scen.devices import chosen_devices, open_device
from scen.errors import ScenError
from scen.inference.export import new_export
from scen.inference.inputs import as_features, as_pairs
from scen.inference.predictor import Predictor
from scen.methods.catalog import method_name
from scen.methods.data import Examples, TrainingData
from scen.pairs import Vocabulary
from scen.records import digest
from scen.runs.plan import plan_on
from scen.runs.run import Run
from scen.runs.training import conclude
from scen.runs.weights import restore
from scen.settings import Settings, resolve
from scen.training.trainer import Trainer

logger = logging.getLogger(__name__)

Labels = Iterable[tuple[str, str]]


class FittedPredictor(Predictor):
    """A model that is in no store."""

    def __init__(self, run: Run, weights: bytes, device: torch.device) -> None:
        super().__init__(run, restore(run, weights, device, run.plan.method))
        self._run, self._weights = run, weights

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a new or empty folder that `scen.load` opens."""
        with new_export(Path(folder).expanduser(), self._run, self._weights):
            pass


def fit(
    features: ArrayLike,
    labels: Labels,
    val_features: ArrayLike,
    val_labels: Labels,
    *,
    method: str | type | None = None,
    preset: str = "default",
    settings: Settings | None = None,
    seed: int = 0,
    device: str | None = None,
) -> FittedPredictor:
    """Train on rows of features and their (state, object) labels. `method` is a name, or your own class.

    Validation chooses the epoch, the bias and the feasible pairs, so it should show seen and unseen pairs.
    """
    config = resolve(preset, settings, method_name(method) if method else None)
    where = open_device(chosen_devices(device)[0])
    data = _training_data(features, labels, val_features, val_labels, where)
    plan = plan_on(Version(name="memory", fingerprint=_fingerprint(data)), None, config, preset)
    trainer = Trainer(data, config, seed)
    for _ in trainer.epochs():
        pass
    run, weights = conclude(plan, seed, trainer)
    for caution in run.cautions:
        logger.warning("%s", caution)
    return FittedPredictor(run, weights, where)


def _training_data(
    features: ArrayLike, labels: Labels, val_features: ArrayLike, val_labels: Labels, device: torch.device
) -> TrainingData:
    train_names, val_names = as_pairs(labels, "labels"), as_pairs(val_labels, "val_labels")
    states, objects = (tuple(sorted({pair[part] for pair in train_names + val_names})) for part in (0, 1))
    vocabulary = Vocabulary(states=states, objects=objects, seen=())

    def examples(array: ArrayLike, names: list[tuple[str, str]], name: str) -> Examples:
        matrix = as_features(array, name)
        if len(matrix) != len(names):
            raise ScenError(f"`{name}` has {len(matrix)} rows but {len(names)} labels. Give one label a row.")
        return Examples(matrix.to(device), torch.tensor(vocabulary.ids(names), device=device))

    train, val = (
        examples(features, train_names, "features"),
        examples(val_features, val_names, "val_features"),
    )
    vocabulary = Vocabulary(states=states, objects=objects, seen=train.pairs.unique().tolist())
    return TrainingData(vocabulary, train, val, tuple(val.pairs.unique().tolist()))


def _fingerprint(data: TrainingData) -> str:
    parts = [
        hashlib.sha256(part.cpu().contiguous().numpy().data).hexdigest() for part in (*data.train, *data.val)
    ]
    return digest(data.vocabulary, parts)
