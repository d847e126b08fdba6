import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from scen import images
from scen.errors import ScenError
from scen.images import decode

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


@pytest.mark.parametrize("data", [b"", b"<html>Not found</html>", saved(NOISE, "PPM")])
def test_other_files_are_refused(data):
    with pytest.raises(ScenError, match="is not a JPEG"):
        decode(data)


def test_too_many_pixels_are_refused(monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 3000)
    with pytest.raises(ScenError, match="more than 3,000 pixels"):
        decode(saved(NOISE, "PNG"))
