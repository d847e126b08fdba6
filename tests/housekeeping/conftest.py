import shutil

import pytest

from scen.store.store import open_store
from tests import tiny


@pytest.fixture(scope="session")
def one_run(tmp_path_factory, photos, quick):
    root = tmp_path_factory.mktemp("one-run")
    return root, tiny.pipeline(open_store(str(root)), photos, quick)


@pytest.fixture
def store(one_run, tmp_path, monkeypatch, request):
    """It has `run`. With the parameter "s3", it is in a bucket."""
    monkeypatch.setenv("SCEN_CACHE", str(tmp_path / "cache"))
    folder = open_store(str(shutil.copytree(one_run[0], tmp_path / "store")))
    if getattr(request, "param", "folder") == "folder":
        return folder
    remote = open_store(f"{request.getfixturevalue('bucket')}/scen")
    for entry in folder.location.list():
        remote.location.write(entry.key, folder.location.read(entry.key))
    return remote


@pytest.fixture
def run(one_run):
    return one_run[1]
