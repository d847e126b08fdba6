"""The paper's three pools, drawn on the device with static shapes."""

import torch
from torch import Tensor


class PositivePool:
    """For each row, the other rows with its label."""

    def __init__(self, labels: Tensor) -> None:  # [N]
        ordered, self._rows = labels.sort(stable=True)
        self._start = torch.searchsorted(ordered, labels)
        self._count = torch.searchsorted(ordered, labels, right=True) - self._start
        self._place = self._rows.argsort() - self._start

    def draw(self, anchors: Tensor) -> Tensor:  # [B] -> [B]
        """Uniform over the other rows; the anchor itself only when it is alone."""
        count = self._count[anchors]
        chance = torch.randint(2**40, anchors.shape, device=anchors.device)
        shift = 1 + chance % (count - 1).clamp(min=1)
        return self._rows[self._start[anchors] + (self._place[anchors] + shift) % count]


def draw_negatives(
    states: Tensor,  # [B]
    objects: Tensor,  # [B]
    count: int,
) -> Tensor:  # [B, B]
    """Marks, for each anchor, up to `count` of the other anchors that differ in state and in object."""
    irrelevant = (states[:, None] != states) & (objects[:, None] != objects)
    if count >= len(states):
        return irrelevant
    chance = torch.rand(irrelevant.shape, device=states.device)
    chosen = chance.masked_fill(~irrelevant, -1).topk(count, dim=1, sorted=False).indices
    return torch.zeros_like(irrelevant).scatter(1, chosen, True) & irrelevant
