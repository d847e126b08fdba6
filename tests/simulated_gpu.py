"""A GPU that computes on the CPU, so that the code for CUDA runs with real numbers where there is none.

Tensors stay plain, and their storage is marked. A marked one says that it is on cuda:0, and each call is held
to CUDA's rules of placement. It shows nothing of kernels, streams or memory, nor of the backward pass.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")

# These take tensors from anywhere, and what they give lies with the first.
_ACROSS = {"copy_", "_foreach_copy_", "view_as", "expand_as", "reshape_as", "new_tensor", "__set__"}
_ACROSS |= {"_has_compatible_shallow_copy_type", "tensor_split"}
# A scalar on the CPU may join the GPU's tensors, except in these.
_NO_SCALARS = {"stack", "_fused_adamw_", "isin", "searchsorted", "equal"}
_PRODUCTS = {"matmul", "__matmul__", "__rmatmul__", "mm", "mv", "bmm", "addmm", "dot", "linear"}
_NAMING = {"device", "_parse_to"}  # They name a device, and make nothing on it.


def _tensors(*values):
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, list | tuple | dict):
            found += _tensors(*value.values() if isinstance(value, dict) else value)
    return found


def _is_there(tensor):
    return hasattr(tensor.untyped_storage(), "is_simulated")


def _marked(result):
    for tensor in _tensors(result):
        tensor.untyped_storage().is_simulated = True
    return result


def _moved(tensor, there):
    if _is_there(tensor) == there:
        return tensor
    return _marked(tensor.clone()) if there else tensor.clone()


def _to(tensor, *args, **kwargs):
    copy = kwargs.pop("copy", False)
    if args and isinstance(args[0], Tensor):
        args = (GPU if _is_there(args[0]) else CPU, args[0].dtype)
    device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs) if args or kwargs else [None] * 4
    if device and device.type == "meta":
        return tensor.to(device)
    result = tensor.to(dtype=dtype, copy=copy, memory_format=layout or torch.preserve_format)
    result = _marked(result) if _is_there(tensor) else result
    return _moved(result, device.type == "cuda") if device else result


def _check(name, function, args, kwargs):
    """For a call that has a tensor on the GPU, or makes one."""
    if name in ("numpy", "__array__") and not kwargs.get("force"):
        raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
    if getattr(function, "_qualified_op_name", "").startswith("mkldnn"):
        raise NotImplementedError(f"Could not run '{function}' with arguments from the 'CUDA' backend.")
    if kwargs.get("generator"):
        raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
    if name in _PRODUCTS and not args[0].is_floating_point():
        raise NotImplementedError(f'"addmm_cuda" not implemented for {args[0].dtype}')
    if name in ("__getitem__", "__setitem__"):  # Indices may be on the CPU, and a slice is set by copying.
        advanced = any(index.ndim for index in _tensors(args[1]))
        operands = [args[0], *_tensors(args[2:])] if advanced else []
        mixed = advanced and not _is_there(args[0])
    else:
        operands, mixed = [] if name in _ACROSS else _tensors(args, kwargs), False
    if mixed or any(not _is_there(each) and (each.ndim or name in _NO_SCALARS) for each in operands):
        raise RuntimeError(f"Expected all tensors to be on the same device, but {name} found cuda:0 and cpu!")


class _Placement(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__":
            return _attribute(function, args[0])
        if name in _NAMING:
            return function(*args, **kwargs)
        if name in ("to", "cuda", "cpu", "type_as"):
            return _to(args[0], name) if name in ("cuda", "cpu") else _to(*args, **kwargs)
        if name == "__deepcopy__":
            return _marked(function(*args)) if _is_there(args[0]) else function(*args)
        if (device := kwargs.get("device")) is not None and torch.device(device).type != "meta":
            there = torch.device(device).type == "cuda"
            if there:
                _check(name, function, (), {"generator": kwargs.get("generator")})
            result = function(*args, **kwargs | {"device": CPU})
            return _moved(result, there)
        if not any(map(_is_there, _tensors(args, kwargs))):
            return function(*args, **kwargs)
        if name == "tensor":
            return function(*args, **kwargs)
        _check(name, function, args, kwargs)
        mixed = torch.is_autocast_enabled("cuda")
        with torch.autocast("cpu", torch.bfloat16, cache_enabled=False) if mixed else nullcontext():
            result = function(*args, **kwargs)
        follows_first = name in _ACROSS or name == "__getitem__"
        return result if follows_first and not _is_there(_tensors(args)[0]) else _marked(result)


def _attribute(getter, tensor):
    value = getter(tensor)
    if not _is_there(tensor):
        return value
    return {"device": GPU, "is_cuda": True, "is_cpu": False}.get(getter.__self__.__name__, _marked(value))


@contextmanager
def simulated_gpu():
    """In this thread, `cuda` is a card with bfloat16."""
    card = {
        "device_count": lambda: 1,
        "get_device_name": lambda *_: "simulated",
        "get_device_capability": lambda *_: (9, 0),
        "is_bf16_supported": lambda *_, **__: True,
        "default_generators": (torch.default_generator,),
        "get_rng_state": lambda *_: torch.get_rng_state(),
        "set_rng_state": lambda state, *_: torch.set_rng_state(state),
        "synchronize": lambda *_: None,
    }
    with ExitStack() as stack:
        stack.enter_context(patch.multiple(torch.cuda, **card))
        stack.enter_context(patch("torch.cuda.amp.common.amp_definitely_not_available", lambda: False))
        stack.enter_context(_Placement())
        yield GPU
