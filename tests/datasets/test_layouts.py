import pytest

from scen.errors import ScenError
from tests.datasets.builders import (
    ROWS,
    notes_of,
    picture,
    rows_of,
    staged,
    write,
    write_dataset,
    write_images,
    write_table,
)


def test_the_label_table_is_told_from_other_tables(fruit, store):
    (fruit / "labels.csv").rename(fruit / "mine.csv")
    write(fruit / "predictions.csv", b"image,rank,state,object,probability\na.png,1,red,plum,0.5\n")
    write(fruit / "prices.csv", b"object,price\napple,1\n")
    write(fruit / "~$mine.xlsx", b"lock")
    assert rows_of(store, staged(fruit, store)) == ROWS
    write_table(fruit / "other.csv")
    with pytest.raises(ScenError, match=r"several tables: mine\.csv, other\.csv"):
        staged(fruit, store)


@pytest.mark.parametrize(("table", "images"), [("labels.csv", "images"), ("annotations/all.csv", "")])
def test_images_are_found_in_the_usual_places(tmp_path, store, table, images):
    write_table(tmp_path / "data" / table)
    write_images(tmp_path / "data" / images)
    assert rows_of(store, staged(tmp_path / "data", store)) == ROWS


def test_a_label_takes_its_commonest_spelling(tmp_path, store):
    dataset = staged(
        write_dataset(tmp_path / "data", [("a.png", "RED", "apple.", "train"), *ROWS[1:]]), store
    )
    assert rows_of(store, dataset) == ROWS
    assert "Read 'RED' as 'red', 'apple.' as 'apple'." in dataset.notes


@pytest.mark.parametrize("pattern", ["{}_{}", "{} {}", "{}/{}", "images/{}_{}"])
def test_folder_names_are_labels(tmp_path, store, pattern):
    rows = [
        (f"all/{split}/{pattern.format(*pair)}/{image.upper()}", *pair, split) for image, *pair, split in ROWS
    ]
    data = write_images(tmp_path / "data", rows)
    for stray in (".DS_Store", "__MACOSX/all/a.png", "all/train/red_apple/._a.png", "all/read me.txt"):
        write(data / stray, b"stray")
    write(data / "cover.png", picture("cover"))
    dataset = staged(data, store)
    assert rows_of(store, dataset) == sorted(rows)
    assert "Left out 1 image in no label's folder: cover.png." in notes_of(dataset)


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["a.png"], "not in folders by label"),
        (["red_apple/a.png", "dark_red_apple/b.png"], "'dark_red_apple' is not one state and one object"),
        (["red_apple/a.png", "red/plum/b.png"], "cannot tell the labels of red/plum/b.png, red_apple/a.png"),
        (["red_apple/a.png", "caf\udce9_cup/b.png"], "not UTF-8"),
        (["notes.doc"], "has no images, label table or metadata"),
    ],
)
def test_unclear_folders_are_refused(tmp_path, store, paths, message):
    for path in paths:
        write(tmp_path / "data" / path, picture("any"))
    with pytest.raises(ScenError, match=message):
        staged(tmp_path / "data", store)
