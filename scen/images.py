"""Image files as people have them, decoded to upright RGB."""

import io

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from scen.errors import ScenError

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff")
MAX_PIXELS = 256_000_000  # The largest phone cameras give 200 million.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or MAX_PIXELS, MAX_PIXELS)


def decode(data: bytes, at_least: int | None = None) -> Image.Image:
    """Decode an image. With `at_least`, a JPEG may come out smaller, but no side under that many pixels."""
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if at_least:
            image.draft(None, (at_least, at_least))
        image.load()
        return upright(image)
    except Image.DecompressionBombError:
        raise ScenError(f"has more than {MAX_PIXELS:,} pixels; shrink it") from None
    except UnidentifiedImageError:
        raise ScenError("is not a JPEG, PNG, WebP, BMP, GIF or TIFF image") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise ScenError(f"is damaged ({error})") from None


def upright(image: Image.Image) -> Image.Image:
    """The image as a viewer shows it, in RGB."""
    # ImageOps.exif_transpose also writes the tags back, which fails on the odd ones that cameras leave.
    if (turn := _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))) is not None:
        image = image.transpose(turn)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:  # What lies under a transparent pixel is arbitrary.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
