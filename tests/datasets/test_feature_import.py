import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from scen.datasets.dataset import IMPORTED, read_samples
from scen.errors import ScenError
from scen.store.shards import feature_shards
from tests.datasets.builders import ROWS, staged

FILES = [row[0] for row in ROWS][::-1]
FEATURES = np.arange(21.0).reshape(7, 3)
WRITERS = {
    "own.npz": lambda path: np.savez(path, features=FEATURES, files=FILES),
    "own.t7": lambda path: torch.save({"features": torch.tensor(FEATURES).bfloat16(), "files": FILES}, path),
    "own.parquet": lambda path: pq.write_table(pa.table({"image": FILES, "features": list(FEATURES)}), path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_own_features_win_over_images_and_are_joined_by_name(fruit, store, reads, name):
    WRITERS[name](fruit / name)
    dataset = staged(fruit, store, features=fruit / name)
    assert dataset.imported
    assert sorted(reads) == ["labels.csv", name]
    samples = read_samples(store, dataset, "train")
    stored = dict(feature_shards(store, IMPORTED).read(samples.contents))
    for image, content in zip(samples.images, samples.contents, strict=True):
        assert np.frombuffer(stored[content], "<f4").tolist() == FEATURES[FILES.index(image)].tolist()
        assert hashlib.sha256(stored[content]).hexdigest() == content


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features": np.where(FEATURES == 4, np.nan, FEATURES)}, "row 2: the features of 'f.png' are not"),
        ({"features": np.where(FEATURES == 4, 1e60, FEATURES)}, "row 2: the features of 'f.png' are not"),
        ({"features": FEATURES[1:]}, r"7 names and features of shape \(6, 3\)"),
        ({"files": np.array(FILES, dtype=object)}, "Cannot read features"),
        ({"files": [*FILES[:-1], "g.png"]}, "row 7: 'g.png' has other features in row 1"),
        ({"files": [*FILES[:-1], "z.png"]}, "row 2: 'a.png' has no features"),
        ({"files": list("1234567")}, "it has '1' where the labels have 'a.png'"),
    ],
)
def test_bad_features_are_refused(fruit, store, changes, message):
    np.savez(fruit / "own.npz", **{"features": FEATURES, "files": FILES} | changes)
    with pytest.raises(ScenError, match=message):
        staged(fruit, store, features=fruit / "own.npz")


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_is_named(fruit, store, name):
    WRITERS[name](fruit / name)
    (fruit / name).write_bytes((fruit / name).read_bytes()[:200])
    with pytest.raises(ScenError, match=name):
        staged(fruit, store, features=fruit / name)
