import pytest

from linbandit_fast._registry import claims


@pytest.fixture(autouse=True)
def fresh_registry(monkeypatch):
    """Plugins load afresh in each test, and what it registers ends with it."""
    monkeypatch.setattr(claims, "_packaged", [])
    monkeypatch.setattr(claims, "_by_hand", [])
