"""A linear model beside the encoders, which overfit where images are few."""

import torch
from torch import Tensor

from scen.methods.configs import ProbeConfig
from scen.methods.probe import Probe
from scen.methods.scen.losses import joint_loss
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

    def encode(self, features: Tensor) -> Tensor:
        return self.weight * super().encode(features)

    def loss(self, pairs: Tensor, state_logits: Tensor, object_logits: Tensor) -> Tensor:
        targets = torch.searchsorted(self.seen, pairs)
        return joint_loss(state_logits, object_logits, self.seen, targets, smoothing=0)
