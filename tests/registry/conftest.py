import pytest

from linbandit_fast._registry import registrations


@pytest.fixture(autouse=True)
def fresh_registry(monkeypatch):
    """Plugins load afresh in each test, and what it registers ends with it."""
    monkeypatch.setattr(registrations, "_packaged", [])
    monkeypatch.setattr(registrations, "_by_hand", [])
