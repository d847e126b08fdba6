"""A small synthetic dataset: shapes in close colours and textures, among clutter."""

import csv
import io
import math
import random
from pathlib import Path

from PIL import Image, ImageChops, ImageDraw

from scen.pairs import Split

Colour = tuple[int, ...]
Points = list[tuple[float, float]]

SIZE = 96
_CANVAS = 2 * SIZE  # Pillow draws hard edges, which shrinking smooths.

_PAINTS = {
    "red": (222, 66, 66),
    "orange": (236, 112, 56),
    "blue": (62, 122, 222),
    "teal": (44, 156, 184),
}
_TEXTURES = ("striped", "dotted", "checked")  # Drawn in any of the inks.
_INKS = ((126, 88, 196), (84, 158, 84), (214, 96, 158), (96, 108, 132), *_PAINTS.values())
_PAPERS = ((250, 244, 230), (232, 242, 250), (236, 247, 234), (250, 236, 238), (241, 238, 250))


def _star(corners: int, inner: float = 1.0) -> Points:
    """Every other corner lies at the radius `inner`."""
    turns = [(2 * math.pi * index / corners, inner if index % 2 else 1.0) for index in range(corners)]
    return [(radius * math.sin(angle), -radius * math.cos(angle)) for angle, radius in turns]


def _heart() -> Points:
    return [
        (
            math.sin(t) ** 3,
            -(13 * math.cos(t) - 5 * math.cos(2 * t) - 2 * math.cos(3 * t) - math.cos(4 * t) + 2) / 16,
        )
        for t in (2 * math.pi * index / 48 for index in range(48))
    ]


def _flower() -> Points:
    turns = [(t, 0.6 + 0.4 * abs(math.cos(2.5 * t))) for t in (math.pi * index / 45 for index in range(90))]
    return [(radius * math.sin(angle), -radius * math.cos(angle)) for angle, radius in turns]


_SHAPES = {
    "circle": _star(48),
    "hexagon": _star(6),
    "square": _star(4),
    "triangle": _star(3),
    "star": _star(10, inner=0.52),
    "heart": _heart(),
    "flower": _flower(),
}

_SEEN: dict[Split, int] = {"train": 10, "val": 3, "test": 3}
# Diagonals of the grid of pairs, so that each state and each object is unseen once in each split.
_UNSEEN: dict[int, dict[Split, int]] = {2: {"val": 10}, 5: {"test": 10}}


def draw_demo(folder: Path) -> None:
    """Write 700 images and labels.csv."""
    generator = random.Random(0)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(("image", "state", "object", "split"))
    for row, state in enumerate((*_PAINTS, *_TEXTURES)):
        for column, shape in enumerate(_SHAPES):
            counts = _UNSEEN.get((column - 3 * row) % len(_SHAPES), _SEEN)
            splits = [split for split, count in counts.items() for _ in range(count)]
            for number, split in enumerate(splits):
                path = f"images/{state}-{shape}-{number:02}.jpg"
                _draw(state, shape, generator).save(folder / path, quality=92)
                writer.writerow((path, state, shape, split))
    (folder / "labels.csv").write_bytes(table.getvalue().encode())


def _draw(state: str, shape: str, generator: random.Random) -> Image.Image:
    paper = _jitter(generator.choice(_PAPERS), 5, generator)
    image = Image.new("RGB", (_CANVAS, _CANVAS), paper)
    pen = ImageDraw.Draw(image)
    for _ in range(generator.randint(4, 9)):
        clutter = _place(
            generator.choice(list(_SHAPES.values())), generator.uniform(0.04, 0.13), 0.5, generator
        )
        pen.polygon(clutter, _mix(generator.choice(_INKS), paper, generator.uniform(0.2, 0.7)))
    radius = generator.uniform(0.16, 0.38)
    outline = _place(_SHAPES[shape], radius, 0.47 - radius, generator)
    pen.polygon([(x + 3, y + 5) for x, y in outline], _mix(paper, (40, 40, 70), 0.16))
    ink = _jitter(_PAINTS.get(state) or generator.choice(_INKS), 32, generator)
    pen.polygon(outline, ink)
    if state in _TEXTURES:
        inside = Image.new("L", image.size)
        ImageDraw.Draw(inside).polygon(outline, 255)
        tint = _mix(ink, (255, 255, 255), generator.uniform(0.2, 0.7))
        image.paste(tint, mask=ImageChops.darker(inside, _texture(state, generator)))
    pen.line([*outline, *outline[:2]], _mix(ink, (0, 0, 0), 0.25), width=3, joint="curve")
    return image.reduce(_CANVAS // SIZE)


def _place(shape: Points, radius: float, offset: float, generator: random.Random) -> Points:
    """The shape turned, squeezed a little, and moved by up to `offset` of the canvas from its centre."""
    angle, squeeze = generator.uniform(-0.8, 0.8), generator.uniform(0.85, 1)
    left, top = (0.5 + generator.uniform(-offset, offset) for _ in range(2))
    cos, sin = radius * math.cos(angle), radius * math.sin(angle)
    return [
        (_CANVAS * (left + squeeze * x * cos - y * sin), _CANVAS * (top + squeeze * x * sin + y * cos))
        for x, y in shape
    ]


def _texture(state: str, generator: random.Random) -> Image.Image:
    mask = Image.new("L", (_CANVAS, _CANVAS))
    pen = ImageDraw.Draw(mask)
    step = generator.randint(9, 15)
    for row, y in enumerate(range(0, _CANVAS, step)):
        for x in range(row % 2 * step, _CANVAS, 2 * step):
            if state == "dotted":
                pen.ellipse((x, y, x + 0.8 * step, y + 0.8 * step), 255)
            elif state == "checked":
                pen.rectangle((x, y, x + step - 1, y + step - 1), 255)
        if state == "striped" and row % 2:
            pen.rectangle((0, y, _CANVAS, y + 0.7 * step), 255)
    return mask.rotate(generator.uniform(0, 180))


def _jitter(colour: Colour, most: int, generator: random.Random) -> Colour:
    return tuple(min(255, max(0, value + generator.randint(-most, most))) for value in colour)


def _mix(first: Colour, second: Colour, share: float) -> Colour:
    return tuple(round(a + share * (b - a)) for a, b in zip(first, second, strict=True))
