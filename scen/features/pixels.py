"""From an image to the square of pixels that a backbone takes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scen.features.extractor import Extractor
from scen.images import decode, upright


class Decoded(NamedTuple):
    name: str
    pixels: NDArray[np.uint8]  # [S, S, 3]


def stacked(images: list[Decoded], rows: int) -> NDArray[np.uint8]:  # [B, S, S, 3]
    """Padded to a multiple of `rows`."""
    return np.stack([image.pixels for image in images + images[:1] * (-len(images) % rows)])


def to_pixels(image: bytes | Image.Image, extractor: Extractor) -> NDArray[np.uint8]:  # [S, S, 3]
    """Of an image file's bytes, or a Pillow image. A ScenError says why a file cannot be decoded."""
    size, crop = extractor.size, extractor.crop
    # The field's crop decodes in full; otherwise twice the final size loses nothing.
    whole = upright(image) if isinstance(image, Image.Image) else decode(image, None if crop else 2 * size)
    box = centre_box(whole.width, whole.height, size) if crop else None
    return np.asarray(whole.resize((size, size), Image.Resampling.BILINEAR, box))


def centre_box(width: int, height: int, size: int) -> tuple[float, float, float, float]:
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
