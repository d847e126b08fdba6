"""Where computation runs."""

import logging
import os
import re
import shutil
import warnings
from typing import TYPE_CHECKING

from scen.errors import ScenError

if TYPE_CHECKING:
    import torch

logger = logging.getLogger("scen.devices")

_FULL = re.compile("can't allocate memory|out of memory|MemoryAllocation|_ALLOC(ATION)?_FAILED")
_INSTALL_CUDA = "Install a build of PyTorch that has CUDA"
_MATCH_CUDA = (
    "Builds for CUDA 13, as on PyPI, need NVIDIA's driver 580 and a Turing or newer card. With less: "
    "pip install --force-reinstall torch torchvision --index-url https://download.pytorch.org/whl/cu126"
)


def parse_devices(text: str | None) -> list[str]:
    """'0,2' means those GPUs; 'auto', or nothing, the first GPU if there is one."""
    names = [name.strip().lower() for name in (text or "auto").split(",")]
    for name in names:
        if name not in ("auto", "cpu", "cuda") and not name.removeprefix("cuda:").isdecimal():
            raise ScenError(f"'{name}' is not a device. Give cpu, cuda, or GPU numbers such as 0,2,3.")
    return [f"cuda:{name}" if name.isdecimal() else name for name in names]


def chosen_devices(text: str | None = None) -> list[str]:
    """Those given, or else those in SCEN_DEVICES."""
    return parse_devices(text or os.environ.get("SCEN_DEVICES"))


def open_device(name: str) -> torch.device:
    """A device that has been seen to work. 'auto' says why, when it passes over a GPU."""
    import torch

    if name == "cpu" or (name == "auto" and not _has_gpu()):
        return torch.device("cpu")
    device = torch.device("cuda", 0) if name == "auto" else find_gpu(name)
    if not (fault := _fault(device)):
        return device
    if name != "auto":
        raise ScenError(f"{fault} Or use --devices cpu.")
    logger.warning("Using the CPU. %s", fault)
    return torch.device("cpu")


def find_gpu(name: str) -> torch.device:
    """Unlike opening a GPU, this takes none of its memory."""
    import torch

    index, count = torch.device(name).index or 0, torch.cuda.device_count()
    if index >= count:
        remedy = "Check the driver and CUDA_VISIBLE_DEVICES" if torch.version.cuda else _INSTALL_CUDA
        raise ScenError(f"There is no GPU {index}: PyTorch finds {count}. {remedy}, or use --devices cpu.")
    return torch.device("cuda", index)


def _has_gpu() -> bool:
    import torch

    # A build without CUDA counts no GPU, whatever the machine has.
    return bool(torch.cuda.device_count() or (not torch.version.cuda and shutil.which("nvidia-smi")))


def _fault(gpu: torch.device) -> str | None:
    """Why a GPU cannot be used. An old driver or card is counted like any other, and fails only at work."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):  # PyTorch's own, on the same matter.
            torch.ones(1, device=gpu).add(1).item()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        if is_out_of_memory(error):
            raise ScenError(f"GPU {gpu.index} is full. Free it, or choose another with --devices.") from None
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        remedy = _MATCH_CUDA if torch.version.cuda else _INSTALL_CUDA
        return f"PyTorch {torch.__version__} cannot use GPU {gpu.index} ({cause}). {remedy}."
    return None


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has it. PyTorch emulates it elsewhere, more slowly than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and (
        torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    )


def available_cores() -> int:
    """Those that this process may run on, which on a shared machine are not all."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def is_out_of_memory(error: BaseException) -> bool:
    import torch

    # Only PyTorch's allocator for GPUs has a class for it. The driver and the libraries have only texts.
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and bool(_FULL.search(str(error)))


def describe(device: torch.device) -> str:
    import torch

    return f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else str(device)
