import itertools

import numpy as np
import pandas as pd
import pytest

import linbandit_fast as lb
from linbandit_fast._experiments.trade_offs import _Scenarios, unbeaten

suggest, explain = lb.experiments.suggest, lb.experiments.explain
GRID = pd.DataFrame(
    itertools.product("ABCDE", [20, 40, 60, 80], [1, 2, 4, 8]), columns=["ligand", "temp", "dose"]
)
GRID["cost"] = GRID["ligand"].map(ord) - 64 + GRID["dose"] / 2
TRUTH = GRID.assign(y=10 * GRID["cost"] + GRID["temp"] / 4, ee=100 - GRID["temp"] / 4)
SOME = TRUTH.copy()
SOME.loc[SOME.index % 3 > 0, ["y", "ee"]] = np.nan


def test_unbeaten_rows_are_those_of_a_comparison_of_all_pairs():
    values = np.unique(np.random.default_rng(0).integers(9, size=(200, 3)), axis=0).astype(float)
    beaten = [((values >= row).all(axis=1) & (values > row).any(axis=1)).any() for row in values]
    assert sorted(unbeaten(values)) == np.flatnonzero(~np.array(beaten)).tolist()


def test_gains_are_in_proportion_to_the_area_that_a_row_adds():
    front, rng = np.array([[1.0, 3], [3, 1]]), np.random.default_rng(0)
    scenarios = _Scenarios(front, np.zeros((2, 1)), np.array([[2.0], [5]]), 20_000, rng)
    gains = np.exp(scenarios.log_gains([(np.array([2, 3, 4, 1]), 0), (np.array([2, 3, 1, 1]), 0)]))
    np.testing.assert_allclose(gains / gains[0], [1, 4, 1, 0], atol=0.08)


@pytest.mark.parametrize("formula", [None, "ligand + temp + dose"])
def test_a_batch_spreads_along_the_trade_offs_with_a_known_cost(formula):
    runs = suggest(SOME, ["y", "cost"], minimize=["cost"], batch=6, formula=formula)
    assert list(runs)[-2:] == ["predicted y", "uncertainty y"]
    # At any cost the hottest run has the most yield, and these costs are the widest gaps so far.
    assert (runs["temp"] == 80).all() and {3, 3.5, 5.5} <= set(runs["cost"])


def test_each_measured_goal_has_forecasts_which_are_no_factors_when_pasted_back():
    runs = suggest(SOME, ["y", "ee"], batch=4)
    for name in ("y", "ee"):
        errors = runs[f"predicted {name}"] - TRUTH[name].to_numpy()[runs["row"]]
        assert (errors.abs() < 3 * runs[f"uncertainty {name}"]).all()
    pasted = SOME.join(runs.set_index("row").iloc[:, -4:])
    assert suggest(pasted, ["y", "ee"], batch=4)["row"].tolist() == runs["row"].tolist()


def test_a_known_limit_is_never_broken_and_cost_is_no_factor():
    for table in (SOME, SOME.assign(y=np.nan, ee=np.nan)):
        runs = suggest(table, "y", at_most={"cost": 3.5}, at_least={"temp": 40}, batch=10)
        assert runs["cost"].max() <= 3.5 and runs["temp"].min() >= 40
        assert list(runs)[-2:] == ["predicted", "uncertainty"]
    report = explain(SOME, "y", at_most={"cost": 3.5, "temp": 60})
    assert set(report.factors.index) == {"ligand", "temp", "dose"}
    best = TRUTH.query("cost <= 3.5 and temp <= 60")["y"]
    assert int(str(report).partition("for row ")[2].partition(".")[0]) in best[best >= 45].index


def test_a_limited_factor_stays_one_when_every_row_differs():
    table = pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=list("abc"))
    table = table.assign(cost=table["b"] + 2 * table["c"], y=table["a"].head(30))
    factors = explain(table, "y", at_most={"cost": 2, "a": 0.9}).factors
    assert factors.index[0] == "a" and "cost" not in factors.index


@pytest.mark.parametrize("sign", [1, -1])
def test_a_measured_limit_steers_the_batch_to_where_it_is_likely_met(sign):
    limit = {"at_least": {"ee": 88}} if sign > 0 else {"at_most": {"ee": -88}}
    runs = suggest(SOME.assign(ee=sign * SOME["ee"]), "y", batch=3, **limit)
    assert runs["temp"].max() <= 40 and runs["cost"].min() > 5
    assert suggest(SOME, "y", batch=3)["temp"].max() > 40


def test_the_cheapest_row_that_is_good_enough():
    runs = suggest(SOME, "cost", minimize=True, at_least={"y": 62}, batch=2)
    assert TRUTH["y"][runs["row"][0]] >= 60 and runs["cost"].max() <= 5.5


def test_a_result_that_is_late_does_not_make_the_other_goal_known():
    table = SOME.copy()
    table.loc[[0, 3], "ee"] = np.nan
    runs = suggest(table, ["y", "ee"], batch=53)
    assert "predicted y" in runs and "predicted ee" in runs and (runs["row"] % 3 > 0).all()


