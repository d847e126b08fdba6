"""The State Transition Module, which only training uses.

At a high learning rate the two players drive each other's outputs into the thousands and wreck the encoders.
Layer norms bound both.
"""

import torch
from torch import Tensor, nn

from scen.methods.configs import ModelConfig


class Generator(nn.Module):
    """Makes the features of an image that does not exist: one image's state on another's object."""

    def __init__(self, features: int, config: ModelConfig) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2 * config.width, config.stm_hidden),
            nn.ReLU(),
            nn.Linear(config.stm_hidden, features),
            _bound(features, config),
        )

    def forward(self, state: Tensor, object_: Tensor) -> Tensor:  # [B, D], [B, D] -> [B, F]
        virtual: Tensor = self.layers(torch.cat([state, object_], dim=1))
        return virtual


def discriminator(features: int, config: ModelConfig) -> nn.Module:
    """Gives the logit [B, 1] that features are real."""
    hidden = config.stm_hidden
    return nn.Sequential(
        nn.Linear(features, hidden), _bound(hidden, config), nn.LeakyReLU(0.2), nn.Linear(hidden, 1)
    )


def _bound(width: int, config: ModelConfig) -> nn.Module:
    return nn.LayerNorm(width, elementwise_affine=False) if config.layer_norm else nn.Identity()
