"""Quicker layers for processors, swapped into a plain PyTorch model from outside.

PyTorch sends float32 products to MKL, which runs at half speed on AMD processors, and they are most of the
time that training takes. These go through oneDNN, in bfloat16 while a layer learns on hardware that has it.
"""

from typing import Any

import torch
from torch import Tensor, nn

from scen.devices import has_bfloat16

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith(
    "AVX"
)
# Older releases of PyTorch cannot name the processor.
_PROCESSOR = getattr(torch.cpu, "get_capabilities", dict)().get("cpu_name", "")  # type: ignore[call-overload]
_HAS_QUICK_MKL = torch.backends.mkl.is_available() and "Intel" in _PROCESSOR
_HAS_BFLOAT16 = _HAS_ONEDNN and has_bfloat16(torch.device("cpu"))
_MIN_MULTIPLICATIONS = 2**21  # Below this, the call costs more than it saves.
_MIN_FOR_BFLOAT16 = 2**24  # Smaller products are too brief to repay converting their factors.


def accelerate(network: nn.Module) -> None:
    """Change plain layers, in place, into quicker ones with the same weights."""
    for module in network.modules():
        if quicker := {nn.Linear: Linear, nn.Dropout: Dropout}.get(type(module)):
            module.__class__ = quicker


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None, *, rough: bool = False) -> Tensor:
    """`inputs @ weight.T + bias`. With `rough`, a large product may be in bfloat16, as may its gradients."""
    if _suits_onednn(inputs) and (size := inputs.numel() * len(weight)) >= _MIN_MULTIPLICATIONS:
        dtype = torch.bfloat16 if rough and _HAS_BFLOAT16 and size >= _MIN_FOR_BFLOAT16 else torch.float32
        product: Tensor = _OneDnnLinear.apply(inputs.flatten(0, -2), weight, bias, dtype)
        # Changing a view in place, as a ReLU may, makes the backward pass copy all of it several times.
        return product if inputs.ndim == 2 else product.view(*inputs.shape[:-1], -1)
    return nn.functional.linear(inputs, weight, bias)


def _suits_onednn(inputs: Tensor) -> bool:
    float32 = inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return _HAS_ONEDNN and inputs.is_cpu and float32 and not torch.compiler.is_exporting()


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        is_learning = self.training and self.weight.requires_grad and torch.is_grad_enabled()
        return linear(inputs, self.weight, self.bias, rough=is_learning)


class Dropout(nn.Dropout):
    """PyTorch's own takes several times as long on a CPU."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not (self.training and 0 < self.p < 1):
            return super().forward(inputs)
        return inputs * torch.rand_like(inputs).ge_(self.p).div_(1 - self.p)


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return product


def _backward_product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`. MKL reads transposed factors as they lie, and oneDNN copies them first."""
    if _HAS_QUICK_MKL and left.dtype == torch.float32:
        return left @ right
    return _product(left, right.T).float()


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Tensor:
        inputs, weight = inputs.to(dtype).contiguous(), weight.to(dtype).contiguous()
        ctx.save_for_backward(inputs, weight)
        return _product(inputs, weight, None if bias is None else bias.to(dtype)).float()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        for_inputs, for_weight, for_bias, _ = ctx.needs_input_grad
        rounded = gradient.to(inputs.dtype)
        return (
            _backward_product(rounded, weight) if for_inputs else None,
            _backward_product(rounded.T, inputs) if for_weight else None,
            gradient.sum(dim=0) if for_bias else None,
            None,
        )
