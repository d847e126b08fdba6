import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scen.datasets.dataset import IMPORTED, open_dataset, read_partial
from scen.errors import ScenError
from scen.store.shards import feature_shards, image_shards
from scen.store.store import open_store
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
    write_table,
)

HEADER = ("image", "state", "object", "split", "group")


def partial_of(store, dataset):
    rows = read_partial(store, dataset)
    assert len(rows) == dataset.partial_images
    return sorted((row.image, row.states, row.objects) for row in rows)


@pytest.mark.parametrize(
    ("labels", "states", "objects", "note"),
    [
        ([("", "fig")], (), ("fig",), "with only a state or only an object: x.png (fig)"),
        ([("", "aple")], (), ("aple",), "1 object with few images, in no split: aple"),
        ([("RED", "")], ("red",), (), "with only a state or only an object: x.png (red)"),
        ([("Red | blue|", "pear")], ("blue", "red"), ("pear",), "with several states or objects"),
        ([("red", "plum|pear")], ("red",), ("pear", "plum"), "with several states or objects"),
        ([("red", "pear"), ("green", "pear")], ("green", "red"), ("pear",), "x.png (green|red pear)"),
        ([("red", "pear"), ("green", "")], ("green", "red"), ("pear",), "all taken as true"),
        ([("red", ""), ("", "pear")], ("red",), ("pear",), "all taken as true"),
    ],
)
def test_a_label_that_is_not_one_pair_is_kept_out_of_the_splits(fruit, store, labels, states, objects, note):
    dataset = staged(write_dataset(fruit, [*ROWS, *(("x.png", *label, "test") for label in labels)]), store)
    assert (rows_of(store, dataset), partial_of(store, dataset)) == (ROWS, [("x.png", states, objects)])
    assert dataset.vocabulary.states == ("green", "red")
    assert note in notes_of(dataset)
    assert "Conflicting" not in notes_of(dataset)
    (row,) = read_partial(store, open_dataset(store, dataset.version))
    assert list(image_shards(store).read([row.content])) == [(row.content, picture("x.png"))]


def test_rows_that_add_nothing_leave_the_version_as_it_was(fruit, store):
    first = staged(fruit, store)
    rows = [("a.png", "red|Red", "apple", "train"), *ROWS[1:], ("b.png", "", "pear", "")]
    write(fruit / "cut.png", b"\x89PNG")
    write_table(
        fruit / "labels.csv", [*rows, *((name, "red", "", "") for name in ("gone.png", "cut.png", ""))]
    )
    dataset = staged(fruit, store)
    assert (dataset.version, dataset.partial, read_partial(store, dataset)) == (first.version, None, [])
    assert "2 partly labelled rows whose image is missing or unreadable: cut.png, gone.png" in notes_of(
        dataset
    )


def test_each_change_to_a_partial_row_gives_a_new_version(fruit, store):
    def version(state):
        return staged(write_dataset(fruit, [*ROWS, ("x.png", state, "pear", "")]), store).version

    versions = [staged(fruit, store).version, version(""), version("red|blue"), version("red|green")]
    assert version("green|red") == versions[-1]
    write(fruit / "x.png", picture("retouched"))
    assert len({*versions, version("red|green")}) == 5


def test_contradictions_are_reported(fruit, store):
    write(fruit / "copy.png", picture("b.png"))
    write(fruit / "fine.png", picture("c.png"))
    extra = [
        ("a.png", "green", "pear", "train"),
        ("copy.png", "", "fig", ""),
        ("fine.png", "red|blue", "", ""),
    ]
    dataset = staged(write_dataset(fruit, ROWS + extra), store)
    assert rows_of(store, dataset) == sorted([*ROWS, extra[0]])
    assert "labels on 2 photos: a.png (green pear or red apple), b.png (fig or green pear)." in notes_of(
        dataset
    )


