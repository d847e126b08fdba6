"""The paper's losses, each averaged over the batch."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, softplus

from scen.model.linear import linear


def contrastive_loss(
    anchors: Tensor,  # [B, D]
    positives: Tensor,  # [B, D], each shares its anchor's state (or object)
    negatives: Tensor,  # [B, B], true where that other anchor is one of this anchor's negatives
    *,
    temperature: float,
) -> Tensor:
    """InfoNCE over unit-length prototypes. An anchor without negatives adds zero."""
    anchors, positives = normalize(anchors, dim=1), normalize(positives, dim=1)
    positive = (anchors * positives).sum(dim=1, keepdim=True)
    negative = linear(anchors, anchors).masked_fill(~negatives, -torch.inf)
    return -(torch.cat([positive, negative], dim=1) / temperature).log_softmax(dim=1)[:, 0].mean()


def discriminator_loss(real: Tensor, virtual: Tensor) -> Tensor:
    """-log D(real) - log(1 - D(virtual)), from logits."""
    return softplus(-real).mean() + softplus(virtual).mean()


def adversarial_loss(virtual: Tensor) -> Tensor:
    """-log D(virtual), from logits: the non-saturating form, which keeps its gradient while D is winning."""
    return softplus(-virtual).mean()
