import pytest


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    """These tests compare exact values, on any processor."""
    monkeypatch.setattr("scen.training.precision.has_bfloat16", lambda _: False)
