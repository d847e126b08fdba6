import subprocess
import sys

import pytest
import torch

from scen.datasets.labels.field_layout import USUAL_SPLIT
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
from tests.support import ROOT

LISTS = {
    "train": ["red apple", "green pear", "red plum"],
    "val": ["red apple", "green apple"],
    "test": ["green pear", "red pear"],
}


@pytest.fixture
def data(tmp_path):
    write_images(tmp_path / "fruit/images")
    return write_field_layout(tmp_path / "fruit", ROWS, LISTS)


def save_cache(folder):
    cache = {"features": torch.eye(len(ROWS)), "files": [row[0] for row in ROWS]}
    torch.save(cache, folder / "resnet18_featurers.t7")


def test_the_layout_gives_what_a_table_gives_and_images_win_over_a_cache(data, store, tmp_path):
    save_cache(data)
    table = write_dataset(tmp_path / "table/fruit")
    assert staged(data, store).version == staged(table, store).version
    assert not staged(data, store).imported


def test_a_cache_stands_in_for_images_and_restaging_needs_no_torch(tmp_path, store):
    data = write_field_layout(tmp_path / "download/fruit", ROWS, LISTS)
    save_cache(data)
    dataset = staged(data.parent, store)
    assert (dataset.imported, rows_of(store, dataset)) == (True, ROWS)
    assert "imported from resnet18_featurers.t7" in notes_of(dataset)
    program = f"""
import sys
from scen.datasets.source import Source
from scen.datasets.staging import stage
from scen.store.store import open_store
print(stage(Source(uri={str(data.parent)!r}), open_store({store.uri!r})).version.fingerprint)
print(sorted({{"torch", "duckdb", "pyarrow"}} & set(sys.modules)))
"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True)
    assert output.split() == [dataset.version.fingerprint, "[]"]


def test_the_lists_decide_the_vocabulary_and_the_rows(data, store):
    extra = [
        ("x.png", "NA", "apple", "train"),
        ("x.png", "red", "apple", "NA"),
        ("x.png", "blue", "apple", "test"),
        ("unseen.png", "red", "pear", "train"),
    ]
    write_images(data / "images", extra[-1:])
    lists = LISTS | {"train": [*LISTS["train"], "green plum"], "test": [*LISTS["test"], "orange orange"]}
    dataset = staged(write_field_layout(data, [*ROWS, *extra], lists), store)
    assert rows_of(store, dataset) == ROWS
    assert dataset.vocabulary.states == ("green", "orange", "red")
    assert (dataset.splits["train"].seen_pairs, dataset.splits["test"].unseen_pairs) == (4, 2)
    assert "Left out 3 rows marked NA" in notes_of(dataset)
    assert "not listed for their split: unseen.png" in notes_of(dataset)
    assert "No training image shows 1 listed training pair" in notes_of(dataset)
    assert "1 state with no training image: orange" in notes_of(dataset)


@pytest.mark.parametrize("stored", ["images/{1} {2}/{0}", "_images/Shoes/{0}"])
def test_benchmarks_are_read_as_downloaded(tmp_path, store, stored):
    records = []
    for image, state, name, split in ROWS:
        write(tmp_path / "data" / stored.format(image, state, name), picture(image))
        paths = {"image": f"{state}_{name}/{image}", "_image": f"Shoes/{image}"}
        records.append(paths | {"attr": state, "obj": name, "set": split})
    torch.save(records, tmp_path / f"data/metadata_{USUAL_SPLIT}.t7")
    dataset = staged(tmp_path / "data", store)
    assert dataset.version.fingerprint == staged(write_dataset(tmp_path / "table"), store).version.fingerprint
    assert "no pair lists" in notes_of(dataset)


def test_a_two_way_split_gets_validation_from_training(tmp_path, store):
    rows = [(*row, "test" if row[1:] == ("s0", "o0") else "train") for row in grid(3, 4)]
    lists = {split: {" ".join(row[1:3]) for row in rows if row[3] == split} for split in ("train", "test")}
    write_images(tmp_path / "data/images", rows)
    dataset = staged(write_field_layout(tmp_path / "data", rows, lists), store)
    assert [counts.unseen_pairs for counts in dataset.splits.values()] == [0, 1, 1]
    assert (len(dataset.vocabulary.seen), dataset.splits["test"].images) == (7, 4)


def test_another_split_is_chosen_by_name(data, store):
    write_field_layout(data, ROWS[:-1], {}, "small")
    assert rows_of(store, staged(data, store)) == ROWS
    assert rows_of(store, staged(data, store, split_name="small")) == ROWS[:-1]
    with pytest.raises(ScenError, match=f"Choose one of {USUAL_SPLIT}, small"):
        staged(data, store, split_name="typo")


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([{"image": "a.png", "attr": "red", "obj": "apple", "set": "extra"}], "row 1: the split is 'extra'"),
        ([{"image": "a.png"}], "row 1: found {'image': 'a.png'}"),
        ({}, "is not a list"),
        ([ScenError("an object")], "holds more than tensors"),
    ],
)
def test_bad_metadata_is_refused(data, store, records, message):
    torch.save(records, data / f"metadata_{USUAL_SPLIT}.t7")
    with pytest.raises(ScenError, match=message):
        staged(data, store)
