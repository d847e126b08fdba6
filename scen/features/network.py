"""Image files in, feature rows out, with fetching and decoding overlapped with inference."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import cached_property
from itertools import islice
from threading import Semaphore

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from scen.devices import available_cores, has_bfloat16, is_out_of_memory
from scen.errors import ScenError, StorageUnavailableError
from scen.features.extractor import Extractor
from scen.features.frozen import MixedPrecision, freeze, mixed_if_faithful
from scen.features.pixels import to_pixels
from scen.read_ahead import read_ahead

ImageSource = Callable[[], bytes] | Image.Image
Pixels = NDArray[np.uint8]  # [S, S, 3]

_ROWS = 8  # Batches are padded to a multiple of this, as a library's rounding follows the batch's shape.
_FETCHERS = 16  # Threads beyond the decoders, which wait for storage.


class Network:
    """Runs any module that turns pixels [B, S, S, 3] into features [B, F].

    The module is left as it is. A quicker copy is made for the first image, so set its weights before that.
    """

    def __init__(self, extractor: Extractor, backbone: nn.Module, device: torch.device) -> None:
        self.backbone = backbone
        self._extractor = extractor
        self._device = device
        # Small batches stay in a processor's cache; a GPU needs large ones.
        self._batch_size = _ROWS if device.type == "cpu" else 128

    def embed(
        self,
        images: Iterable[tuple[str, ImageSource]],
        on_unreadable: Callable[[str, str], object] | None = None,
    ) -> Iterator[tuple[list[str], Tensor]]:
        """Batches of names and features [B, F], in order.

        `on_unreadable` is called, on the caller's thread, with the name of each image that cannot be fetched
        or decoded, and the reason. Without it, they raise after the last batch. Storage that is down raises.
        """
        problems: list[str] = []
        report = on_unreadable or (lambda name, reason: problems.append(f"{name}: {reason}"))
        with closing(self._decode(images, report)) as decoded:
            first = True
            while batch := list(islice(decoded, self._batch_size)):
                names, pixels = zip(*batch, strict=True)
                # Whoever asks about one image waits for one. In float32, its rounding is too small to matter.
                alone = first and len(batch) == 1 and not isinstance(self._frozen, MixedPrecision)
                yield list(names), self._features(list(pixels), 1 if alone else _ROWS)
                first = False
        if problems:
            raise ScenError("\n  ".join([f"Cannot read {len(problems)} of the images:", *sorted(problems)]))

    @cached_property
    def _frozen(self) -> nn.Module:
        frozen = freeze(self.backbone, self._device)
        # The field's crop is for features that match the field's own, which leaves no room for rounding.
        if has_bfloat16(self._device) and not self._extractor.crop:
            return mixed_if_faithful(frozen, self._extractor.size, self._device)
        return frozen

    @torch.no_grad()
    def _features(self, pixels: list[Pixels], rows: int) -> Tensor:
        """When memory runs out, this batch and all later ones are halved."""
        frozen, parts, done = self._frozen, [], 0
        while part := pixels[done : done + self._batch_size]:
            padded = np.stack(part + part[:1] * (-len(part) % min(rows, self._batch_size)))
            try:
                parts.append(frozen(torch.from_numpy(padded).to(self._device))[: len(part)])
                done += len(part)
            except (RuntimeError, MemoryError) as error:
                if len(padded) == 1 or not is_out_of_memory(error):
                    raise
                self._batch_size //= 2
        return torch.cat(parts)

    def _decode(
        self, images: Iterable[tuple[str, ImageSource]], report: Callable[[str, str], object]
    ) -> Generator[tuple[str, Pixels], None, None]:
        cores = available_cores()
        decoders = Semaphore(cores)

        def read(image: tuple[str, ImageSource]) -> tuple[str, Pixels | str]:
            name, source = image
            try:
                fetched = source if isinstance(source, Image.Image) else source()
                with decoders:
                    return name, to_pixels(fetched, self._extractor)
            except StorageUnavailableError:
                raise
            except (ScenError, OSError) as error:
                return name, str(error)

        threads = cores + _FETCHERS
        with closing(read_ahead(read, images, threads, max(4 * self._batch_size, 2 * threads))) as results:
            for name, result in results:
                if isinstance(result, str):
                    report(name, result)
                else:
                    yield name, result
