"""Features on one scale, by the statistics of the training rows."""

import torch
from torch import Tensor

from scen.acceleration import linear

_STATISTICS_ROWS = 65_536


def sample(features: Tensor, most: int = _STATISTICS_ROWS) -> Tensor:
    return features[:: 1 + len(features) // most]


def signed_root(features: Tensor) -> Tensor:
    """The signed square root, which tames the long tails of pooled activations."""
    root = features.detach().abs().sqrt_().copysign_(features.detach())
    if not features.requires_grad:
        return root
    # The true slope is infinite at 0, and one such feature would swamp a tuned backbone's gradient.
    return root + (features - features.detach()) / (2 * root.abs().clamp(min=0.1))


def mean_and_scale(features: Tensor) -> tuple[Tensor, Tensor]:  # [N, F] -> [F], [F]
    spread, mean = torch.std_mean(features, dim=0, correction=0)
    # The floor keeps a nearly constant feature from being blown up into noise.
    return mean, spread + 0.05 * spread.mean() + 1e-12


def variances_and_axes(centred: Tensor) -> tuple[Tensor, Tensor]:  # [N, F] -> [F], [F, F], an axis a column
    """Few rows or dead features leave many variances at 0, on which the solver fails in float32."""
    variances, axes = torch.linalg.eigh((centred.T @ centred / len(centred)).double())
    return variances.clamp(min=0).float(), axes.float()


def principal_axes(centred: Tensor, count: int) -> Tensor:  # [N, F] -> [count, F]
    """Nearly the axes of most variance, by subspace iteration, scaled so that their mean variance is 1."""
    axes, columns = torch.randn(count, centred.shape[1], device=centred.device), centred.T.contiguous()
    for _ in range(2):
        axes = torch.linalg.qr(linear(columns, linear(axes, centred))).Q.T
    projected = linear(centred, axes)
    variances, turn = variances_and_axes(projected)
    # Few rows span few axes. Along the others, new images would meet untrained weights.
    used = variances > 1e-6 * variances.max()
    scaled: Tensor = (turn * used).T @ axes / (variances.mean() + 1e-12).sqrt()
    return scaled
