"""Whether a quicker form of a backbone gives its features.

It is tried on drawn images, not the user's, so that the choice is the same for every dataset.
"""

import torch
from torch import Tensor, nn

# Features share float32's key down to 0.999. Photos can lose several times as much as the samples do.
LEAST_COSINE = 0.9998


def draw_samples(size: int) -> Tensor:  # [2, S, S, 3]
    """A scene of blurred colours with grain, and a piece of it on white, as in a catalogue."""
    generator = torch.Generator().manual_seed(0)
    colours = nn.functional.interpolate(torch.rand(1, 3, 6, 6, generator=generator), size, mode="bilinear")
    scene = 0.9 * colours[0].permute(1, 2, 0) + 0.1 * torch.rand(size, size, 3, generator=generator)
    product, middle = torch.ones_like(scene), slice(size // 4, -size // 4)
    product[middle, middle] = scene[middle, middle]
    return (255 * torch.stack([scene, product])).byte()


def agree(features: Tensor, expected: Tensor) -> bool:
    return bool(torch.cosine_similarity(features, expected, dim=-1).min() >= LEAST_COSINE)
