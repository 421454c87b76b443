"""What was begun under release 0.1 finishes under its rule.

`release-0.1` holds that release's own outputs for a campaign with epsilon = 0: each batch that
`certify` asked for, the verdict after it, and the search as it was saved after the first.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import linbandit_fast as lb

FOLDER = Path(__file__).with_name("release-0.1")
CAMPAIGN = json.loads((FOLDER / "campaign.json").read_text())


def format_of(search, path):
    search.save(path)
    with np.load(path) as file:
        return int(file["format"])


def test_a_saved_search_goes_on_as_it_did_then(tmp_path):
    search = lb.load(FOLDER / "search.npz")
    for batch in CAMPAIGN["batches"][1:]:
        assert format_of(search, tmp_path / "search") == 1
        search = pickle.loads(pickle.dumps(lb.load(tmp_path / "search")))
        assert search.next_batch().tolist() == batch["rows"]
        search.add_batch(batch["rows"], batch["rewards"])
        assert search.recommend() == batch["best"]
        assert search.survivors.tolist() == batch["survivors"]
        assert search.gap_bound == pytest.approx(batch["gap_bound"], rel=1e-9)
    assert search.done


def test_a_campaign_replays_as_it_did_then():
    table, results = pd.DataFrame(CAMPAIGN["table"]), []
    standing = lb.experiments.certify(table, "y", noise_sd=2, epsilon=0)
    for batch in CAMPAIGN["batches"]:
        assert standing.runs["row"].tolist() == batch["rows"]
        results.append(standing.runs.assign(y=batch["rewards"]))
        standing = lb.experiments.certify(table, "y", results, noise_sd=2, epsilon=0)
        assert standing.best == batch["best"]
        assert standing.gap_bound == pytest.approx(batch["gap_bound"], rel=1e-9)
    assert standing.done


def test_only_a_search_that_bets_needs_format_2(tmp_path):
    assert format_of(lb.GapElimination(np.eye(3)), tmp_path / "search") == 2
    assert format_of(lb.GapElimination(np.eye(3), epsilon=0.1), tmp_path / "search") == 1
    assert format_of(lb.StaticDesign(np.eye(3)), tmp_path / "search") == 1
