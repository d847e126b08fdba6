"""Small datasets for the tests."""

import csv
import hashlib
import io
from itertools import product

from PIL import Image

from scen.datasets.dataset import read_samples
from scen.datasets.source import Source
from scen.datasets.staging import stage
from scen.pairs import SPLITS

ROWS = [
    ("a.png", "red", "apple", "train"),
    ("b.png", "green", "pear", "train"),
    ("c.png", "red", "plum", "train"),
    ("d.png", "red", "apple", "val"),
    ("e.png", "green", "apple", "val"),
    ("f.png", "green", "pear", "test"),
    ("g.png", "red", "pear", "test"),
]


def picture(name):
    """A PNG file that is different for every name."""
    return encoded(Image.frombytes("L", (4, 8), hashlib.sha256(name.encode()).digest()), "PNG")


def photo(name, side=96):
    """Coloured blotches that are different for every name, and smooth enough to survive resizing."""
    pixels = hashlib.shake_128(name.encode()).digest(48)
    return Image.frombytes("RGB", (4, 4), pixels).resize((side, side), Image.Resampling.BICUBIC)


def encoded(image, format="JPEG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def write_table(path, rows=ROWS, header=("image", "state", "object", "split")):
    text = io.StringIO()
    csv.writer(text).writerows([header[: len(rows[0])], *rows])
    return write(path, text.getvalue().encode())


def write_images(folder, rows=ROWS):
    for image, *_ in rows:
        if not (folder / image).exists():
            write(folder / image, picture(image))
    return folder


def write_dataset(folder, rows=ROWS, **options):
    write_table(folder / "labels.csv", rows, **options)
    return write_images(folder, rows)


def write_field_layout(folder, rows, lists, name="compositional-split-natural"):
    import torch

    for split, pairs in lists.items():
        write(folder / name / f"{split}_pairs.txt", "\n".join(pairs).encode())
    records = [dict(zip(("image", "attr", "obj", "set"), row, strict=True)) for row in rows]
    torch.save(records, folder / f"metadata_{name}.t7")
    return folder


def grid(size, images):
    """Rows with no split: some images of every state with every object."""
    cells = product(range(size), range(size), range(images))
    return [(f"{state}-{name}-{copy}.png", f"s{state}", f"o{name}") for state, name, copy in cells]


def write_photos(folder, rows, suffix=".jpg", side=96, salt=""):
    """A dataset of the `photo` of each row's name, with no split."""
    for image, *_ in rows:
        write(
            folder / (image[:-4] + suffix),
            encoded(photo(salt + image, side), "PNG" if suffix == ".png" else "JPEG"),
        )
    return write_table(folder / "labels.csv", [(image[:-4] + suffix, *rest) for image, *rest in rows]).parent


def staged(uri, store, for_scoring=False, **options):
    source = Source(uri=str(uri), **{key: _text(value) for key, value in options.items()})
    return stage(source, store, for_scoring=for_scoring)


def _text(value):
    return value if isinstance(value, int | dict) else str(value)


def rows_of(store, dataset):
    """The staged samples, in the form of ROWS."""
    samples = {split: read_samples(store, dataset, split) for split in SPLITS}
    return sorted(
        (image, *dataset.vocabulary.names(pair), split)
        for split, part in samples.items()
        for image, pair in zip(part.images, part.pairs, strict=True)
    )


def notes_of(dataset):
    return "\n".join(dataset.notes)
