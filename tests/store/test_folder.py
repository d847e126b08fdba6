import errno
import os

import pytest

from scen.errors import ScenError
from scen.store.folder import Folder


def test_links_are_followed_but_not_in_circles(tmp_path):
    Folder(tmp_path).write("elsewhere/a.jpg", b"")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/circle").symlink_to(tmp_path / "data")
    (tmp_path / "data/broken").symlink_to(tmp_path / "nothing")
    assert [entry.key for entry in Folder(tmp_path / "data").list()] == ["broken", "linked/a.jpg"]


def test_folders_that_link_to_each_other_are_listed_once_for_each_link(tmp_path):
    for name in range(20):
        Folder(tmp_path).write(f"{name}/a.jpg", b"")
        for other in range(20):
            (tmp_path / f"{name}/to{other}").symlink_to(tmp_path / str(other))
    keys = [entry.key for entry in Folder(tmp_path).list()]
    assert len(keys) == 20 * 20
    assert {"3/a.jpg", "3/to4/a.jpg"} < set(keys)


def test_a_full_disk_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    folder = Folder(tmp_path)
    folder.write("a", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ScenError, match=r"No space left on device\. Free some space"):
        folder.write("a", b"new")
    assert [(entry.key, folder.read(entry.key)) for entry in folder.list()] == [("a", b"old")]
