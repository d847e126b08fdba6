import pytest

from scen.errors import ScenError
from scen.store.location import absolute
from scen.store.opening import open_parent


def test_files_are_written_read_replaced_and_deleted(any_store, tmp_path):
    location, key = any_store.location, "a b/größe+1.txt"
    location.write(key, b"one")
    before = location.stat(key)
    location.write(key, b"three")
    location.download(key, tmp_path / "copy")
    assert location.read(key) == (tmp_path / "copy").read_bytes() == b"three"
    assert list(location.list()) == [location.stat(key)]
    assert (before.size, location.stat(key).size) == (3, 5)
    assert location.stat(key).token != before.token
    location.delete(key)
    location.delete(key)
    assert location.stat(key) is None


def test_a_missing_file_is_not_found(any_store, tmp_path):
    with pytest.raises(FileNotFoundError):
        any_store.location.read("nothing")
    with pytest.raises(FileNotFoundError):
        any_store.location.download("nothing", tmp_path / "copy")


def test_a_listing_holds_one_folder_and_not_its_namesakes(any_store):
    for key in ("runs/1", "runs/deep/2", "runs-old/3"):
        any_store.location.write(key, b"")
    assert sorted(entry.key for entry in any_store.location.list("runs")) == ["runs/1", "runs/deep/2"]
    assert list(any_store.location.list("nothing")) == []
    assert any_store.location.stat("runs") is None


def test_uris_mean_the_same_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert absolute("a/../b") == str(tmp_path / "b")
    assert absolute("s3://bucket/a/") == "s3://bucket/a"
    with pytest.raises(ScenError, match="gs:// is not supported"):
        absolute("gs://bucket")


def test_a_bare_bucket_is_its_own_parent():
    parents = [open_parent(uri) for uri in ("s3://bucket", "s3://bucket/a/b.csv")]
    assert [(parent.uri, key) for parent, key in parents] == [("s3://bucket", ""), ("s3://bucket/a", "b.csv")]
