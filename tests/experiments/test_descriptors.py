import itertools

import numpy as np
import pandas as pd
import pytest

import linbandit_fast as lb

RNG = np.random.default_rng(0)
SIZES = pd.Series(RNG.permutation(16) / 15, [f"L{i}" for i in range(16)])
NUMBERS = pd.DataFrame(np.outer(SIZES, RNG.normal(size=30)), SIZES.index).round(6).add_prefix("d")
NUMBERS = NUMBERS.assign(charge=0, gappy=NUMBERS["d0"].mask(SIZES > 0.5))
GRID = pd.DataFrame(itertools.product(SIZES.index, [20, 50, 80]), columns=["ligand", "temp"])
TRUTH = 30 * GRID["ligand"].map(SIZES) + GRID["temp"] / 20
TABLE = GRID.join(NUMBERS, on="ligand").assign(y=TRUTH.head(30))


@pytest.mark.parametrize("form", ["frame", "csv", "decimal commas"])
def test_descriptors_predict_levels_that_were_never_run(form, tmp_path):
    table = TABLE if form == "frame" else tmp_path / "table.csv"
    if form != "frame":
        TABLE.to_csv(table, index=False, **({} if form == "csv" else {"sep": ";", "decimal": ","}))
    report = lb.experiments.explain(table, "y")
    assert report.factors.index.tolist() == ["ligand", "temp"]
    by_name = lb.experiments.explain(TABLE[[*GRID, "y"]], "y")
    errors = [
        (each.predictions["predicted"] - TRUTH)[30:].abs().mean() for each in (report, by_name)
    ]
    assert errors[0] < errors[1] / 3
    runs = lb.experiments.suggest(table, "y", batch=2)
    assert list(runs)[1:-2] == list(TABLE)
    assert "ligand: 32 descriptors ('d0', 'd1', 'd2', ...)" in runs.attrs["notes"]


def test_three_columns_are_factors_and_so_are_the_settings_of_a_named_sample():
    few = TABLE[[*GRID, "d0", "d1", "d2", "y"]]
    assert len(lb.experiments.explain(few, "y").factors) == 5
    samples = pd.DataFrame(itertools.product([0, 1], repeat=4), columns=list("abcd"))
    samples = pd.concat([samples.assign(sample=SIZES.index, y=samples["c"] + e) for e in (0, 0.1)])
    assert lb.experiments.explain(samples, "y").factors.index[0] == "c"


def test_descriptors_serve_a_varied_factor():
    past = TABLE.assign(y=TRUTH.where(TABLE.index < 30, "skip"))
    vary = {"ligand": [*SIZES.index, "new"], "temp": (20, 80)}
    runs = lb.experiments.suggest(past, "y", batch=17, vary=vary)
    known = runs[runs["ligand"] != "new"]
    assert (
        np.abs(known["predicted"] - 30 * known["ligand"].map(SIZES) - known["temp"] / 20).max() < 4
    )
    assert known["ligand"].isin(SIZES.index[10:]).any()
    again = lb.experiments.suggest(pd.concat([past, runs.assign(y=5)]), "y", batch=1, vary=vary)
    assert "ligand: 32 descriptors ('d0', 'd1', 'd2', ...)" in again.attrs["notes"]
