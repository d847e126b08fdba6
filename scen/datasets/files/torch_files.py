"""The field's .t7 files, which are written by `torch.save`."""

import io
from typing import IO

from scen.errors import ScenError


def load_t7(data: bytes | IO[bytes], uri: str) -> object:
    """Tensors, text and plain containers only, so that a file cannot run code."""
    import torch

    file = io.BytesIO(data) if isinstance(data, bytes) else data
    try:
        return torch.load(file, map_location="cpu", weights_only=True)
    except Exception:  # A damaged file makes torch raise almost any type.
        raise ScenError(
            f"{uri} is damaged, or holds more than tensors, text, lists and dicts. "
            "Download it again, or save it again with only those."
        ) from None
