"""The paper's losses, each averaged over the batch."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, nll_loss, rms_norm, softplus


def contrastive_loss(
    anchors: Tensor,  # [B, D]
    positives: Tensor,  # [B, D], each shares its anchor's state (or object)
    negatives: Tensor,  # [B, B], true where that other anchor is one of this anchor's negatives
    *,
    temperature: float,
) -> Tensor:
    """InfoNCE over unit-length prototypes. An anchor without negatives adds zero."""
    width = anchors.shape[1]
    # The length is the root of the width, by one kernel on a GPU where `normalize` and its gradient take 16.
    anchors, positives = (rms_norm(each, [width], eps=1e-12) for each in (anchors, positives))
    positive = (anchors * positives).sum(dim=1, keepdim=True)
    negative = (anchors @ anchors.T).masked_fill(~negatives, -torch.inf)
    logits = torch.cat([positive, negative], dim=1) / (width * temperature)
    return cross_entropy(logits, logits.new_zeros(len(logits), dtype=torch.int64))


def classifier_loss(
    state_logits: Tensor,  # [B, S]
    object_logits: Tensor,  # [B, O]
    states: Tensor,  # [B]
    objects: Tensor,  # [B]
    *,
    smoothing: float,
) -> Tensor:
    state_loss = cross_entropy(state_logits, states, label_smoothing=smoothing)
    return state_loss + cross_entropy(object_logits, objects, label_smoothing=smoothing)


def joint_loss(
    state_logits: Tensor,  # [B, S]
    object_logits: Tensor,  # [B, O]
    seen: Tensor,  # [P], sorted pair ids
    targets: Tensor,  # [B], places in `seen`
    *,
    smoothing: float,
) -> Tensor:
    """One softmax over the seen pairs. A departure from the paper.

    Separate softmaxes reward the state classifier for guessing from the object, which is what fails on an
    unseen pair. Here the list of pairs explains what goes with what, and unseen pairs are never wrong.
    """
    count = object_logits.shape[1]
    # Whole rows are the quick thing to gather, so pairs come first.
    by_state, by_object = state_logits.T.contiguous(), object_logits.T.contiguous()
    logits = by_state.index_select(0, seen // count) + by_object.index_select(0, seen % count)
    return cross_entropy(logits[None], targets[None], label_smoothing=smoothing)


def dense_joint_loss(
    state_logits: Tensor,  # [B, S]
    object_logits: Tensor,  # [B, O]
    seen: Tensor,  # [P], pair ids
    states: Tensor,  # [B]
    objects: Tensor,  # [B]
) -> Tensor:
    """`joint_loss` without smoothing, by a matrix product, so that no pair needs a logit of its own."""
    logits = [(each - each.detach().amax(1, keepdim=True)).double() for each in (state_logits, object_logits)]
    by_state, by_object = (each.clamp(min=-300).exp() for each in logits)  # Or their product could be 0.
    is_seen = by_state.new_zeros(by_state.shape[1] * by_object.shape[1]).index_fill_(0, seen, 1)
    total = ((by_state @ is_seen.view(by_state.shape[1], -1)) * by_object).sum(dim=1)
    return (total.log().mean() + nll_loss(logits[0], states) + nll_loss(logits[1], objects)).float()


def discriminator_loss(real: Tensor, virtual: Tensor) -> Tensor:
    """-log D(real) - log(1 - D(virtual)), from logits."""
    return softplus(-real).mean() + softplus(virtual).mean()


def adversarial_loss(virtual: Tensor) -> Tensor:
    """-log D(virtual), from logits: the non-saturating form, which keeps its gradient while D is winning."""
    return softplus(-virtual).mean()
