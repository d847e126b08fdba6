"""Whatever can be made again from the photos is, by the same command."""

import shutil

import pytest

import scen
from scen.results.query import query
from scen.runs.run import run_key
from scen.store.store import open_store
from tests import tiny

FILES = (
    *("features/*/data/*", "features/*/index/*", "features/*/layout.json", "backbones/files/*"),
    *("images/data/*", "images/index/*", "thumbnails/*/*", "sources/*/*"),
    *("datasets/*/samples/*", "datasets/*/versions/*", "datasets/*/receipts/*"),
    *("models/*", "runs/*", "evaluations/*/*", "tables/*", "latest/*", "store.json"),
)
HARMS = {
    "lost": lambda path: path.unlink(),
    "spoilt": lambda path: path.write_bytes(bytes(path.stat().st_size)),
}


@pytest.fixture(scope="module")
def quick(quick):
    return quick | tiny.LEAN


@pytest.fixture(scope="module")
def whole(tmp_path_factory, photos, quick):
    root = tmp_path_factory.mktemp("whole")
    return root, tiny.pipeline(open_store(str(root)), photos, quick)


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("pattern", FILES)
def test_a_lost_or_spoilt_file_is_made_again(whole, tmp_path, photos, quick, pattern, harm):
    root, expected = shutil.copytree(whole[0], tmp_path / "store"), whole[1]
    paths = list(root.glob(pattern))
    assert paths
    for path in paths:
        HARMS[harm](path)
    store = open_store(str(root))
    if not pattern.startswith(("models", "runs", "evaluations", "tables")):  # So that the file is needed.
        store.location.delete(run_key(expected.run_id))
    if pattern.startswith(("images", "backbones")):
        shutil.rmtree(root / "features")
    assert tiny.pipeline(store, photos, quick).weights == expected.weights
    assert query(store, "SELECT count(test_auc) FROM runs").rows == [(1,)]
    assert scen.load("latest", store=root).predict(photos / "red-bar-0.png")
