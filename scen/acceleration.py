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
# Older releases of PyTorch cannot name the processor.
_PROCESSOR = getattr(torch.cpu, "get_capabilities", dict)().get("cpu_name", "")  # type: ignore[call-overload]
_HAS_QUICK_MKL = torch.backends.mkl.is_available() and "Intel" in _PROCESSOR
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
        # Changing a view in place, as a ReLU may, makes the backward pass copy all of it several times.
        return product if inputs.ndim == 2 else product.view(*inputs.shape[:-1], -1)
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
        chance = torch.rand_like(inputs, dtype=torch.float32)  # bfloat16 has too few values for a small p.
        return inputs * chance.ge_(self.p).div_(1 - self.p).to(inputs.dtype)


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return product


def _backward_product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`. MKL reads transposed factors as they lie, and oneDNN copies them first."""
    return left @ right if _HAS_QUICK_MKL else _product(left, right.T)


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
            _backward_product(gradient, weight) if for_inputs else None,
            _backward_product(gradient.T, inputs) if for_weight else None,
            gradient.sum(dim=0) if for_bias else None,
        )
