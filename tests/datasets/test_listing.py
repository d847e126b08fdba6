import pytest

from scen.datasets.files.listing import find_images
from scen.errors import ScenError
from scen.store.opening import open_location
from tests.datasets.builders import picture, write


def test_images_come_sorted_once_each_and_without_strays(tmp_path, monkeypatch, bucket):
    monkeypatch.chdir(tmp_path)
    for path in ("z", "in/b.JPG", "in/a/c.png", "in/._b.JPG", "in/__MACOSX/b.jpg", "in/notes.txt"):
        write(tmp_path / path, path.encode())
    for key in ("one.jpg", "more/two.webp", "more-not/three.jpg"):
        open_location(bucket).write(key, key.encode())
    found = find_images(["z", f"{bucket}/one.jpg", "in/", "./in/b.JPG", f"{bucket}/more"])
    assert [(path, read()) for path, read in found] == [
        ("in/a/c.png", b"in/a/c.png"),
        ("in/b.JPG", b"in/b.JPG"),
        (f"{bucket}/more/two.webp", b"more/two.webp"),
        (f"{bucket}/one.jpg", b"one.jpg"),
        ("z", b"z"),
    ]


def test_every_path_is_checked_before_the_first_image(fruit):
    with pytest.raises(ScenError, match=r"There is no image at .*typo"):
        find_images([str(fruit), str(fruit / "typo")])


def test_an_image_that_disappears_is_named(fruit):
    _, read = next(find_images([str(fruit)]))
    (fruit / "a.png").unlink()
    with pytest.raises(ScenError, match=r"Cannot read .*a\.png"):
        read()


def test_nothing_that_looks_like_an_image_is_passed_over(tmp_path):
    for name in ("a.HEIC", "b.avif", "c.dng", "d"):
        write(tmp_path / name, picture(name))
    write(tmp_path / "README", b"text")
    (tmp_path / "e.jpg").symlink_to("nothing")
    assert [path.rpartition("/")[2] for path, _ in find_images([str(tmp_path)])] == [
        "a.HEIC",
        "b.avif",
        "c.dng",
        "d",
        "e.jpg",
    ]
