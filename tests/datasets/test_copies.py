import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from scen.datasets.dataset import content_shards
from scen.datasets.splitting.copies import find_photos
from scen.datasets.splitting.neighbours import near_duplicates
from scen.images import decode
from scen.store.store import sha256
from tests.datasets.builders import (
    ROWS,
    encoded,
    grid,
    notes_of,
    photo,
    rows_of,
    staged,
    write,
    write_photos,
    write_table,
)


def photos_of(store, files, imported=False):
    content_shards(store, imported).add((sha256(data), data) for data in files)
    photos = find_photos(store, map(sha256, files), imported=imported)
    return [photos[sha256(data)] for data in files]


def product(colour, radius):
    image = Image.new("RGB", (200, 200), "white")
    ImageDraw.Draw(image).circle((100, 100), radius, colour)
    return encoded(image)


def test_resaved_resized_converted_and_turned_copies_are_one_photo(store):
    image, upright = photo("a", 300).resize((301, 227)), Image.Exif()
    upright[274] = 6
    files = [
        *(encoded(image, format) for format in ("JPEG", "PNG", "WEBP", "AVIF")),
        encoded(image.resize((150, 113)), quality=70),
        encoded(image.resize((224, 224)), quality=70),
        encoded(image.transpose(Image.Transpose.ROTATE_90), exif=upright),
    ]
    *copies, other = photos_of(store, [*files, encoded(photo("b", 300))])
    assert len(set(copies)) == 1
    assert other not in copies


@pytest.mark.parametrize("radius", [15, 80])
def test_one_product_in_several_colours_is_several_photos(store, radius):
    colours = ["red", "green", "black", "navy", "grey", "maroon", "orange"]
    assert len(set(photos_of(store, [product(colour, radius) for colour in colours]))) == len(colours)


def test_shots_of_one_plain_texture_are_several_photos(store):
    shots = np.random.default_rng(0).normal(128, 25, (50, 96, 96)).astype(np.uint8)
    assert len(set(photos_of(store, [encoded(Image.fromarray(shot)) for shot in shots]))) == 50


@pytest.mark.parametrize("width", [32, 512])
def test_features_that_differ_by_rounding_are_one_row(store, width):
    rows = np.random.default_rng(0).normal(size=(100, width)).astype("<f4")
    rounded = [rows, rows.astype("f2"), rows.round(2), (rows.view("u4") & 0xFFFF0000).view("f4")]
    photos = photos_of(
        store, [row.astype("<f4").tobytes() for each in rounded for row in each], imported=True
    )
    assert len(set(photos)) == 100
    assert photos == photos[:100] * 4


@given(st.integers(1, 600), st.integers(1, 300))
def test_the_search_finds_what_comparing_all_pairs_does(count, kinds):
    generator = np.random.default_rng(count)
    kind = generator.integers(kinds, size=count)
    vectors = generator.normal(size=(kinds, 40))[kind] + generator.normal(0, 1e-2, (count, 40))
    found = near_duplicates(
        vectors, lambda these, those: np.ptp(vectors[[these, those]], axis=0).max(axis=1) < 0.1
    )
    assert found.tolist() == (kind[:, None] == kind).argmax(axis=1).tolist()


def test_look_alikes_take_a_few_comparisons_each():
    compared = []
    vectors = np.random.default_rng(0).normal(200, 1, (20_000, 30))
    near_duplicates(vectors, lambda these, _: compared.append(len(these)) or np.zeros(len(these), bool))
    assert sum(compared) < 10 * len(vectors)


def test_copies_share_a_made_split_and_are_counted(tmp_path, store):
    rows = grid(3, 4)
    write_photos(tmp_path / "data/small", rows, side=60)
    write_photos(tmp_path / "data/large", rows, ".png")
    both = [(f"large/{row[0]}", *row[1:]) for row in rows] + [
        (f"small/{row[0][:-4]}", *row[1:]) for row in rows
    ]
    dataset = staged(write_table(tmp_path / "data/labels.csv", both), store)
    assert len({(image[6:11], split) for image, *_, split in rows_of(store, dataset)}) == len(rows)
    assert "Copies: 36 photos" in notes_of(dataset)


def test_a_resized_copy_of_a_training_photo_is_left_out_of_a_given_split(tmp_path, store):
    data = write_photos(tmp_path / "data", ROWS, ".png")
    write(data / "copy.jpg", encoded(photo("a.png", 60)))
    write_table(data / "labels.csv", [*ROWS, ("copy.jpg", "red", "apple", "test")])
    assert rows_of(store, staged(data, store)) == ROWS


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pacs", "office"])
def test_real_photos_are_told_from_their_copies(shared, store, name):
    with tarfile.open(shared / f"{name}.tar.gz") as archive:
        files = [archive.extractfile(member).read() for member in archive if member.name.endswith(".jpg")]
    halves = [decode(data) for data in files[::5]]
    copies = [encoded(image.resize((image.width // 2, image.height // 2)), quality=70) for image in halves]
    photos = photos_of(store, files + copies)
    assert len(set(photos[: len(files)])) > 0.99 * len(set(files))
    assert np.mean(np.array(photos[: len(files) : 5]) == photos[len(files) :]) >= 0.99
