import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from scen.features.cache import load_features, to_bytes
from scen.store.shards import feature_shards
from scen.store.store import open_store

ROWS = torch.arange(18.0).view(6, 3)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    store = open_store(str(tmp_path_factory.mktemp("store")))
    for shard in ([4, 0, 2], [1, 5, 3]):
        feature_shards(store, "key").add((str(row), to_bytes(ROWS[row])) for row in shard)
    return store


@given(st.lists(st.integers(0, 5), min_size=1))
def test_features_are_loaded_in_the_order_asked_for_with_any_repeats(filled, wanted):
    assert torch.equal(load_features(filled, "key", list(map(str, wanted))), ROWS[wanted])
