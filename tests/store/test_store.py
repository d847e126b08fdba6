import pytest

from scen.errors import ScenError
from scen.store.store import Manifest, open_store

ABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"


class Note(Manifest):
    text: str


def test_a_file_is_named_by_its_checksum(any_store):
    key = any_store.put("things", b"abc", ".bin")
    assert (key, any_store.get(key)) == (f"things/{ABC}.bin", b"abc")


def test_a_changed_or_missing_file_is_refused(any_store):
    key = any_store.put("things", b"abc", ".bin")
    any_store.location.write(key, b"abd")
    with pytest.raises(ScenError, match="does not match its checksum"):
        any_store.get(key)
    any_store.location.delete(key)
    with pytest.raises(ScenError, match="is missing from the store"):
        any_store.get(key)


def test_the_cache_keeps_a_download_and_mends_a_damaged_copy(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("SCEN_CACHE", str(tmp_path))
    store, copy = open_store(bucket), tmp_path / "files" / ABC
    key = store.put("things", b"abc", ".bin")
    store.get(key, keep=False)
    assert not copy.exists()
    store.get(key)
    copy.write_bytes(b"ab")
    assert store.get(key) == copy.read_bytes() == b"abc"
    store.location.delete(key)
    assert store.get(key) == b"abc"


def test_a_cache_that_cannot_be_written_costs_nothing_but_time(bucket, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SCEN_CACHE", str(tmp_path / "file"))
    store = open_store(bucket)
    assert store.get(store.put("things", b"abc", ".bin")) == b"abc"


def test_a_manifest_is_missing_until_it_is_written(any_store):
    assert any_store.read("done.json", Note) is None
    any_store.write("done.json", Note(text="a"))
    assert any_store.read("done.json", Note) == Note(text="a")


@pytest.mark.parametrize(
    ("data", "message"),
    [(b'{"format": 99}', "from a newer SCEN"), (b'{"format": 1', "is damaged"), (b"[]", "is damaged")],
)
def test_a_manifest_that_cannot_be_used_is_explained(store, data, message):
    store.location.write("done.json", data)
    with pytest.raises(ScenError, match=message):
        store.read("done.json", Note)


def test_a_store_that_cannot_be_written_fails_its_check(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ScenError, match="Cannot write"):
        open_store(str(tmp_path / "file")).check()
