"""Training images in any order, with flat memory, and their augmentation."""

import shutil
from collections.abc import Sequence
from tempfile import TemporaryFile

import numpy as np
import torch
from torch import Tensor

from scen import progress
from scen.devices import available_cores
from scen.errors import ScenError
from scen.features.extractor import Extractor
from scen.features.pixels import to_pixels
from scen.read_ahead import read_ahead
from scen.store.shards import image_shards
from scen.store.store import Store, cache_folder


class DecodedImages:
    """A shard often holds one pair's images, which makes poor batches. So all are decoded once, to a file."""

    def __init__(self, store: Store, extractor: Extractor, contents: Sequence[str]) -> None:
        self._shape, count = (extractor.size, extractor.size, 3), len(set(contents))
        (folder := cache_folder()).mkdir(parents=True, exist_ok=True)
        if (needed := count * np.prod(self._shape)) > shutil.disk_usage(folder).free:
            raise ScenError(
                f"Tuning needs {needed / 1e9:.1f} GB in {folder} for the decoded images. "
                "Free some, or point SCEN_CACHE at a larger disk."
            )
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115  It has no name, so even a kill leaves nothing.
        cores, starts = available_cores(), {}
        files = image_shards(store).read(contents)
        for content, pixels in read_ahead(
            lambda file: (file[0], to_pixels(file[1], extractor)), files, cores, 4 * cores
        ):
            starts[content] = self._file.tell()
            self._file.write(pixels.data)
            progress.report("Decoding images to tune on", len(starts), count)
        self._starts = [starts[content] for content in contents]

    def __getitem__(self, rows: Tensor) -> Tensor:  # [B] -> [B, S, S, 3]
        pixels = np.empty((len(rows), *self._shape), np.uint8)
        for image, row in zip(pixels, rows.tolist(), strict=True):
            self._file.seek(self._starts[row])
            self._file.readinto(image.data)
        return torch.from_numpy(pixels).to(rows.device)


def shifted(pixels: Tensor, share: float) -> Tensor:  # [B, S, S, 3] -> the same
    """Each image moved by whole pixels. Colour, sharpness, size and direction may be states, so they stay."""
    count, side, device = len(pixels), pixels.shape[1], pixels.device
    most = round(share * side)
    moves = torch.randint(-most, most + 1, (2, count, 1), device=device)
    rows, columns = (torch.arange(side, device=device) + moves).clamp(0, side - 1)
    return pixels[torch.arange(count, device=device)[:, None, None], rows[:, :, None], columns[:, None]]
