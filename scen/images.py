"""Image files as people have them, decoded to what a viewer shows: upright, in 8-bit sRGB."""

import io
import math
import struct
import threading
from contextlib import closing, suppress
from typing import NamedTuple

import pi_heif
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from scen.colours import to_srgb, white_level, with_all_bits
from scen.errors import ScenError

_READ = "jpg jpeg jpe jif jfif mpo png apng webp bmp gif tif tiff heic heif hif avif"
_NOT_READ = "jp2 j2k jxl ppm pgm pbm pnm tga pcx psd svg exr hdr dcm dng raw cr2 cr3 nef arw orf raf rw2"
# Images that cannot be decoded are among them, so that they are reported and not passed over.
SUFFIXES = tuple(f".{suffix}" for suffix in f"{_READ} {_NOT_READ}".split())
MAX_PIXELS = 256_000_000  # The largest phone cameras give 200 million.
MAX_WEB_PIXELS = 50_000_000  # For WebP and AVIF, whose decoders hold several copies at full size.
MAX_SIDE = 100_000
THUMBNAIL_SIDE = 12
_LARGE = 2**24  # Images of more pixels are decoded one at a time, and shrunk strip by strip.
_STRIP_PIXELS = 2**21
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "HEIF")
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
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # Editors leave megabytes of history there.
pi_heif.register_heif_opener()
_one_large_image = threading.Lock()


class _Decoded(NamedTuple):
    image: Image.Image  # In sRGB, and not yet turned.
    turn: Image.Transpose | None
    scale: int  # The file's pixels for each of the image's, across. The last row and column cover fewer.
    size: tuple[int, int]  # The file's own.


def decode(data: bytes, at_least: int | None = None) -> Image.Image:
    """Decode an image. With `at_least`, a JPEG may come out smaller, but no side under that many pixels.

    Whatever its format, an image of over 16 million pixels is shrunk to about a quarter of that.
    """
    image, turn, *_ = _decode(data, at_least)
    return _turned(image, turn)


def thumbnail(data: bytes) -> bytes:
    """THUMBNAIL_SIDE squared RGB pixels, then the image's short and long side as 32-bit integers."""
    image, turn, scale, (width, height) = _decode(data, 4 * THUMBNAIL_SIDE)
    box = (0, 0, min(width / scale, image.width), min(height / scale, image.height))
    small = image.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BILINEAR, box)
    return _turned(small, turn).tobytes() + struct.pack("<II", *sorted((width, height)))


def upright(image: Image.Image) -> Image.Image:
    """The image as a viewer shows it."""
    image.load()
    return _turned(to_srgb(image, white_level([image])), _turn(image))


def is_image(data: bytes) -> bool:
    """Whether the bytes begin as an image's do."""
    with suppress(Exception), Image.open(io.BytesIO(data), formats=_FORMATS):
        return True
    return False


def _decode(data: bytes, at_least: int | None) -> _Decoded:
    limit = MAX_PIXELS
    try:
        file = Image.open(io.BytesIO(data), formats=_FORMATS)
        size = file.size
        limit = MAX_WEB_PIXELS if file.format in ("WEBP", "AVIF") else limit
        if file.width * file.height > limit or max(size) > MAX_SIDE:
            raise Image.DecompressionBombError
        drafted = at_least and isinstance(file, JpegImageFile) and file.draft(None, (at_least, at_least))
        scale = round(size[0] / drafted[1][2]) if drafted else 1
        if file.width * file.height <= _LARGE:
            image = with_all_bits(file, data)
            size = size if drafted else image.size  # Pillow turns a TIFF as it loads it.
            return _Decoded(to_srgb(image, white_level([image])), _turn(file), scale, size)
        with _one_large_image, closing(file):
            factor = math.ceil(math.sqrt(4 * file.width * file.height / _LARGE))
            image = _shrunk(with_all_bits(file, data), factor)
            return _Decoded(image, _turn(file), scale * factor, size if drafted else file.size)
    except ScenError:
        raise
    except Image.DecompressionBombError:
        raise ScenError(f"has more than {limit:,} pixels, or a side over {MAX_SIDE:,}; shrink it") from None
    except UnidentifiedImageError:
        raise ScenError(_why_unknown(data)) from None
    except Exception as error:  # Each decoder has its own types for a damaged file.
        raise ScenError(f"is damaged ({str(error).strip() or type(error).__name__})") from None


def _why_unknown(data: bytes) -> str:
    if data.startswith((b"II*\0", b"MM\0*")):
        return (
            "is a camera's raw file, or a TIFF that is damaged or has float, 32-bit or 64-bit colour pixels"
        )
    return "is not a JPEG, PNG, WebP, HEIC, AVIF, BMP, GIF or TIFF image" if data else "is empty"


def _shrunk(image: Image.Image, factor: int) -> Image.Image:
    """In sRGB, without a second copy at full size."""
    rows = factor * math.ceil(_STRIP_PIXELS / image.width / factor)
    boxes = [(0, top, image.width, min(top + rows, image.height)) for top in range(0, image.height, rows)]
    white = white_level(map(image.crop, boxes))
    small = Image.new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    for box in boxes:
        small.paste(to_srgb(image.crop(box), white).reduce(factor), (0, box[1] // factor))
    return small


def _turn(image: Image.Image) -> Image.Transpose | None:
    # ImageOps.exif_transpose also writes the tags back, which fails on the odd ones that cameras leave.
    with suppress(Exception):  # Tags that cannot be read say nothing about the pixels.
        return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _turned(image: Image.Image, turn: Image.Transpose | None) -> Image.Image:
    return image if turn is None else image.transpose(turn)
