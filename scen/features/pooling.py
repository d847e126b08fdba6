"""From a layer's map to a few numbers for each channel."""

import torch
from torch import Tensor

CENTRE_WIDTH = 0.18  # Standard deviation of the centre's weighting, as a share of the image's side.


def pool(maps: Tensor) -> Tensor:  # [B, C, H, W] -> [B, 2C]
    """The mean over the whole image, and over its centre, where the object usually is."""
    rows, columns = (
        torch.exp(-0.5 * (((torch.arange(side, device=maps.device) + 0.5) / side - 0.5) / CENTRE_WIDTH) ** 2)
        for side in maps.shape[2:]
    )
    centre = torch.outer(rows, columns).flatten()
    weights = torch.stack([torch.ones_like(centre), centre])
    return (weights / weights.sum(dim=1, keepdim=True) @ maps.flatten(2).mT).flatten(1)