@pytest.mark.parametrize("table", [SOME, SOME.assign(y=np.nan, ee=np.nan)])
@pytest.mark.parametrize("goals", ["y", ["y", "ee"]])
def test_a_batch_shares_what_is_to_be_the_same(table, goals):
    runs = suggest(table, goals, same=["temp", "ligand"], at_most={"cost": 6}, batch=3)
    assert runs[["temp", "ligand"]].nunique().tolist() == [1, 1] and runs["row"].is_unique


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at_most": {"cost": 1}}, "'cost': no row that is left is at most 1; they run from 1.5"),
        ({"at_most": {"cost": 2}, "at_least": {"dose": 4}}, "no row that is left within the"),
        ({"at_most": {"ee": 1}, "at_least": {"ee": 2}}, "no row can be at least 2 and at most 1"),
        ({"at_most": {"cost": 1.5}}, "2 rows are left to run within the limits"),
        ({"at_most": {"cots": 1}}, "no column 'cots'; did you mean 'cost'"),
        ({"at_most": {"cost": np.nan}}, "at_most for 'cost'"),
        ({"at_most": {"ligand": 1}}, "'A' is not a number"),
        ({"minimize": ["cost"]}, "'cost': smaller is to be better, but it is no reward"),
        ({"same": "heat"}, "no column 'heat'"),
        ({"same": "y"}, "it is a result"),
        ({"same": ["temp", "dose"]}, "4 rows are left to run with the same 'temp', 'dose'"),
    ],
)
def test_wishes_that_cannot_be_met_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        suggest(SOME, "y", batch=5, **options)


def test_explain_lists_and_draws_the_trade_offs():
    plt = pytest.importorskip("matplotlib.pyplot")
    report, done = explain(SOME, ["y", "ee"]), SOME.dropna()
    front = [
        row
        for row, (y, ee) in done[["y", "ee"]].iterrows()
        if not ((done["y"] >= y) & (done["ee"] >= ee) & (done["y"] + done["ee"] > y + ee)).any()
    ]
    listed = str(report).partition("The best trade-offs")[2].splitlines()[2:]
    assert sorted(int(line.split()[0]) for line in listed) == front
    assert report.factors["importance ee"].idxmax() == "temp"
    figure = report.plot()
    plt.close(figure)
    assert sorted(figure.axes[0].lines[1].get_ydata()) == sorted(done["y"][front])


def test_an_earlier_campaign_teaches_but_is_not_this_ones_best():
    now, before = SOME.drop(columns="ee"), TRUTH.drop(columns="ee").eval("y = y + 500")
    table = pd.concat([now.assign(campaign="b"), before.assign(campaign="a")], ignore_index=True)
    assert "the best is 105, in row 75" in suggest(table, "y", batch=1).attrs["notes"][-1]
    text = str(explain(table, "y"))
    assert "for row 79." in text and "ranks row 75 best" in text
    table.loc[:79, "y"] = np.nan
    assert suggest(table, "y", batch=3)["cost"].min() >= 7
    table.loc[:79, "y"] = TRUTH["y"]
    assert "Campaign b: Of the rows that were run, the model ranks row 79" in str(
        explain(table, "y")
    )


@pytest.mark.parametrize(
    "model", [{"formula": "ligand + temp + dose"}, {"columns": ["ligand", "temp", "dose"]}]
)
def test_an_earlier_campaign_is_not_ranked_when_the_model_leaves_its_column_out(model):
    before = TRUTH.eval("y = y + 500").head(8).assign(campaign="a")
    table = pd.concat([SOME.assign(campaign="b"), before], ignore_index=True)
    assert "the best is 105, in row 75" in suggest(table, "y", batch=1, **model).attrs["notes"][-1]


def test_results_stay_results_in_a_finished_table():
    table = TRUTH.drop(columns="cost").iloc[::3].astype({"ee": object})
    report = explain(table, "y", at_least={"ee": 88, "temp": 40})
    assert set(report.factors.index) == {"ligand", "temp", "dose"}
    assert "predicted ee" in report.predictions
    table.loc[3, "ee"] = "failed"
    assert "predicted y" in explain(table, ["y", "ee"]).predictions


def test_of_two_limited_columns_that_determine_each_other_the_cost_is_no_factor():
    factors = explain(SOME, "y", at_most={"dose": 4, "cost": 6}).factors
    assert set(factors.index) == {"ligand", "temp", "dose"}


def test_explain_refuses_a_limit_that_no_row_meets():
    with pytest.raises(ValueError, match="'cost': no row is at most 1; they run from"):
        explain(SOME, "y", at_most={"cost": 1})


def test_finished_campaigns_are_drawn_apart():
    plt = pytest.importorskip("matplotlib.pyplot")
    now = SOME.dropna().drop(columns=["ee", "cost"])
    table = pd.concat([now.eval("y = y + 500").assign(campaign="a"), now.assign(campaign="b")])
    plt.close(figure := explain(table, "y").plot())
    assert figure.axes[-1].get_title() == "Campaign b: Best result so far"
    assert figure.axes[-1].lines[1].get_ydata()[-1] == 105
