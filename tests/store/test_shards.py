import threading

import pytest

from scen.errors import DamagedFileError, ScenError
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


def test_shards_are_fetched_together_and_off_the_readers_thread(store, monkeypatch):
    (images := image_shards(store)).add(ITEMS.items())
    all_three, get = threading.Barrier(3, timeout=10), store.get

    def get_with_the_others(key, keep):
        all_three.wait()
        return get(key, keep=keep)

    monkeypatch.setattr(store, "get", get_with_the_others)
    assert dict(images.read(ITEMS)) == ITEMS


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


@pytest.mark.parametrize("part", ["data", "index"])
@pytest.mark.parametrize("harm", ["lost", "cut", "changed"])
def test_a_damaged_shard_stops_counting_and_is_made_again(store, part, harm):
    image_shards(store).add(ITEMS.items())
    key = next(store.location.list(f"images/{part}")).key
    data = store.location.read(key)
    store.location.write(key, data[:-1] if harm == "cut" else b"x" * len(data))
    if harm == "lost":
        store.location.delete(key)
    if (part, harm) == ("data", "changed"):
        with pytest.raises(DamagedFileError):
            list(image_shards(store).read(ITEMS))
    assert len(image_shards(store).index_keys()) == 2
    image_shards(store).add(ITEMS.items())
    assert dict(image_shards(store).read(ITEMS)) == ITEMS
