"""From a layer's map to a few numbers for each channel."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

CENTRE_WIDTH = 0.15  # Standard deviation of the centre's weighting, as a share of the image's side.
NARROW = 128  # Layers up to this wide are early ones, whose spread tells texture, and costs few features.


def pool(maps: Tensor) -> Tensor:  # [B, C, H, W] -> [B, 2C or 4C]
    """The mean over the whole image, and over its centre, where the object usually is."""
    weights = torch.from_numpy(_weights(*map(int, maps.shape[2:]))).to(maps.device, non_blocking=True)
    places = maps.float().flatten(2)
    means = _means(places, weights)
    if maps.shape[1] > NARROW:
        return means.flatten(1)
    # About the mean, or rounding to bfloat16 would leave nothing of a small spread.
    variances = _means((places - means[:, 0, :, None]).square(), weights) - (means - means[:, :1]).square()
    spreads = variances.clamp(min=1e-20).sqrt() * (variances > 0)  # At 0, a root has no finite gradient.
    return torch.cat([means, spreads], dim=1).flatten(1)


def _means(places: Tensor, weights: Tensor) -> Tensor:  # [B, C, H * W], [2, H * W] -> [B, 2, C]
    """OpenVINO and PyTorch are each slower in the other's order."""
    if torch.compiler.is_exporting():
        return (places @ weights.t()).transpose(1, 2)
    with torch.autocast("cuda" if places.is_cuda else "cpu", enabled=False):
        return weights @ places.transpose(1, 2)


def _weights(height: int, width: int) -> NDArray[np.float32]:  # [2, H * W]
    """In NumPy, so that a trace holds constants. OpenVINO's streams each redo a constant softmax in place."""
    rows, columns = ((np.arange(side) + 0.5) / side - 0.5 for side in (height, width))
    centre = np.exp(-(rows[:, None] ** 2 + columns**2) / (2 * CENTRE_WIDTH**2)).flatten()
    return np.stack([np.full_like(centre, 1 / len(centre)), centre / centre.sum()]).astype(np.float32)
