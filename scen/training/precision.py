"""Rougher products for a training step, where the hardware has them. Weights and updates stay in float32."""

from contextlib import AbstractContextManager, nullcontext

import torch

from scen.devices import has_bfloat16


def bfloat16(device: torch.device) -> AbstractContextManager[object]:
    """For a forward pass. Its backward pass follows."""
    return torch.autocast(device.type, torch.bfloat16) if has_bfloat16(device) else nullcontext()
