import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scen.errors import ScenError
from tests.datasets.builders import (
    ROWS,
    grid,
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


def test_a_split_is_given_for_every_row_or_none(fruit, store):
    write_table(fruit / "labels.csv", [*ROWS, ("d.png", "red", "pear", "")])
    with pytest.raises(ScenError, match="row 9: the split is empty"):
        staged(fruit, store)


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
    assert "Left out 1 image with no label: cover.png." in notes_of(dataset)


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["a.png"], "not in folders by label"),
        (["red_apple/a.png", "dark_red_apple/b.png"], "'dark_red_apple' is not one state and one object"),
        (["red_apple/a.png", "red/plum/b.png"], "cannot tell the labels of red_apple/a.png"),
        (["red_apple/a.png", "caf\udce9_cup/b.png"], "not UTF-8"),
        (["train/a_b/a.png", "val/a_b/b.png", "holdout/a_b/c.png"], "cannot tell the split of holdout"),
        (["train/a_b/a.png", "extra/a_b/c.png"], "cannot tell the split of extra"),
        (["images/a.png", "boxes/a.xml"], "reads no labels from .xml files"),
        (["notes.doc"], "has no images, label table or metadata"),
    ],
)
def test_unclear_folders_are_refused(tmp_path, store, paths, message):
    for path in paths:
        write(tmp_path / "data" / path, picture("any"))
    with pytest.raises(ScenError, match=message):
        staged(tmp_path / "data", store)


@pytest.mark.parametrize(
    "pattern", ["{split}_set/{pair}", "{split}2017/{pair}", "{split}set/{pair}", "{pair}/{split}"]
)
def test_split_folders_are_never_labels(tmp_path, store, pattern):
    rows = [(f"{pattern.format(split=row[3], pair='_'.join(row[1:3]))}/{row[0]}", *row[1:]) for row in ROWS]
    assert rows_of(store, staged(write_images(tmp_path / "data", rows), store)) == sorted(rows)


@pytest.mark.parametrize("pattern", ["{}_{}", "{}/{}"])
def test_a_label_may_be_named_like_a_split(tmp_path, store, pattern):
    names = {"s0": "valid", "o0": "train"}
    rows = [(f"{pattern.format(names.get(s, s), names.get(o, o))}/{image}",) for image, s, o in grid(3, 4)]
    vocabulary = staged(write_images(tmp_path / "data", rows), store).vocabulary
    assert (vocabulary.states, vocabulary.objects) == (("s1", "s2", "valid"), ("o1", "o2", "train"))


@pytest.mark.parametrize("table", ["{}/metadata.csv", "{}/labels.csv", "{}.csv"])
def test_each_split_may_have_its_own_table_and_the_same_file_names(tmp_path, store, table):
    for split in ("train", "val", "test"):
        rows = [(f"{number}.png", *row[1:3]) for number, row in enumerate(r for r in ROWS if r[3] == split)]
        write_table(tmp_path / "data" / table.format(split), rows, ("file_name", "state", "object"))
        for name, *_ in rows:
            write(tmp_path / "data" / split / name, picture(split + name))
    dataset = staged(tmp_path / "data", store)
    assert sorted(row[1:] for row in rows_of(store, dataset)) == sorted(row[1:] for row in ROWS)
    assert "Copies" not in notes_of(dataset)


def test_metadata_jsonl_wins_over_folder_names_and_is_never_ignored(tmp_path, store):
    rows = [(f"{split}/wrong_label/{image}", *pair, split) for image, *pair, split in ROWS]
    records = (json.dumps({"file_name": row[0], "colour": row[1], "fruit": row[2]}) for row in rows)
    data = write(write_images(tmp_path / "data", rows) / "metadata.jsonl", "\n".join(records).encode()).parent
    with pytest.raises(ScenError, match=r"metadata\.jsonl has no column named state or object"):
        staged(data, store)
    assert rows_of(store, staged(data, store, columns={"state": "colour", "object": "fruit"})) == sorted(rows)


def test_named_columns_find_their_table_and_rows_without_labels_are_counted(fruit, store):
    (fruit / "labels.csv").unlink()
    write_table(fruit / "styles.csv", [*ROWS, ("gone.png", "", "", "")], ("sku", "colour", "kind", "split"))
    write(fruit / "stock.csv", b"sku,left\na.png,3\n")
    dataset = staged(fruit, store, columns={"image": "sku", "state": "colour", "object": "kind"})
    assert rows_of(store, dataset) == ROWS
    assert "Left out 1 row with no label or no image: gone.png." in dataset.notes
    assert "Did not read 1 other file that may hold labels or images: stock.csv." in dataset.notes


@pytest.mark.parametrize("cell", [picture, lambda name: {"bytes": picture(name), "path": None}])
def test_parquet_files_may_hold_the_images(tmp_path, fruit, store, cell):
    states = ["red", "green"]
    described = {"huggingface": json.dumps({"info": {"features": {"state": {"names": states}}}})}
    parts = {
        "train-0-of-2": ROWS[:2],
        "train-1-of-2": ROWS[2:3],
        "validation-0-of-1": ROWS[3:5],
        "test": ROWS[5:],
    }
    (tmp_path / "hub/data").mkdir(parents=True)
    for name, rows in parts.items():
        records = [{"image": cell(row[0]), "state": states.index(row[1]), "object": row[2]} for row in rows]
        pq.write_table(
            pa.Table.from_pylist(records, metadata=described), tmp_path / f"hub/data/{name}.parquet"
        )
    assert staged(tmp_path / "hub", store).version.fingerprint == staged(fruit, store).version.fingerprint


@pytest.mark.parametrize("top", ["", "images/"])
def test_a_table_takes_its_split_from_its_images_folders(tmp_path, store, top):
    rows = [(f"{top}{split}_set/{image}", *pair, split) for image, *pair, split in ROWS]
    dataset = staged(write_dataset(tmp_path / "data", [row[:3] for row in rows]), store)
    assert rows_of(store, dataset) == sorted(rows)


def test_folders_do_not_replace_a_split_that_is_saved(tmp_path, store):
    data = write_dataset(tmp_path / "data", grid(3, 4))
    before = {row[0]: row[3] for row in rows_of(store, staged(data, store))}
    rows = [(f"{'test' if n % 4 else 'train'}/{image}", *pair) for n, (image, *pair) in enumerate(grid(3, 4))]
    for path, *_ in rows:
        write(data / path, (data / path.partition("/")[2]).read_bytes())
    dataset = staged(write_dataset(data, rows), store)
    assert {row[0].rpartition("/")[2]: row[3] for row in rows_of(store, dataset)} == before
    assert "give a new --name" in notes_of(dataset)


def test_oddly_named_images_are_read_and_unread_files_are_named(tmp_path, store):
    rows = [(f"{state}_{name}/{image}", state, name) for image, state, name in grid(3, 4)]
    odd = [("s0_o0/1.jpg_large",), ("s0_o0/Photo 12.03.2024",)]
    data = write_images(tmp_path / "data", rows + odd)
    for name in ("labels.csv.gz", "more.zip", "labels.pkl"):
        write(data / name, b"other")
    dataset = staged(data, store)
    assert len(rows_of(store, dataset)) == 38
    assert "labels.csv.gz, labels.pkl, more.zip" in notes_of(dataset)
