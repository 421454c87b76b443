import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which are not part of this repository."""
    folder = Path(os.environ.get("LINBANDIT_DATA", "")).resolve()
    if not (folder / "aryl_amination.csv").exists():
        pytest.skip("the real data sets are absent; set LINBANDIT_DATA to their folder")
    return folder


@pytest.fixture
def no_wait_for_the_disk(monkeypatch):
    """For a test that saves hundreds of times, and is not about crashes."""
    monkeypatch.setattr(os, "fsync", lambda _: None)
