from itertools import islice

import numpy as np
import pytest

from scen.datasets.benchmarks import recognise
from tests.datasets.builders import staged, write_field_layout


def stage_lists(lists, folder, store):
    """Stage pair lists with two made-up images for each pair."""
    labels = [(*pair.split(), split) for split, pairs in lists.items() for pair in pairs] * 2
    rows = [(f"{number}.jpg", *label) for number, label in enumerate(labels)]
    write_field_layout(folder, rows, lists)
    np.savez(folder / "own.npz", features=np.arange(len(rows))[:, None], files=[row[0] for row in rows])
    return staged(folder, store, features=folder / "own.npz")


def real_lists(shared, folder):
    paths = (shared / "benchmark-splits" / folder).glob("*/*_pairs.txt")
    return {path.name.split("_")[0]: path.read_text().splitlines() for path in paths}


def test_mit_states_is_known_by_its_counts(tmp_path, store, fruit):
    pairs = (f"s{number % 115} o{number % 245}" for number in range(2000))
    lists = {split: list(islice(pairs, size)) for split, size in (("train", 1262), ("val", 3), ("test", 4))}
    benchmark = recognise(stage_lists(lists, tmp_path / "data", store))
    assert benchmark.model_dump() == {
        "name": "MIT-States",
        "auc": 5.3,
        "hm": 18.4,
        "seen": 29.9,
        "unseen": 25.2,
    }
    assert recognise(staged(fruit, store)) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "name", "counts"),
    [("ut-zappos", "UT-Zappos", (16, 12, 83)), ("cgqa", "C-GQA", (413, 674, 5592))],
)
def test_real_pair_lists_load_with_their_published_counts(shared, tmp_path, store, folder, name, counts):
    lists = real_lists(shared, folder)
    dataset = stage_lists(lists, tmp_path / "data", store)
    vocabulary = dataset.vocabulary
    assert (len(vocabulary.states), len(vocabulary.objects), len(vocabulary.seen)) == counts
    assert recognise(dataset).name == name
    assert recognise(stage_lists(lists | {"test": lists["test"][1:]}, tmp_path / "other", store)) is None


@pytest.mark.slow
def test_the_older_mit_states_split_loads_but_is_not_the_benchmark(shared, tmp_path, store):
    dataset = stage_lists(real_lists(shared, "mit-states"), tmp_path / "data", store)
    assert (len(dataset.vocabulary.states), len(dataset.vocabulary.objects)) == (115, 245)
    assert len(dataset.vocabulary.seen) + dataset.splits["val"].unseen_pairs == 1262
    assert recognise(dataset) is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fashion.tar.gz", "fashion-standard"])
def test_fashion_has_its_known_counts(shared, store, name):
    dataset = staged(shared / name, store)
    train, val, test = dataset.splits.values()
    assert (train.images, train.seen_pairs, val.unseen_pairs, test.unseen_pairs) == (9930, 303, 53, 78)
    assert 0.99 * (2597 + 3362) < val.images + test.images < 2597 + 3362  # A few are copies of training's.
