"""A method on top of its backbone."""

from typing import Any

import torch
from torch import nn

from scen.methods.data import Examples, TrainingData
from scen.methods.protocol import Method

_ROWS_AT_ONCE = 256


class Model(nn.Module):
    """Stored features need no backbone. With one, the data's `features` are that backbone's inputs."""

    def __init__(self, method: Method[Any], backbone: nn.Module | None) -> None:
        super().__init__()
        self.method, self.backbone = method, backbone


def with_features(data: TrainingData, backbone: nn.Module | None, *splits: str) -> TrainingData:
    """The data with what the backbone now gives for these splits."""
    if backbone is None:
        return data
    return data._replace(**{split: _through(backbone, getattr(data, split)) for split in splits})  # type: ignore[arg-type]


@torch.no_grad()
def _through(backbone: nn.Module, examples: Examples) -> Examples:
    backbone.eval()
    return Examples(
        torch.cat([backbone(rows) for rows in examples.features.split(_ROWS_AT_ONCE)]), examples.pairs
    )