def test_what_the_splits_leave_out_is_kept_unless_it_is_a_duplicate(fruit, store):
    write(fruit / "copy.png", picture("a.png"))
    extra = [
        ("copy.png", "red", "apple", "test", ""),
        ("mate.png", "red", "apple", "val", "b.png"),
        ("new.png", "blue", "apple", "val", ""),
    ]
    dataset = staged(write_dataset(fruit, [(*row, row[0]) for row in ROWS] + extra, header=HEADER), store)
    assert partial_of(store, dataset) == [
        ("mate.png", ("red",), ("apple",)),
        ("new.png", ("blue",), ("apple",)),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_every_labelled_image_is_kept_once_and_partial_rows_move_no_other(tmp_path, store, seed):
    generator = random.Random(seed)
    complete = [(*row, "", f"g{generator.randrange(40)}") for row in grid(4, 5)]
    halves = ["", "S0", "s1|s2", "other|s3"]
    extra = [(f"x{n}.png", generator.choice(halves), "o1|O2", "", f"g{n}") for n in range(20)]
    mixed = generator.sample(complete + extra, 100)
    dataset = staged(write_dataset(tmp_path / "mixed", mixed, header=HEADER), store)
    alone = staged(write_dataset(tmp_path / "alone", complete, header=HEADER), store)
    assert rows_of(store, dataset) == rows_of(store, alone)
    kept = [row[0] for row in rows_of(store, dataset) + partial_of(store, dataset)]
    assert sorted(kept) == sorted(row[0] for row in mixed)


def test_a_benchmark_keeps_an_image_under_two_states(tmp_path, store):
    rows = sorted([*ROWS, ("g.png", "green", "pear", "test")])
    lists = {"train": [" ".join(row[1:3]) for row in ROWS[:3]], "val": ["green apple"], "test": ["red pear"]}
    write_images(tmp_path / "data/images")
    assert rows_of(store, staged(write_field_layout(tmp_path / "data", rows, lists), store)) == rows


def test_a_parquet_file_may_list_the_states_beside_the_images(tmp_path, store):
    rows = [("x.png", ["red", "green"], "pear", None), *((a, [b], c, d) for a, b, c, d in ROWS)]
    records = [
        dict(zip(HEADER, ({"bytes": picture(a), "path": a}, *rest), strict=False)) for a, *rest in rows
    ]
    (tmp_path / "hub").mkdir()
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "hub/labels.parquet")
    dataset = staged(tmp_path / "hub", store)
    assert rows_of(store, dataset) == ROWS
    assert partial_of(store, dataset) == [("x.png", ("green", "red"), ("pear",))]


def test_partial_rows_take_imported_features_if_they_have_sound_ones(tmp_path, store):
    rows = [*ROWS, *((name, "", "pear", "") for name in ("x.png", "nan.png", "gone.png"))]
    features = np.arange(18, dtype="<f4").reshape(9, 2)
    features[8] = np.nan
    np.savez(tmp_path / "own.npz", features=features, files=[row[0] for row in rows[:9]])
    dataset = staged(write_table(tmp_path / "data/labels.csv", rows), store, features=tmp_path / "own.npz")
    (row,) = read_partial(store, dataset)
    assert dict(feature_shards(store, IMPORTED).read([row.content])) == {row.content: features[7].tobytes()}


def test_a_partial_row_neither_takes_nor_hides_the_image_of_another(fruit, store):
    rows = [(f"/home/ann/{image}", *rest) for image, *rest in ROWS]
    write_table(fruit / "labels.csv", [*rows, ("/home/bob/a.png", "", "fig", "")])
    dataset = staged(fruit, store)
    assert (rows_of(store, dataset), dataset.partial_images) == (rows, 0)


def test_a_lost_table_of_partial_rows_is_made_again(fruit, store):
    dataset = staged(write_dataset(fruit, [*ROWS, ("x.png", "", "pear", "")]), store)
    store.location.delete(dataset.partial)
    assert partial_of(store, staged(fruit, store)) == [("x.png", (), ("pear",))]


@pytest.mark.parametrize("labels", [[("red", "")], [("red", "home|mugs")], [("red", "mug"), ("blue", "mug")]])
def test_the_splits_need_complete_rows(tmp_path, store, labels):
    with pytest.raises(ScenError, match="has exactly one state and one object"):
        staged(write_dataset(tmp_path / "data", [("a.png", *label) for label in labels]), store)


def test_made_split_is_about_the_source_whatever_the_stored_manifest_says(tmp_path, store):
    data = write_dataset(tmp_path / "data", grid(3, 4))
    made = staged(data, store)
    given = staged(write_dataset(tmp_path / "given", rows_of(store, made)), store, name="data")
    assert (given.version, made.made_split, given.made_split) == (made.version, True, False)

    older = open_store(str(tmp_path / "older"))
    manifest = made.model_dump(mode="json", exclude={"made_split", "partial", "partial_images"})
    older.location.write(made.version.key, json.dumps(manifest).encode())
    assert [staged(data, older).made_split for _ in range(2)] == [True, True]


def test_validation_taken_from_training_is_no_made_split(tmp_path, store):
    assert not staged(
        write_dataset(tmp_path / "data", [(*row, "train") for row in grid(3, 4)]), store
    ).made_split
