"""Where computation runs."""

from typing import TYPE_CHECKING

from scen.errors import ScenError

if TYPE_CHECKING:
    import torch


def parse_devices(text: str | None) -> list[str]:
    """'0,2' means those GPUs; 'auto', or nothing, the first GPU if there is one."""
    names = [name.strip().lower() for name in (text or "auto").split(",")]
    for name in names:
        if name not in ("auto", "cpu", "cuda") and not name.removeprefix("cuda:").isdecimal():
            raise ScenError(f"'{name}' is not a device. Give cpu, cuda, or GPU numbers such as 0,2,3.")
    return [f"cuda:{name}" if name.isdecimal() else name for name in names]


def open_device(name: str) -> "torch.device":
    import torch

    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type != "cuda":
        return device
    index, count = device.index or 0, torch.cuda.device_count()
    if index >= count:
        raise ScenError(
            f"There is no GPU {index}: PyTorch finds {count}. "
            "Check the driver and CUDA_VISIBLE_DEVICES, or use --devices cpu."
        )
    return torch.device("cuda", index)


def is_out_of_memory(error: BaseException) -> bool:
    import torch

    # PyTorch's error for a full GPU has a class; its error for full main memory has only a text.
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error)


def describe(device: "torch.device") -> str:
    import torch

    return f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else str(device)
