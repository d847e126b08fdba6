import pandas as pd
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


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", '\ufeffpath\r\n"in\\a, b.png"\r\n\r\n in/c.png \r\nin/c.png\r\n'),
        ("list.csv", 'sku,File Name,price\n1,"in/a, b.png",2\n2,,3\n3,in/c.png,4\n'),
        ("list.csv", "sku;image\n1;in/a, b.png\n2;in/c.png\n"),
        ("list.csv", '"in/a, b.png"\nin/c.png\n'),
        ("list.csv", 'Bild,Preis\n"in/a, b.png",2\nin/c.png,3\n'),
        ("list.tsv", "image\tsku\nC:\\old\\in\\a, b.png\t1\nIN/C\t2\n"),
        ("list.parquet", None),
    ],
)
def test_a_list_gives_paths_from_its_own_folder(tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    for key in ("a, b.png", "c.png", "unlisted.png"):
        write(tmp_path / "shop/in" / key, key.encode())
    table = pd.DataFrame({"path": ["in/c.png", "in/a, b.png"]})
    write(tmp_path / "shop" / name, text.encode() if text else table.to_parquet())
    assert [(path, read()) for path, read in find_images([f"shop/{name}"])] == [
        ("shop/in/a, b.png", b"a, b.png"),
        ("shop/in/c.png", b"c.png"),
    ]


def test_a_list_may_lead_anywhere_and_a_missing_image_is_named(tmp_path, bucket):
    open_location(bucket).write("near.png", b"near")
    far = write(tmp_path / "far.png", b"far")
    open_location(bucket).write("lists/a.txt", f"../near.png\n{far}\n{bucket}/other.png".encode())
    local, near, missing = (read for _, read in find_images([f"{bucket}/lists/a.txt"]))
    assert (local(), near()) == (b"far", b"near")
    with pytest.raises(ScenError, match=r"Cannot read .*other\.png"):
        missing()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image\n", "There is no image"),
        ("sku,price\n1,2\n", "no columns of image paths"),
        ("front,back\na.png,b.png\n", "2 columns of image paths"),
        ("image\nb.png\n", r"names no file that exists.*b\.png"),
        ("image\na.png\nhttps://example.com/b.png?key=secret\n", "^https:// is not supported[^?]*$"),
    ],
)
def test_a_list_that_cannot_be_used_says_why(tmp_path, text, message):
    write(tmp_path / "a.png", b"a")
    with pytest.raises(ScenError, match=message):
        find_images([str(write(tmp_path / "list.csv", text.encode()))])
