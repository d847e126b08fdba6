"""The State Transition Module, which only training uses."""

import torch
from torch import Tensor, nn

from scen.config import ModelConfig
from scen.model.linear import Linear


class Generator(nn.Module):
    """Makes the features of an image that does not exist: one image's state on another's object."""

    def __init__(self, features: int, config: ModelConfig) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            Linear(2 * config.width, config.stm_hidden), nn.ReLU(), Linear(config.stm_hidden, features)
        )

    def forward(self, state: Tensor, object_: Tensor) -> Tensor:  # [B, D], [B, D] -> [B, F]
        virtual: Tensor = self.layers(torch.cat([state, object_], dim=1))
        return virtual


def discriminator(features: int, config: ModelConfig) -> nn.Module:
    """Gives the logit [B, 1] that features are real."""
    return nn.Sequential(Linear(features, config.stm_hidden), nn.LeakyReLU(0.2), Linear(config.stm_hidden, 1))
