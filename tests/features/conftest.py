import pytest


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    """Whatever the processor has. The tests of bfloat16 ask for it."""
    monkeypatch.setattr("scen.features.network.has_bfloat16", lambda _: False)
