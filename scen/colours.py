"""From any pixel type and colour profile to 8-bit sRGB."""

import io
from collections.abc import Iterable
from functools import lru_cache
from itertools import product

import numpy as np
from PIL import Image, ImageCms, ImageFile

from scen.errors import ScenError

_DEPTHS = (8, 10, 12, 14, 16, 24, 31)  # The bits that cameras and programs fill of a deeper pixel.
_OTHER_BYTE = {"RGB;16B": "RGB;16L", "RGB;16L": "RGB;16B", "RGB;16N": "RGB;16B"}


def to_srgb(image: Image.Image, white: float | None) -> Image.Image:
    """`white` is the image's `white_level`."""
    profile = image.info.get("icc_profile")
    if white:
        image = Image.fromarray(_eight_bits(np.asarray(image), white))
    if image.has_transparency_data:  # What lies under a transparent pixel is arbitrary.
        flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        image = flat.convert("L" if image.mode in ("L", "LA") else "RGB")
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    if profile and isinstance(profile, bytes) and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def white_level(strips: Iterable[Image.Image]) -> float | None:
    """The value of white where pixels have over 8 bits. Files seldom say, so the brightest pixel does."""
    low = high = 0.0
    for strip in strips:
        if not strip.mode.startswith(("I", "F")):
            return None
        values = np.asarray(strip)
        low, high = np.minimum(low, values.min()), np.maximum(high, values.max())
    is_float = strip.mode == "F"
    # Resizing floats overshoots their range a little, at both ends.
    white = 1.0 if is_float and high < 2 else _full_scale(high / 1.1 if is_float else high)
    if white is None or not low >= -white / 8 or (is_float and 2 <= high < 16):
        raise ScenError(
            f"has {'float' if is_float else 'integer'} pixels from {low:g} to {high:g}, so black and white "
            "are unknown; save it with 8 or 16 bits"
        )
    return white


def with_all_bits(file: ImageFile.ImageFile, data: bytes) -> Image.Image:
    """The loaded image. Pillow keeps the high byte of 16-bit colour, which is black if 12 bits are filled."""
    tiles = list(file.tile)
    file.load()
    layouts = [tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args for tile in tiles]
    if not layouts or layouts[0] not in _OTHER_BYTE or (high := np.asarray(file)).max() >= 64:
        return file
    other = _OTHER_BYTE[str(layouts[0])]
    again = Image.open(io.BytesIO(data))
    again.tile = [
        tile._replace(args=(other, *tile.args[1:]) if isinstance(tile.args, tuple) else other)
        for tile in tiles
    ]
    values = high.astype(np.uint16) << 8 | np.asarray(again)
    image = Image.fromarray(_eight_bits(values, _full_scale(values.max()) or 1))
    image.info = file.info
    return image


def _full_scale(brightest: float) -> float | None:
    return next((2.0**bits - 1 for bits in _DEPTHS if brightest < 2**bits), None)


def _eight_bits(values: np.ndarray, white: float) -> np.ndarray:
    return np.asarray(np.rint(values * np.float32(255 / white)).clip(0, 255), np.uint8)


@lru_cache(32)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile is sRGB in all but name, or cannot be used, in which case viewers ignore it too."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    colours = Image.fromarray(np.array([list(product((30, 90, 160, 230), repeat=3))], np.uint8)).convert(mode)
    change = np.asarray(transform.apply(colours), int) - np.asarray(colours.convert("RGB"))
    return transform if np.abs(change).max() > 1 else None
