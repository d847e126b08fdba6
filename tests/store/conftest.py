import pytest

from scen.store.store import open_store


@pytest.fixture(params=["folder", "s3"])
def any_store(request, tmp_path, monkeypatch):
    monkeypatch.setenv("SCEN_CACHE", str(tmp_path / "cache"))
    if request.param == "s3":
        return open_store(f"{request.getfixturevalue('bucket')}/some/prefix")
    return open_store(str(tmp_path / "store"))
