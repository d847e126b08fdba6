"""Training on features in memory, with no store and no Prefect."""

from collections.abc import Iterable

import torch
from numpy.typing import ArrayLike

from scen.devices import open_device, parse_devices
from scen.errors import ScenError
from scen.inference.predictor import Predictor, as_features, as_pairs
from scen.pairs import Vocabulary
from scen.settings import Settings, resolve
from scen.training.data import Rows, TrainingData
from scen.training.deployment import deploy
from scen.training.loop import Trainer


def fit(
    features: ArrayLike,
    labels: Iterable[tuple[str, str]],
    val_features: ArrayLike,
    val_labels: Iterable[tuple[str, str]],
    *,
    preset: str = "default",
    settings: Settings | None = None,
    seed: int = 0,
    device: str | None = None,
) -> Predictor:
    """Train on rows of features and their (state, object) labels.

    Validation chooses the epoch, the bias and the feasible pairs, so it should show seen and unseen pairs.
    """
    config, where = resolve(preset, settings), open_device(parse_devices(device)[0])
    train_names, val_names = as_pairs(labels, "labels"), as_pairs(val_labels, "val_labels")
    states, objects = (tuple(sorted({pair[part] for pair in train_names + val_names})) for part in (0, 1))
    vocabulary = Vocabulary(states=states, objects=objects, seen=())

    def rows(array: ArrayLike, names: list[tuple[str, str]], name: str) -> Rows:
        matrix = as_features(array, name)
        if len(matrix) != len(names):
            raise ScenError(f"`{name}` has {len(matrix)} rows but {len(names)} labels. Give one label a row.")
        return Rows(matrix.to(where), torch.tensor(vocabulary.ids(names), device=where))

    train, val = rows(features, train_names, "features"), rows(val_features, val_names, "val_features")
    vocabulary = Vocabulary(states=states, objects=objects, seen=train.pairs.unique().tolist())
    data = TrainingData(vocabulary, train, val, tuple(val.pairs.unique().tolist()))
    trainer = Trainer(data, config, seed)
    for _ in trainer.epochs():
        pass
    return Predictor(deploy(trainer.best_model(), data))
