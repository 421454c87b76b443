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
