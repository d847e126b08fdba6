"""A quicker copy of a backbone, which cannot be trained."""

import logging
from contextlib import suppress
from copy import deepcopy
from itertools import pairwise

import torch
from timm.models import ResNet
from torch import Tensor, nn

from scen.acceleration import accelerate
from scen.features.samples import agree, draw_samples

logger = logging.getLogger(__name__)


def freeze(backbone: nn.Module, device: torch.device) -> nn.Module:
    """In float32. The backbone stays as it is, and on a CPU the two share most of their weights."""
    frozen = shallow_copy(backbone).eval()
    for resnet in [module for module in frozen.modules() if type(module) is ResNet]:
        _fold_batch_norms(resnet)
    accelerate(frozen)
    frozen.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return frozen


class MixedPrecision(nn.Module):
    """A frozen backbone with its products in bfloat16. The residual stream and the pooling keep float32."""

    def __init__(self, frozen: nn.Module) -> None:
        super().__init__()
        self.backbone = shallow_copy(frozen)
        for layer in self.backbone.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                layer.weight.data = layer.weight.bfloat16()  # Or autocast would convert them for each batch.
            if isinstance(layer, nn.Conv2d):  # A convolutional block adds its shortcut to this, in place.
                layer.register_forward_hook(lambda _layer, _inputs, output: output.float())

    def forward(self, pixels: Tensor) -> Tensor:
        with torch.autocast(pixels.device.type, torch.bfloat16):
            features: Tensor = self.backbone(pixels)
        return features.float()


@torch.no_grad()
def mixed_if_faithful(frozen: nn.Module, size: int, device: torch.device) -> nn.Module:
    """In mixed precision if that gives float32's features, and otherwise as it is."""
    mixed, samples = MixedPrecision(frozen), draw_samples(size).to(device)
    expected = frozen(samples)
    with suppress(RuntimeError):  # Some architectures do their own sums with a layer's weights.
        if agree(mixed(samples), expected):
            return mixed
    logger.info("Extracting in float32, as bfloat16 changes this backbone's features")
    return frozen


def shallow_copy(module: nn.Module) -> nn.Module:
    """New layers and parameters, over the same memory."""
    shared = {
        id(weight): nn.Parameter(weight.detach(), requires_grad=False) for weight in module.parameters()
    }
    return deepcopy(module, shared)


def _fold_batch_norms(resnet: nn.Module) -> None:
    """In timm's ResNet, each batch norm is declared right after the convolution that feeds it."""
    for parent in list(resnet.modules()):
        children = list(parent.named_children())
        for (conv_name, conv), (norm_name, norm) in pairwise(children):
            if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(parent, conv_name, nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())
