"""Image files in, feature rows out, with decoding overlapped with inference."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError
from torch import Tensor

from scen.acceleration import accelerate
from scen.errors import ScenError
from scen.features.extractor import Extractor
from scen.features.pooling import pool
from scen.features.towers import SiglipTower, TimmTower
from scen.images import decode, upright
from scen.read_ahead import read_ahead

ImageSource = Callable[[], bytes] | Image.Image


class Network:
    def __init__(self, extractor: Extractor, folder: Path, device: torch.device) -> None:
        self._extractor = extractor
        self._device = device
        # Small batches stay in a processor's cache; a GPU needs large ones.
        self._batch_size = 8 if device.type == "cpu" else 128
        try:
            tower = (SiglipTower if extractor.has_text else TimmTower)(folder, extractor.size)
        except (RuntimeError, SafetensorError) as error:
            raise ScenError(f"Cannot load the backbone's weights: {str(error).splitlines()[0]}") from None
        accelerate(tower)
        self.output_width = tower.output_width  # The backbone's own output is the last of the features.
        self._mean, self._std = (
            255 * torch.tensor(v, device=device).view(3, 1, 1) for v in (tower.mean, tower.std)
        )
        self._tower = tower.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def embed(self, images: Iterable[tuple[str, ImageSource]]) -> Iterator[tuple[list[str], Tensor]]:
        """Batches of names and features [B, F], in order. Unreadable images raise after the last batch."""
        problems: list[str] = []
        threads = min(os.cpu_count() or 1, 16) if self._device.type == "cpu" else 32
        ahead = read_ahead(
            lambda image: self._pixels(*image, problems), images, threads, 4 * self._batch_size
        )
        with closing(ahead):
            decoded = filter(None, ahead)
            while batch := list(islice(decoded, self._batch_size)):
                names, pixels = zip(*batch, strict=True)
                # One shape for every batch, so that an image's features do not depend on its neighbours.
                padded = np.stack([*pixels, *pixels[:1] * (self._batch_size - len(pixels))])
                yield list(names), self._features(torch.from_numpy(padded))[: len(names)]
        if problems:
            raise ScenError("\n  ".join([f"Cannot read {len(problems)} of the images:", *sorted(problems)]))

    @torch.no_grad()
    def _features(self, pixels: Tensor) -> Tensor:  # [B, H, W, 3] bytes -> [B, F]
        inputs = pixels.to(self._device).permute(0, 3, 1, 2).float().sub_(self._mean).div_(self._std)
        maps, output = self._tower(inputs, self._extractor.layers == "all")
        return torch.cat([*map(pool, maps), output], dim=1)

    def _pixels(self, name: str, source: ImageSource, problems: list[str]) -> tuple[str, np.ndarray] | None:
        size, crop = self._extractor.size, self._extractor.crop
        try:
            # The field's crop decodes in full; otherwise twice the final size loses nothing.
            image = (
                upright(source)
                if isinstance(source, Image.Image)
                else decode(source(), None if crop else 2 * size)
            )
        except ScenError as error:
            problems.append(f"{name}: {error}")
            return None
        box = _centre(image.width, image.height, size) if crop else None
        return name, np.asarray(image.resize((size, size), Image.Resampling.BILINEAR, box))


def _centre(width: int, height: int, size: int) -> tuple[float, float, float, float]:
    """The region that is left by resizing the short side to 8/7 of `size` and cropping the centre."""
    short = size * 8 // 7
    wide, high = (int(short * side / min(width, height)) for side in (width, height))
    left, top = round((wide - size) / 2), round((high - size) / 2)
    return (
        left * width / wide,
        top * height / high,
        (left + size) * width / wide,
        (top + size) * height / high,
    )
