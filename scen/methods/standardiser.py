"""Features on one scale, by the statistics of the training rows."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from scen.acceleration import linear

_STATISTICS_ROWS = 65_536
_COLUMNS_AT_ONCE = 64


def sample(features: Tensor, most: int = _STATISTICS_ROWS) -> Tensor:
    return features[:: 1 + len(features) // most]


def signed_root(features: Tensor) -> Tensor:
    """The signed square root, which tames the long tails of pooled activations."""
    root = features.detach().abs().sqrt_().copysign_(features.detach())
    if not features.requires_grad:
        return root
    # The true slope is infinite at 0, and one such feature would swamp a tuned backbone's gradient.
    return root + (features - features.detach()) / (2 * root.abs().clamp(min=0.1))


def mean_and_scale(
    features: Tensor,  # [N, F], in single or half precision
    transform: Callable[[Tensor], Tensor] = lambda values: values,
) -> tuple[Tensor, Tensor]:  # [F], [F]
    parts = (transform(part.float()) for part in features.split(_COLUMNS_AT_ONCE, dim=1))
    spreads, means = zip(*(torch.std_mean(part, dim=0, correction=0) for part in parts), strict=True)
    return torch.cat(means), scale_of(torch.cat(spreads))


def scale_of(spread: Tensor) -> Tensor:  # [F] -> [F]
    """The floor keeps a nearly constant feature from being blown up into noise."""
    return spread + 0.05 * spread.mean() + 1e-12


def variances_and_axes(centred: Iterable[Tensor]) -> tuple[Tensor, Tensor]:  # [F], [F, F], an axis a column
    """Of blocks of rows [n, F].

    Few rows or dead features leave many variances at 0, on which the solver fails in float32.
    """
    products, count = torch.tensor(0.0), 0
    for rows in centred:
        products, count = products + rows.T @ rows, count + len(rows)
    variances, axes = torch.linalg.eigh((products / count).double())
    return variances.clamp(min=0).float(), axes.float()


def principal_axes(centred: Tensor, count: int) -> Tensor:  # [N, F] -> [count, F]
    """Nearly the axes of most variance, by subspace iteration, scaled so that their mean variance is 1."""
    start = torch.randn(count, centred.shape[1], generator=torch.Generator().manual_seed(0))  # For any seed.
    axes, columns = start.to(centred.device), centred.T.contiguous()
    for _ in range(2):
        axes = torch.linalg.qr(linear(columns, linear(axes, centred))).Q.T
    projected = linear(centred, axes)
    variances, turn = variances_and_axes([projected])
    # Few rows span few axes. Along the others, new images would meet untrained weights.
    used = variances > 1e-6 * variances.max()
    scaled: Tensor = (turn * used).T @ axes / (variances.mean() + 1e-12).sqrt()
    return scaled
