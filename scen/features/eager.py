"""A backbone on PyTorch: on a GPU, and for a few images on any processor."""

from collections.abc import Generator, Iterator
from itertools import islice

import torch
from torch import Tensor, nn

from scen.devices import is_out_of_memory
from scen.features.frozen import MixedPrecision, freeze, mixed_if_faithful
from scen.features.pixels import Decoded, stacked

_ROWS = 8  # Batches are padded to a multiple of this, as a library's rounding follows the batch's shape.


class Eager:
    def __init__(self, backbone: nn.Module, size: int, device: torch.device, *, bfloat16: bool) -> None:
        frozen = freeze(backbone, device)
        self._frozen = mixed_if_faithful(frozen, size, device) if bfloat16 else frozen
        self._device = device
        # Small batches stay in a processor's cache; a GPU needs large ones.
        self._batch_size = _ROWS if device.type == "cpu" else 128

    def batches(self, images: Iterator[Decoded]) -> Generator[tuple[list[str], Tensor]]:
        first = True
        while batch := list(islice(images, self._batch_size)):
            # Whoever asks about one image waits for one. In float32, its rounding is too small to matter.
            alone = first and len(batch) == 1 and not isinstance(self._frozen, MixedPrecision)
            yield [image.name for image in batch], self._features(batch, 1 if alone else _ROWS)
            first = False

    @torch.no_grad()
    def _features(self, batch: list[Decoded], rows: int) -> Tensor:
        """When memory runs out, this batch and all later ones are halved."""
        parts, done = [], 0
        while part := batch[done : done + self._batch_size]:
            padded = torch.from_numpy(stacked(part, min(rows, self._batch_size)))
            try:
                parts.append(self._frozen(padded.to(self._device))[: len(part)])
                done += len(part)
            except (RuntimeError, MemoryError) as error:
                if len(padded) == 1 or not is_out_of_memory(error):
                    raise
                self._batch_size //= 2
        return torch.cat(parts)
