"""What was begun under an earlier release finishes under its rule.

Each folder holds that release's own outputs. `release-0.1` has a campaign with epsilon = 0: each
batch that `certify` asked for, the verdict after it, and the search as it was saved after the
first. `release-0.2` has searches with the default noise, saved after 15 pulls, and their outcomes.
"""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import linbandit_fast as lb

FOLDER, LATER = Path(__file__).with_name("release-0.1"), Path(__file__).with_name("release-0.2")
CAMPAIGN = json.loads((FOLDER / "campaign.json").read_text())
OUTCOMES = json.loads((LATER / "outcomes.json").read_text())


def test_a_saved_search_goes_on_as_it_did_then(tmp_path):
    search = lb.load(FOLDER / "search.npz")
    for batch in CAMPAIGN["batches"][1:]:
        search.save(tmp_path / "search")
        search = pickle.loads(pickle.dumps(lb.load(tmp_path / "search")))
        assert search.next_batch().tolist() == batch["rows"]
        search.add_batch(batch["rows"], batch["rewards"])
        assert search.recommend() == batch["best"]
        assert search.survivors.tolist() == batch["survivors"]
        assert search.gap_bound == pytest.approx(batch["gap_bound"], rel=1e-9)
    assert search.done


def test_a_campaign_replays_as_it_did_then():
    table, results = pd.DataFrame(CAMPAIGN["table"]), []
    standing = lb.experiments.certify(table, "y", noise_sd=2, epsilon=0, linear=True)
    for batch in CAMPAIGN["batches"]:
        assert standing.runs["row"].tolist() == batch["rows"]
        results.append(standing.runs.assign(y=batch["rewards"]))
        standing = lb.experiments.certify(table, "y", results, noise_sd=2, epsilon=0, linear=True)
        assert standing.best == batch["best"]
        assert standing.gap_bound == pytest.approx(batch["gap_bound"], rel=1e-9)
    assert standing.done


@pytest.mark.parametrize(("name", "outcome"), OUTCOMES["searches"].items())
def test_a_search_keeps_its_unit_noise_and_makes_no_pulls_to_test_its_fit(name, outcome):
    search, pulls = pickle.loads(pickle.dumps(lb.load(LATER / f"{name}.npz"))), [0] * 4
    means = np.array([[1, 0], [0, 1], [0.4, 0.3], [0.1, 0.2]]) @ [1.0, 0.2]
    for noise in np.random.RandomState(0).normal(size=1000)[15:]:
        if not getattr(search, "done", False):
            search.update(arm := search.select(), means[arm] + noise)
            pulls[arm] += 1
    assert (pulls, search.noise_sd, search.rejected) == (outcome["pulls"], 1, None)
    if "gap_bound" in outcome:
        assert search.gap_bound == pytest.approx(outcome["gap_bound"], rel=1e-9)


@pytest.mark.parametrize("name", ["GapElimination", "ModelFreeSearch"])
def test_a_search_that_had_warned_of_a_misfit_is_rejected(name):
    search = lb.load(LATER / f"{name}-refuted.npz")
    assert (search.done, search.gap_bound) == (True, math.inf) and "refuted" in search.rejected


@pytest.mark.parametrize("campaign", OUTCOMES["campaigns"])
def test_a_campaign_of_each_kind_replays_as_it_did_then(campaign):
    table, results = pd.DataFrame(OUTCOMES["table"]), []
    options = campaign["options"] | {"linear": len(campaign["options"]) == 2}
    for batch in campaign["batches"]:
        runs = lb.experiments.certify(table, "y", results, **options).runs
        assert runs["row"].tolist() == batch["rows"]
        results.append(runs.assign(y=batch["rewards"]))
        standing = lb.experiments.certify(table, "y", results, **options)
        assert standing.best == batch["best"]
        bound = batch["gap_bound"]
        assert standing.gap_bound == pytest.approx(math.inf if bound is None else bound, rel=1e-9)
    assert standing.done
