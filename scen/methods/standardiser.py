"""Features on one scale, by the statistics of the training rows."""

import torch
from torch import Tensor

_STATISTICS_ROWS = 65_536


def sample(features: Tensor) -> Tensor:
    return features[:: 1 + len(features) // _STATISTICS_ROWS]


def mean_and_scale(features: Tensor) -> tuple[Tensor, Tensor]:  # [N, F] -> [F], [F]
    spread, mean = torch.std_mean(features, dim=0, correction=0)
    # The floor keeps a nearly constant feature from being blown up into noise.
    return mean, spread + 0.05 * spread.mean() + 1e-12
