"""A linear model beside the encoders, which overfit where images are few."""

import torch
from torch import Tensor

from scen.methods.probe import Probe
from scen.methods.scen.losses import joint_loss


class LinearPath(Probe):
    """The probe, with one softmax over the seen pairs."""

    penalties = (0.1, 0.03, 0.01, 3e-3)

    def loss(self, pairs: Tensor, state_logits: Tensor, object_logits: Tensor) -> Tensor:
        targets = torch.searchsorted(self.seen, pairs)
        return joint_loss(state_logits, object_logits, self.seen, targets, smoothing=0)
