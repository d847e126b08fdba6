"""From a layer's map to a few numbers for each channel."""

import torch
from torch import Tensor

CENTRE_WIDTH = 0.15  # Standard deviation of the centre's weighting, as a share of the image's side.
NARROW = 128  # Layers up to this wide are early ones, whose spread tells texture, and costs few features.


def pool(maps: Tensor) -> Tensor:  # [B, C, H, W] -> [B, 2C or 4C]
    """The mean over the whole image, and over its centre, where the object usually is."""
    rows, columns = ((torch.arange(side, device=maps.device) + 0.5) / side - 0.5 for side in maps.shape[2:])
    centre = (-(rows[:, None] ** 2 + columns**2) / (2 * CENTRE_WIDTH**2)).flatten().softmax(dim=0)
    weights = torch.stack([torch.full_like(centre, 1 / len(centre)), centre])
    places = maps.float().flatten(2).mT
    with torch.autocast("cuda" if maps.is_cuda else "cpu", enabled=False):
        means = weights @ places
        if maps.shape[1] > NARROW:
            return means.flatten(1)
        variances = weights @ places.square() - means.square()
    spreads = variances.clamp(min=1e-20).sqrt() * (variances > 0)  # At 0, a root has no finite gradient.
    return torch.cat([means, spreads], dim=1).flatten(1)
