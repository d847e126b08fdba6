"""One name, many versions."""

import json
import random
import re
import shutil
from collections import Counter

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from scen.errors import ScenError
from scen.store.store import open_store
from tests.datasets.builders import (
    ROWS,
    encoded,
    grid,
    notes_of,
    photo,
    rows_of,
    staged,
    write,
    write_dataset,
    write_photos,
    write_table,
)

SAVED = "datasets/photos/splits.json"
CHANGES = ["add", "remove", "restore", "relabel", "rename", "merge", "move", "convert", "lose", "damage"]


def splits_of(store, dataset):
    return {image[:-4]: split for image, *_, split in rows_of(store, dataset)}


class Catalogue:
    """Photos whose labels and files change. A file's name ends in the photo's number."""

    def __init__(self, generator):
        self.generator = generator
        self.labels = {number: [f"s{number % 4}", f"o{number // 4 % 4}"] for number in range(80)}
        self.removed, self.folder, self.format = set(), "", ("JPEG", 64)

    def change(self, kind, store):
        generator = self.generator
        some = generator.sample(sorted(self.labels), 8)
        part = generator.randrange(2)
        old, other = (self.labels[number][part] for number in some[:2])
        match kind:
            case "add":
                for _ in some:
                    self.labels[len(self.labels)] = [f"{kind}{generator.randrange(5)}" for kind in "so"]
            case "remove":
                self.removed.update(some)
            case "restore":
                self.removed.clear()
            case "relabel":
                for number in some:
                    self.labels[number][part] = other
            case "rename" | "merge" if len({pair[part] for pair in self.labels.values()}) > 3:
                for pair in self.labels.values():
                    if pair[part] == old:
                        pair[part] = f"{old}x" if kind == "rename" else other
            case "move":
                self.folder += "x"
            case "convert":
                self.format = generator.choice(["JPEG", "PNG", "BMP"]), generator.randrange(56, 96)
            case "lose":
                store.location.delete(SAVED)
            case "damage":
                store.location.write(SAVED, b"{")

    def write(self, folder):
        format, side = self.format
        rows = [
            (f"in{self.folder}/{number}.{format}", *pair)
            for number, pair in self.labels.items()
            if number not in self.removed
        ]
        for image, *_ in rows:
            write(folder / image, encoded(photo(re.search(r"\d+", image)[0], side), format))
        return write_table(folder / "labels.csv", rows)


@settings(max_examples=15, phases=[Phase.generate])
@given(st.integers(0, 2**32), st.lists(st.sets(st.sampled_from(CHANGES), min_size=1), min_size=3, max_size=5))
def test_no_test_image_enters_training_and_every_move_is_announced(tmp_path_factory, seed, versions):
    folder = tmp_path_factory.mktemp("versions")
    store, catalogue, before = open_store(str(folder / "store")), Catalogue(random.Random(seed)), {}
    for number, changes in enumerate([set(), *versions]):
        for kind in sorted(changes):
            catalogue.change(kind, store)
        dataset = staged(catalogue.write(folder / str(number)), store, name="photos")
        now = {re.search(r"\d+", image)[0]: split for image, *_, split in rows_of(store, dataset)}
        moves = Counter(
            (before[name], split) for name, split in now.items() if before.get(name, split) != split
        )
        assert not [move for move in moves if move[1] == "train"]
        announced = re.findall(r"(\d+) from (\w+) to (\w+)", notes_of(dataset))
        assert moves == {(old, new): int(count) for count, old, new in announced}
        if changes <= {"rename", "move", "convert", "lose", "damage"}:
            assert not moves
        before |= now


def test_a_seed_gives_another_split_and_leaves_the_first(tmp_path, store):
    data = write_dataset(tmp_path / "photos", grid(4, 6))
    first, other = staged(data, store), staged(data, store, split_seed=1)
    assert first.pairs != other.pairs
    assert "from test to train" in notes_of(other)
    assert staged(data, store).version == first.version
    assert staged(data, store, split_seed=1).version == other.version
    assert staged(data, store, name="seeded", split_seed=1).pairs == staged(data, store, name="seeded").pairs


def test_a_given_split_that_moves_images_is_announced(fruit, store):
    staged(fruit, store)
    write_table(fruit / "labels.csv", [*ROWS[:5], (*ROWS[5][:3], "train"), ROWS[6]])
    assert "Moved 1 image to another split since the last version: 1 from test to train" in notes_of(
        staged(fruit, store)
    )


def test_other_images_cannot_take_a_name_that_was_only_implied(tmp_path, store):
    first = staged(write_photos(tmp_path / "a/photos", grid(3, 4)), store)
    other = write_photos(tmp_path / "b/photos", grid(3, 4), salt="other")
    with pytest.raises(ScenError, match=r"named 'photos', from .*a/photos, .* --name"):
        staged(other, store)
    moved = staged(write_photos(tmp_path / "c/photos", grid(3, 5), ".png"), store)
    assert splits_of(store, first).items() < splits_of(store, moved).items()
    assert staged(other, store, name="photos").version.name == "photos"


@pytest.mark.parametrize("given_split", [(), ("train",)])
def test_scoring_follows_the_saved_split_and_writes_none(tmp_path, store, given_split):
    data = write_photos(tmp_path / "photos", [(*row, *given_split) for row in grid(3, 4)])
    staged(data, store, for_scoring=True)
    assert not [entry for entry in store.location.list("datasets/photos") if entry.key.count("/") == 2]
    trained = staged(data, store)
    assert staged(data, store, for_scoring=True).version == trained.version


def test_scoring_takes_every_new_image_as_test(tmp_path, store):
    before = splits_of(store, staged(write_photos(tmp_path / "a/photos", grid(3, 4)), store))
    saved = store.location.read(SAVED)
    other = staged(write_photos(tmp_path / "b/photos", grid(3, 4), salt="other"), store, for_scoring=True)
    assert other.splits["test"].images == 36
    grown = splits_of(store, staged(write_photos(tmp_path / "a/photos", grid(3, 5)), store, for_scoring=True))
    assert grown == dict.fromkeys((row[0][:-4] for row in grid(3, 5)), "test") | before
    assert store.location.read(SAVED) == saved


@pytest.mark.parametrize("keeps_splits", [True, False])
def test_a_store_without_thumbnails_or_a_history_keeps_its_split(tmp_path, store, keeps_splits):
    before = splits_of(store, staged(write_photos(tmp_path / "photos", grid(4, 4)), store))
    assert set(json.loads(store.location.read(SAVED))) == {"format", "sides", "roles"}
    shutil.rmtree(tmp_path / "store/thumbnails")
    for key in ["datasets/photos/history.json", *([] if keeps_splits else [SAVED])]:
        store.location.delete(key)
    write_photos(tmp_path / "png/photos/in", grid(4, 4), ".png")
    table = write_table(
        tmp_path / "png/photos/labels.csv", [(f"in/{name}", *pair) for name, *pair in grid(4, 4)]
    )
    assert splits_of(store, staged(table, store)) == {f"in/{name}": split for name, split in before.items()}
