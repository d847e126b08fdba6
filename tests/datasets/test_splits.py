import csv
import tarfile

import pytest

from scen.datasets import benchmarks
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
    write_field_layout,
    write_images,
)

GROUPED = ("image", "state", "object", "split", "group")


def test_a_made_split_is_listed_and_survives_more_images(tmp_path, store):
    first = staged(write_dataset(tmp_path / "data", grid(3, 4)), store)
    (unseen,) = set(first.pairs["test"]) - set(first.vocabulary.seen)
    assert f"Held out 1 pair for test: {' '.join(first.vocabulary.names(unseen))}." in first.notes
    second = staged(write_dataset(tmp_path / "data", grid(4, 5)), store)
    assert set(rows_of(store, first)) < set(rows_of(store, second))
    assert len(rows_of(store, second)) == 80


def test_validation_is_carved_from_training_and_test_is_untouched(tmp_path, store):
    test = [("x.png", "s0", "o0", "test"), ("y.png", "s1", "o1", "test")]
    train = [(*row, "train") for row in grid(3, 4) if row[1:] != ("s0", "o0")]
    dataset = staged(write_dataset(tmp_path / "data", train + test), store)
    assert [row for row in rows_of(store, dataset) if row[3] == "test"] == test
    assert dataset.splits["test"].model_dump() == {"images": 2, "seen_pairs": 1, "unseen_pairs": 1}
    assert (dataset.splits["val"].unseen_pairs, len(rows_of(store, dataset))) == (1, 34)


def test_a_test_split_is_optional(tmp_path, store):
    dataset = staged(write_dataset(tmp_path / "data", ROWS[:5]), store)
    assert (dataset.pairs["test"], rows_of(store, dataset)) == ((), ROWS[:5])
    assert "There is no test split." in dataset.notes


def test_leaks_and_untrained_words_are_left_out_and_reported(tmp_path, store):
    extra = [
        ("copy.png", "red", "apple", "test", ""),
        ("mate.png", "red", "apple", "val", "B.PNG"),
        ("new.png", "blue", "apple", "val", ""),
    ]
    write(tmp_path / "data/copy.png", picture("a.png"))
    rows = [(*row, row[0]) for row in ROWS] + extra
    dataset = staged(write_dataset(tmp_path / "data", rows, header=GROUPED), store)
    assert rows_of(store, dataset) == ROWS
    assert "These are left out: copy.png, mate.png." in notes_of(dataset)
    assert "is in no training image: blue." in notes_of(dataset)


def test_a_split_that_is_all_leak_is_refused(tmp_path, store):
    data = write_dataset(tmp_path / "data", [(*row, "same") for row in ROWS], header=GROUPED)
    with pytest.raises(ScenError, match="Nothing is left of test and val"):
        staged(data, store)


def test_a_benchmark_keeps_its_leaks(tmp_path, store, monkeypatch):
    monkeypatch.setattr(benchmarks, "_BY_COUNTS", {(2, 3, 3): benchmarks.MIT_STATES})
    write(tmp_path / "data/images/d.png", picture("a.png"))
    write_images(tmp_path / "data/images")
    lists = {"train": [" ".join(row[1:3]) for row in ROWS[:3]], "val": ["green apple"], "test": ["red pear"]}
    dataset = staged(write_field_layout(tmp_path / "data", ROWS, lists), store)
    assert rows_of(store, dataset) == ROWS
    assert "stays as published: d.png." in notes_of(dataset)


def test_copies_conflicts_and_thin_classes_are_reported(fruit, store):
    write(fruit / "c.png", picture("a.png"))
    write(fruit / "f.png", picture("d.png"))
    notes = notes_of(staged(write_dataset(fruit, ROWS[:-1]), store))
    assert "2 photos listed or stored more than once: a.png = c.png, d.png = f.png." in notes
    assert "a.png (red apple or red plum)" in notes
    assert "val has a copy or the group of 1 test image" in notes
    assert "2 states with fewer than 5 training images: green, red." in notes
    assert "1 state with only one seen pair: green." in notes
    assert "The test split has no image of an unseen pair" in notes


@pytest.mark.slow
def test_no_photo_of_set_cards_crosses_a_split(shared, store):
    rows = rows_of(store, staged(shared / "set-cards.tar.gz", store))
    with tarfile.open(shared / "set-cards.tar.gz") as archive:
        table = csv.DictReader(archive.extractfile("set-cards/labels.csv").read().decode().splitlines())
    groups = {row["image"]: row["group"] for row in table}
    sides = {(groups[image], split) for image, _, _, split in rows}
    assert len(sides) == len(dict(sides)) == 120
