"""Features in memory, on which any method trains in a moment."""

import torch

from scen.methods.data import Examples, TrainingData
from scen.pairs import Vocabulary
from scen.settings import resolve
from scen.training.trainer import Trainer

SCHEDULE = {"train.batch_size": 32, "train.epochs": 4, "train.min_steps": 2}
SMALL = {"model.hidden": 24, "model.width": 12, **SCHEDULE}


def problem(seen=(1, 2, 3, 5, 6, 7), noise=1.0):
    """Each image is its state's vector plus its object's, in noise."""
    torch.manual_seed(0)
    words = torch.randn(6, 10)

    def examples(ids):
        pairs = torch.tensor(ids).repeat(8)
        return Examples(words[pairs // 3] + words[3 + pairs % 3] + noise * torch.randn(len(pairs), 10), pairs)

    vocabulary = Vocabulary(states=tuple("abc"), objects=tuple("xyz"), seen=seen)
    return TrainingData(vocabulary, examples(seen), examples(range(9)), tuple(range(9)))


def train(preset="default", seed=0, data=None, **settings):
    trainer = Trainer(data or problem(), resolve(preset, SMALL | settings), seed)
    list(trainer.epochs())
    return trainer
