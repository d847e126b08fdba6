import pytest

from scen.errors import ScenError
from scen.store import shards
from scen.store.shards import image_shards

ITEMS = {f"id{number}": bytes([number]) * number for number in range(7)}


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(shards, "MAX_ITEMS", 3)


def test_items_are_stored_once_and_read_back(any_store):
    for _ in range(2):
        image_shards(any_store).add([*ITEMS.items(), *reversed(ITEMS.items())])
    assert len(image_shards(any_store).index_keys()) == 3
    assert sorted(image_shards(any_store).read([*ITEMS, "id1"])) == sorted(ITEMS.items())


def test_large_items_close_a_shard_early(store, monkeypatch):
    monkeypatch.setattr(shards, "MAX_BYTES", 5)
    image_shards(store).add(ITEMS.items())
    groups = image_shards(store).by_shard(ITEMS).values()
    assert sorted(groups) == [["id0", "id1", "id2"], ["id3", "id4"], ["id5"], ["id6"]]


def test_an_interruption_keeps_the_finished_shards(store):
    def interrupted():
        yield from list(ITEMS.items())[:5]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        image_shards(store).add(interrupted())
    assert [content for content in ITEMS if content in image_shards(store)] == ["id0", "id1", "id2"]
    with pytest.raises(ScenError, match="lacks id3"):
        list(image_shards(store).read(ITEMS))
