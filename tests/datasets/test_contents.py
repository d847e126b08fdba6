import pytest

from scen.datasets.files import image_import
from scen.datasets.files.paths import match_names
from scen.errors import ScenError
from scen.store.location import Entry
from tests.datasets.builders import ROWS, picture, rows_of, staged, write, write_table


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
        "row 12: '17' does not end like a",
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


@pytest.mark.parametrize("form", ["{name}", "./{upper}", "../fruit/{name}", "{root}/link/{name}"])
def test_a_table_points_into_another_folder(fruit, store, tmp_path, form):
    (tmp_path / "link").symlink_to(fruit)
    rows = [(form.format(name=name, upper=name.upper(), root=tmp_path), *rest) for name, *rest in ROWS]
    table = write_table(tmp_path / "tables/fruit.csv", rows)
    with pytest.raises(ScenError, match=r"None of the images .* --images"):
        staged(table, store)
    assert staged(table, store, images=fruit).version == staged(fruit, store).version


def test_reading_runs_ahead_by_a_bounded_number_of_bytes():
    started = []

    def fetch(entry):
        started.append(entry)
        return image_import.Fetched(entry)

    entries = [Entry(str(number), image_import.AHEAD_BYTES // 4, "") for number in range(30)]
    for done, file in enumerate(image_import._read_ahead(fetch, entries, readers=16)):
        assert file.entry == entries[done]
        assert len(started) <= done + 5


def test_feature_names_match_by_path_or_by_a_unique_end():
    images = {"same.jpg", "images/1.jpg", "2.jpg", "a/3.jpg", "b/3.jpg", "a/4.jpg"}
    names = {"same.jpg", "1.jpg", "/home/me/2.jpg", "3.jpg", "b/4.jpg"}
    assert match_names(images, names) == {
        "same.jpg": "same.jpg",
        "images/1.jpg": "1.jpg",
        "2.jpg": "/home/me/2.jpg",
    }
