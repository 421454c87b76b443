import warnings

import numpy as np
import pandas as pd
import pytest

from linbandit_fast._experiments.certification import replay
from linbandit_fast._tables import load
from linbandit_fast._tables.results import read_results

GOAL = {"noise_sd": 1.0, "epsilon": 1.0, "batch": None, "minimize": False}


def test_factors_that_are_in_doubt_are_refused_without_naming_a_flag():
    table = load(pd.DataFrame({"ligand": list("abcdef"), "loading": [5, 5, 5, 9, 9, 9]}), None)
    with pytest.raises(ValueError, match="`columns`") as refusal:
        replay(table, [], **GOAL)
    assert "--" not in str(refusal.value)


def test_a_misfit_is_found_without_touching_the_warning_filters(tmp_path, monkeypatch):
    frame = pd.DataFrame({"dose": [0.5, 1.5, 4.0]})
    frame.assign(row=np.arange(3), y=[0, 50, 0]).to_csv(tmp_path / "1.csv", index=False)
    table = load(frame, None)
    batches = read_results([tmp_path / "1.csv"], table, "y")
    monkeypatch.delattr(warnings, "simplefilter")
    assert replay(table, batches, **GOAL).rejected
