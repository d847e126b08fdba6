import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from scen.datasets.files import archives
from scen.datasets.files.scratch import scratch_folder
from scen.errors import ScenError
from scen.store.opening import open_location
from tests.datasets.builders import staged


def packed(folder, format):
    return Path(shutil.make_archive(str(folder), format, folder.parent, folder.name))


@pytest.mark.parametrize("format", ["zip", "tar", "gztar"])
def test_an_archive_is_its_folder_and_is_unpacked_once(fruit, store, format, monkeypatch, tmp_path):
    monkeypatch.setenv("SCEN_CACHE", str(tmp_path / "cache"))
    archive = packed(fruit, format)
    dataset = staged(archive, store)
    assert dataset == staged(fruit, store)
    assert list((tmp_path / "cache").iterdir()) == []
    monkeypatch.delattr(archives, "unpack")
    assert staged(archive, store) == dataset


def test_an_archive_in_s3_is_read(fruit, store, bucket):
    open_location(bucket).write("fruit.zip", packed(fruit, "zip").read_bytes())
    assert staged(f"{bucket}/fruit.zip", store) == staged(fruit, store)


@pytest.mark.parametrize("name", ["../escaped.png", "..\\escaped.png", "{}/escaped.png"])
def test_a_member_cannot_be_written_outside(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        archive.writestr(name.format(tmp_path), b"x")
    with pytest.raises(ScenError, match="lies outside it"):
        archives.unpack(tmp_path / "bad.zip", tmp_path / "files", "bad.zip")
    assert not (tmp_path / "escaped.png").exists()


def test_links_become_copies_and_reach_only_inside_the_archive(fruit, tmp_path):
    (tmp_path / "private.png").write_bytes(b"private")
    (fruit / "out.png").symlink_to(tmp_path / "private.png")
    (fruit / "in.png").symlink_to("a.png")
    with tarfile.open(tmp_path / "links.tar", "w") as archive:
        for name in ("a.png", "in.png", "out.png"):
            archive.add(fruit / name, name)
    archives.unpack(tmp_path / "links.tar", tmp_path / "files", "links.tar")
    found = {path.name: path.read_bytes() for path in (tmp_path / "files").iterdir() if not path.is_symlink()}
    assert found == {"out.png": b"", **dict.fromkeys(["a.png", "in.png"], (fruit / "a.png").read_bytes())}


def test_too_great_an_expansion_is_refused_before_it_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.png", bytes(2_000_000))
    with pytest.raises(ScenError, match="expands to more than"):
        archives.unpack(tmp_path / "big.zip", tmp_path / "files", "big.zip")
    assert not (tmp_path / "files").exists()


@pytest.mark.parametrize("format", ["zip", "gztar"])
def test_a_cut_download_is_explained(fruit, store, format):
    archive = packed(fruit, format)
    with archive.open("r+b") as file:
        file.truncate(600)
    with pytest.raises(ScenError, match=r"Cannot unpack .* Download it again"):
        staged(archive, store)


def test_damage_that_zipfile_has_no_words_for_is_explained(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "bad.zip", "w") as archive:
        archive.writestr("a.png", b"x")
    data = path.read_bytes()
    path.write_bytes(data[:28] + b"\xff\xff" + data[30:])  # The member now starts past the end.
    with pytest.raises(ScenError, match=r"Cannot unpack bad.zip \(\w"):
        archives.unpack(path, tmp_path / "files", "bad.zip")


def test_what_a_killed_unpacking_left_is_removed_and_what_is_in_use_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("SCEN_CACHE", str(tmp_path))
    with scratch_folder() as in_use:
        (tmp_path / "unpacked-killed/files").mkdir(parents=True)
        (tmp_path / "unpacked-killed.lock").touch()
        with scratch_folder():
            assert in_use.is_dir()
    assert list(tmp_path.iterdir()) == []
