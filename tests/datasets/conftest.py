import pytest

from scen.store.folder import Folder
from tests.datasets.builders import write_dataset


@pytest.fixture
def fruit(tmp_path):
    return write_dataset(tmp_path / "fruit")


@pytest.fixture
def reads(monkeypatch, tmp_path):
    """The names of the files outside the store that have been read."""
    names = []
    read = Folder.read

    def spy(self, key):
        if self.root != tmp_path / "store":
            names.append(key)
        return read(self, key)

    monkeypatch.setattr(Folder, "read", spy)
    return names
