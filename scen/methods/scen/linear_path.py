"""A linear model beside the encoders, which overfit where images are few."""

from copy import deepcopy

import torch
from torch import Tensor

from scen.methods.configs import ProbeConfig
from scen.methods.data import TrainingData
from scen.methods.probe import Probe
from scen.methods.remembering import remembered
from scen.methods.scen.losses import dense_joint_loss, joint_loss
from scen.methods.shape import Shape
from scen.pairs import Vocabulary


class LinearPath(Probe):
    """The probe, with one softmax over the seen pairs."""

    penalties = (0.1, 0.03, 0.01, 3e-3)
    weight: Tensor  # Of its logits, beside the classifiers'.

    def __init__(self, vocabulary: Vocabulary, shape: Shape) -> None:
        super().__init__(ProbeConfig(), vocabulary, shape)
        self.register_buffer("weight", torch.tensor(1.0))
        self.requires_grad_(False)  # It is solved for as training starts.

    def start(self, data: TrainingData) -> None:
        def solved() -> tuple[dict[str, Tensor], dict[str, float]]:
            Probe.start(self, data)
            return deepcopy((self.words.state_dict(), self.chosen))

        given = None if data.chosen is None else tuple(data.chosen.items())
        problem = *data.train, *data.val, data.val_pairs, self.vocabulary, self.shape, self.penalties, given
        words, chosen = remembered(solved, "linear path", *problem)
        self.words.load_state_dict(words)
        self.chosen |= chosen

    def encode(self, features: Tensor) -> Tensor:
        return self.weight * super().encode(features)

    def loss(self, state_logits: Tensor, object_logits: Tensor, pairs: Tensor) -> Tensor:
        # The dense form pays where the seen pairs are many, and over a hundredth of all pairs.
        if len(self.seen) > max(1000, self.vocabulary.pair_count / 100):
            return dense_joint_loss(state_logits, object_logits, self.seen, *self.words_of(pairs))
        targets = torch.searchsorted(self.seen, pairs)
        return joint_loss(state_logits, object_logits, self.seen, targets, smoothing=0)
