import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from scen import images
from scen.errors import ScenError
from scen.images import decode
from tests.support import ROOT

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 64, 3), dtype=np.uint8))


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def tags(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    exif[271] = "maker"
    return exif


@pytest.mark.parametrize(
    ("mode", "colour", "format", "expected"),
    [
        ("RGB", (200, 30, 90), "WEBP", (200, 30, 90)),
        ("L", 77, "JPEG", (77, 77, 77)),
        ("CMYK", (255, 0, 0, 0), "JPEG", (0, 255, 255)),
        ("I;16", 0x4000, "PNG", (64, 64, 64)),
        ("I;16", 0x4000, "TIFF", (64, 64, 64)),
        ("RGBA", (10, 20, 30, 0), "PNG", (255, 255, 255)),
        ("LA", (0, 128), "PNG", (127, 127, 127)),
        ("P", (200, 30, 90), "GIF", (200, 30, 90)),
        ("1", 1, "BMP", (255, 255, 255)),
    ],
)
def test_every_mode_becomes_the_rgb_that_a_viewer_shows(mode, colour, format, expected):
    image = decode(saved(Image.new(mode, (8, 8), colour), format))
    assert image.mode == "RGB"
    assert image.getpixel((4, 4)) == pytest.approx(expected, abs=3)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_turned_upright(format, orientation):
    data = saved(NOISE, format, exif=tags(orientation))
    image = decode(data)
    assert image.size == ((48, 64) if orientation > 4 else (64, 48))
    assert image.tobytes() == ImageOps.exif_transpose(Image.open(io.BytesIO(data))).tobytes()


def test_a_tag_of_the_wrong_type_does_not_spoil_a_photo():
    maker_as_text, width_as_text = b"\x01\x0f\x00\x02", b"\x01\x00\x00\x02"
    exif = tags(6).tobytes()
    assert maker_as_text in exif
    assert decode(saved(NOISE, "JPEG", exif=exif.replace(maker_as_text, width_as_text))).size == (48, 64)


def test_a_jpeg_shrinks_no_further_than_asked():
    assert decode(saved(NOISE, "JPEG"), at_least=20).size == (32, 24)


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_cut_file_is_damaged_at_any_scale(format):
    with pytest.raises(ScenError, match="is damaged"):
        decode(saved(NOISE, format)[:-500], at_least=4)


@pytest.mark.parametrize("data", [b"<html>Not found</html>", saved(NOISE, "PPM")])
def test_other_files_are_refused(data):
    with pytest.raises(ScenError, match="is not a JPEG"):
        decode(data)


@pytest.mark.parametrize(("limit", "format"), [("MAX_PIXELS", "PNG"), ("MAX_WEB_PIXELS", "WEBP")])
def test_too_many_pixels_are_refused(monkeypatch, limit, format):
    monkeypatch.setattr(images, limit, 3000)
    with pytest.raises(ScenError, match="more than 3,000 pixels"):
        decode(saved(NOISE, format))


RAMP = np.linspace(0, 255, 64).round().reshape(8, 8)


def distance(image, expected):
    return np.abs(np.asarray(image, int) - np.asarray(expected, int)).max()


@pytest.mark.parametrize(
    ("kind", "scale"),
    [("f4", 1 / 255), ("f4", 1), ("f4", 257), ("i4", 1), ("i4", 257), *(("u2", 4**n) for n in range(5))],
)
def test_deep_grey_decodes_as_eight_bits_do(kind, scale):
    image = decode(saved(Image.fromarray((RAMP * scale).astype(kind)), "TIFF"))
    assert distance(image.getchannel(0), RAMP) <= 1


@pytest.mark.parametrize("scale", [4, 16, 257])
def test_deep_colour_decodes_as_eight_bits_do(scale):
    pixels = np.stack([RAMP, RAMP.T, 255 - RAMP], axis=2)
    rows = b"".join(b"\0" + row.tobytes() for row in (pixels * scale).astype(">u2"))
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", 8, 8, 16, 2, 0, 0, 0), b"IDAT" + zlib.compress(rows), b"IEND"]
    data = b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    assert distance(decode(b"\x89PNG\r\n\x1a\n" + data), pixels) <= 1


@pytest.mark.parametrize("values", [RAMP - 128, RAMP / 50, RAMP * np.nan])
def test_pixels_with_no_clear_range_are_refused_by_their_type(values):
    with pytest.raises(ScenError, match="has float pixels from"):
        decode(saved(Image.fromarray(values.astype("f4")), "TIFF"))


@pytest.mark.parametrize(("mode", "format"), [("RGB", "PNG"), ("RGBA", "PNG"), ("RGB", "TIFF")])
def test_a_colour_profile_is_applied(mode, format):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    image = NOISE.convert(mode)
    assert distance(decode(saved(image, format, icc_profile=swapped)), np.asarray(NOISE)[..., ::-1]) <= 1
    for harmless in (srgb, b"not a profile"):
        assert distance(decode(saved(image, format, icc_profile=harmless)), NOISE) == 0


def test_odd_metadata_does_not_spoil_a_photo():
    comment = PngImagePlugin.PngInfo()
    comment.add_text("Comment", "x" * 3_000_000, zip=True)
    assert distance(decode(saved(NOISE, "PNG", pnginfo=comment)), NOISE) == 0
    for format in ("JPEG", "PNG", "WEBP"):
        assert decode(saved(NOISE, format, dpi=(72, 72), exif=b"Exif\0\0" + bytes(20))).size == NOISE.size


def test_phones_formats_are_read_upright():
    import pillow_heif

    ramp = Image.fromarray(RAMP.astype(np.uint8)).resize((64, 48)).convert("RGB")
    pillow_heif.from_pillow(ramp).save(heic := io.BytesIO(), quality=95, exif=tags(6).tobytes())
    for data in (heic.getvalue(), saved(ramp, "AVIF", quality=95, exif=tags(6))):
        assert distance(decode(data), ramp.transpose(Image.Transpose.ROTATE_270)) < 8


def test_a_large_image_is_shrunk_to_the_same_picture(monkeypatch):
    monkeypatch.setattr(images, "_LARGE", 3000)
    monkeypatch.setattr(images, "_STRIP_PIXELS", 500)
    image = decode(saved(NOISE.convert("RGBA"), "PNG", exif=tags(6)))
    assert distance(image, NOISE.reduce(3).transpose(Image.Transpose.ROTATE_270)) == 0


@pytest.mark.slow
def test_a_small_file_of_many_pixels_takes_little_memory():
    program = """
import re, sys
from scen.images import decode
decode(sys.stdin.buffer.read())
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    data = saved(Image.new("1", (16_000, 16_000)), "PNG", transparency=0)
    assert int(subprocess.check_output([sys.executable, "-c", program], input=data, cwd=ROOT)) < 450_000
