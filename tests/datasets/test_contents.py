import pytest

from scen.datasets.files.paths import ImageFinder, match_names
from scen.datasets.rows import Row
from scen.errors import ScenError
from tests.datasets.builders import ROWS, grid, picture, rows_of, staged, write, write_images, write_table


def test_bad_images_are_listed_at_once_and_skipped_only_on_request(fruit, store):
    extra = [(name, "red", "apple", "train") for name in ("gone.png", "cut.png", "phone.heic", "17")]
    write_table(fruit / "labels.csv", [*ROWS, *extra])
    write(fruit / "cut.png", picture("cut")[:60])
    write(fruit / "phone.heic", b"heic")
    with pytest.raises(ScenError) as error:
        staged(fruit, store, max_skipped=3)
    lines = str(error.value).splitlines()
    assert [line.strip()[:32] for line in lines[1:-1]] == [
        "row 9: 'gone.png' is missing",
        "row 10: 'cut.png' is damaged (im",
        "row 11: 'phone.heic' is not a JP",
        "row 12: '17' is missing",
    ]
    assert "--max-skipped 4" in lines[-1]
    dataset = staged(fruit, store, max_skipped=4)
    assert rows_of(store, dataset) == ROWS
    assert "Left out 4 missing or unreadable images: 17, cut.png, gone.png, phone.heic." in dataset.notes


@pytest.mark.parametrize("path", ["../outside.png", "{}/outside.png", "C:\\photos\\outside.png"])
def test_labels_cannot_read_outside_the_image_root(fruit, store, tmp_path, reads, path):
    write(tmp_path / "outside.png", picture("outside"))
    write_table(fruit / "labels.csv", [*ROWS, (path.format(tmp_path), "red", "apple", "train")])
    with pytest.raises(ScenError, match=r"row 9: .* lies outside the image root"):
        staged(fruit, store)
    assert not [name for name in reads if "outside" in name]


def test_a_path_of_another_file_is_not_taken_for_its_namesake(fruit, store, tmp_path):
    write(fruit / "IMG_1.png", picture("inside"))
    write(tmp_path / "IMG_1.png", picture("outside") + b"longer")
    write_table(fruit / "labels.csv", [*ROWS, (f"{tmp_path}/IMG_1.png", "red", "apple", "train")])
    with pytest.raises(ScenError, match="Copy it there"):
        staged(fruit, store)
    write(tmp_path / "IMG_1.png", picture("inside"))
    assert staged(fruit, store).splits["train"].images == 1 + sum(row[3] == "train" for row in ROWS)


@pytest.mark.parametrize("form", ["{name}", "./{upper}", "../fruit/{name}", "{root}/link/{name}"])
def test_a_table_points_into_another_folder(fruit, store, tmp_path, form):
    (tmp_path / "link").symlink_to(fruit)
    rows = [(form.format(name=name, upper=name.upper(), root=tmp_path), *rest) for name, *rest in ROWS]
    table = write_table(tmp_path / "tables/fruit.csv", rows)
    with pytest.raises(ScenError, match=r"None of the images .* --images"):
        staged(table, store)
    assert staged(table, store, images=fruit).version == staged(fruit, store).version


def test_broken_links_are_missing_images(tmp_path, store):
    rows = [(f"{state}_{name}/{image}", state, name) for image, state, name in grid(3, 4)]
    data = write_images(tmp_path / "data", rows)
    (data / "s0_o0/link.png").symlink_to("../moved.png")
    with pytest.raises(ScenError, match=r"'s0_o0/link\.png' is missing"):
        staged(data, store)
    assert len(rows_of(store, staged(data, store, max_skipped=1))) == len(rows)
    (data / "s9_o9").symlink_to("../moved")
    with pytest.raises(ScenError, match="links to nothing: s9_o9"):
        staged(data, store, max_skipped=1)


def test_ids_need_no_suffix_if_one_file_has_them(fruit, store):
    expected = staged(fruit, store).version
    write_table(fruit / "labels.csv", [(image[0], *rest) for image, *rest in ROWS])
    (fruit / "b.png").rename(fruit / "b")
    assert staged(fruit, store).version == expected
    write(fruit / "a.jpg", picture("other"))
    with pytest.raises(ScenError, match=r"'a' could be any of a\.jpg, a\.png"):
        staged(fruit, store)


@pytest.mark.parametrize(
    "form",
    [
        "/home/me/set 1/{}",
        "C:\\Users\\me\\{}",
        "/data/upload/3/0123abcd-{}",
        "/data/local-files/?d=set%201/{}",
        "https://example.invalid/set%201/{}?signature=1",
    ],
)
def test_paths_from_another_machine_are_found_by_their_tail(tmp_path, fruit, store, form):
    images = write_images(tmp_path / "images/set 1").parent
    table = write_table(tmp_path / "export/fruit.csv", [(form.format(name), *rest) for name, *rest in ROWS])
    assert staged(table, store, images=images).version == staged(fruit, store).version


def test_a_tail_never_finds_another_rows_image():
    finder = ImageFinder("/root", {"red/1.jpg", "blue/2.jpg", "3.jpg"}, [""])
    paths = ["/x/red/1.jpg", "/x/blue/1.jpg", "/x/red/2.jpg", "/x/a/3.jpg", "/x/b/3.jpg"]
    assert finder.find_all([Row(path, ("a", "b"), None) for path in paths]) == ["red/1.jpg", *[None] * 4]


def test_images_is_advised_only_where_it_would_help(tmp_path, store):
    write_images(tmp_path / "data/photos/all")
    write_table(tmp_path / "data/labels.csv")
    with pytest.raises(ScenError, match=r"give --images .*data/photos/all\."):
        staged(tmp_path / "data", store)
    write_table(tmp_path / "data/labels.csv", [(f"x{name}", *rest) for name, *rest in ROWS])
    with pytest.raises(ScenError, match=r"paths such as 'photos/all/a\.png'") as error:
        staged(tmp_path / "data", store)
    assert "--images" not in str(error.value)


def test_feature_names_match_by_path_or_by_a_unique_end():
    images = {"same.jpg", "images/1.jpg", "2.jpg", "a/3.jpg", "b/3.jpg", "a/4.jpg"}
    names = {"same.jpg", "1.jpg", "/home/me/2.jpg", "3.jpg", "b/4.jpg"}
    assert match_names(images, names) == {
        "same.jpg": "same.jpg",
        "images/1.jpg": "1.jpg",
        "2.jpg": "/home/me/2.jpg",
    }
