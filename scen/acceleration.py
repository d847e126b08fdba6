"""Quicker layers for processors, swapped into a plain PyTorch model from outside.

PyTorch sends float32 products to MKL, which runs at half speed on AMD processors, and they are most of the
time that training takes. These go through oneDNN.
"""

from typing import Any

import torch
from torch import Tensor, nn

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith(
    "AVX"
)
_MIN_MULTIPLICATIONS = 2**21  # Below this, the call costs more than it saves.


def accelerate(network: nn.Module) -> None:
    """Change plain layers, in place, into quicker ones with the same weights."""
    for module in network.modules():
        if quicker := {nn.Linear: Linear, nn.Dropout: Dropout}.get(type(module)):
            module.__class__ = quicker


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`inputs @ weight.T + bias`."""
    if _suits_onednn(inputs) and inputs.numel() * len(weight) >= _MIN_MULTIPLICATIONS:
        product: Tensor = _OneDnnLinear.apply(inputs.flatten(0, -2), weight, bias)
        return product.view(*inputs.shape[:-1], -1)
    return nn.functional.linear(inputs, weight, bias)


def _suits_onednn(inputs: Tensor) -> bool:
    float32 = inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return _HAS_ONEDNN and inputs.is_cpu and float32 and not torch.compiler.is_exporting()


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return linear(inputs, self.weight, self.bias)


class Dropout(nn.Dropout):
    """PyTorch's own takes several times as long on a CPU."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not (self.training and 0 < self.p < 1):
            return super().forward(inputs)
        return inputs * torch.rand_like(inputs).ge_(self.p).div_(1 - self.p)


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return product


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        inputs, weight = inputs.contiguous(), weight.contiguous()
        ctx.save_for_backward(inputs, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        for_inputs, for_weight, for_bias = ctx.needs_input_grad
        return (
            _product(gradient, weight.T) if for_inputs else None,
            _product(gradient.T, inputs.T) if for_weight else None,
            gradient.sum(dim=0) if for_bias else None,
        )
