import io
import itertools

import numpy as np
import one_goal
import pandas as pd
import pytest

import linbandit_fast as lb
from linbandit_fast._experiments.explanation import explain_goal
from linbandit_fast._experiments.goals import Goal
from linbandit_fast._experiments.outcomes import RunOrder
from linbandit_fast._experiments.report import Report
from linbandit_fast._models.interactions.model import quiet

A, B, STEP = np.array(list(itertools.product(range(2), range(2), range(9)))).T
TEMP = 40.0 + 10 * STEP
FACTORS = {"a": A, "b": B, "temp": TEMP}
LEVELS = {"a": ["KOH", "$5_^ salt$"], "b": ["dry", "wet"]}
CURVED = 50 + 6 * A - (STEP - 3) ** 2 / 2


def report(rewards, factors=FACTORS, levels=LEVELS, minimize=False, **options):
    goal = Goal("yield", np.asarray(rewards, dtype=float), -1 if minimize else 1)
    experiment = one_goal.experiment(factors, goal, levels=levels, **options)
    order = RunOrder(np.flatnonzero(experiment.done), None)
    found = explain_goal(experiment, goal, 0, quiet)
    return Report(experiment, [found], order, range(len(experiment)))


@pytest.mark.parametrize("features", [None, np.c_[A**0, A, B, STEP - 4, (STEP - 4) ** 2 / 4]])
def test_importances_of_effects_that_add_are_their_shares_of_the_variance(features):
    found = report(CURVED, features=features)
    factors, predicted = found.factors, found.predictions["predicted"]
    share = predicted.groupby(A).mean().var(ddof=0) / predicted.var(ddof=0)
    assert 0.2 < share < 0.4  # 0.37 in truth, which the linear model's prior shrinks
    assert factors.index.tolist() == ["temp", "a", "b"]
    np.testing.assert_allclose(factors["importance"], [1 - share, share, 0], atol=0.03)
    assert factors["best"].tolist()[:2] == [70, "$5_^ salt$"]


def test_an_interaction_without_main_effects_is_shared_equally():
    importance = report(A ^ B).factors["importance"]
    np.testing.assert_allclose(importance[["a", "b", "temp"]], [0.5, 0.5, 0], atol=0.04)


def test_a_number_whose_values_all_differ_is_not_important_for_that():
    x, idle = np.random.default_rng(0).random((2, 80))
    factors = report(np.sin(3 * x), {"x": x, "idle": idle}, {}).factors
    assert factors.loc["x", "importance"] > 0.98
    assert factors.loc["x", "best"] == pytest.approx(np.pi / 6, abs=0.04)


def test_minimize_turns_the_best_settings_round_and_keeps_the_units():
    rewards = np.where(np.arange(36) % 4 == 1, np.nan, CURVED)
    found = report(rewards, minimize=True)
    assert found.factors["best"].tolist()[:2] == [120, "KOH"]
    predicted, uncertainty = found.predictions.to_numpy().T
    assert (np.abs(predicted - CURVED) < 2 * uncertainty).all()
    assert uncertainty.max() < 0.3 * CURVED.std()
    assert str(found).startswith("yield: 27 results on 27 conditions; smaller is better")
    assert "do not rely" not in str(found)


def test_a_formulas_left_out_predictions_are_those_of_a_refit():
    rng, features = np.random.default_rng(0), np.c_[np.ones(12), np.tile(np.arange(6), 2)]
    y = rng.normal(features[:, 1])
    left_out = report(y, {"x": features[:, 1]}, {}, features=features)._found[0].checks["left out"]
    others, ridge = features[:, 1] != 5, 0.25 * np.sum(features**2) / 12 * np.eye(2)
    x = features[others]
    theta = np.linalg.solve(x.T @ x + ridge, x.T @ (y[others] - y.mean()))
    assert left_out[5] == pytest.approx(y.mean() + features[5] @ theta)


def test_pure_noise_gets_a_caution():
    assert "do not rely" in str(report(np.random.default_rng(0).normal(size=36)))


@pytest.mark.parametrize("features", [None, np.ones((36, 1))])
@pytest.mark.parametrize("scale", [1, 1e300])
def test_two_results_are_enough(features, scale):
    found = report([scale, 2 * scale] + [np.nan] * 34, features=features)
    assert np.isfinite(found.predictions.to_numpy()).all()
    assert "do not rely" in str(found)


@pytest.mark.parametrize("rewards", [[np.nan] * 36, [3] * 36])
def test_results_that_do_not_vary_are_refused(rewards):
    with pytest.raises(ValueError, match="'yield': no two results differ"):
        lb.experiments.explain(pd.DataFrame(FACTORS | {"yield": rewards}), "yield")


def test_the_plot_shows_each_effect_and_takes_labels_as_text():
    plt = pytest.importorskip("matplotlib.pyplot")
    figure = report(CURVED).plot()
    figure.savefig(io.BytesIO(), dpi=20)  # a label read as a formula would fail here
    plt.close(figure)
    temp, a, _, check, progress = figure.axes
    expected = np.c_[TEMP[:9], CURVED[:9] + 3]
    np.testing.assert_allclose(temp.lines[0].get_xydata(), expected, atol=0.2)
    assert a.get_yticklabels()[0].get_text() == "KOH (n = 18)"
    np.testing.assert_allclose(check.lines[0].get_xdata(), CURVED)
    np.testing.assert_allclose(progress.lines[1].get_ydata(), np.maximum.accumulate(CURVED))


def test_a_formula_is_explained_when_its_predictions_recur_exactly():
    table = pd.DataFrame(itertools.product("ABC", range(6), [60, 65, 70, 75]), columns=list("abt"))
    table["y"] = table["a"].map(ord) + table["t"] / 10
    factors = lb.experiments.explain(table, "y", formula="a + t", seed=2).factors
    assert factors["best"].tolist() == ["C", 75]
    # The two effects have variances 2/3 and 5/16.
    assert factors.loc["a", "importance"] == pytest.approx(32 / 47, abs=0.04)


def test_the_share_explained_counts_the_scatter_of_replicates():
    table = pd.DataFrame(itertools.product([0.0, 1, 2], [0.0, 1, 2], range(4)), columns=list("abr"))
    means = table["a"] + table["b"]  # of variance 4/3, beside 16/3 for the replicates
    table["y"] = means + (table.pop("r") % 2 - 0.5) * 8 / np.sqrt(3)
    assert 0.05 < lb.experiments.explain(table, "y")._found[0].explained <= 0.2


def test_a_column_that_differs_only_by_rounding_is_not_important():
    table = pd.DataFrame({"a": A, "temp": TEMP, "dose": np.where(A, 0.3, 0.1 + 0.2), "y": CURVED})
    assert lb.experiments.explain(table, "y").factors.loc["dose", "importance"] == 0


@pytest.mark.parametrize("formula", [None, "ligand + temp"])
def test_a_level_that_was_never_run_is_in_doubt_and_has_no_rank(formula):
    table = pd.DataFrame(itertools.product("ABCDE", range(20, 90, 10)), columns=["ligand", "temp"])
    table["y"] = table["ligand"].map({"A": 0, "B": 10, "D": 30, "E": 40}) + table["temp"] / 10
    found = lb.experiments.explain(table, "y", formula=formula)
    levels = found._found[0].settings["ligand"]
    assert levels["runs"].tolist() == [7, 7, 0, 7, 7]
    assert levels["doubt"]["C"] > 3 * levels["doubt"].drop("C").max()
    lines = str(found).partition("runs\n")[2].splitlines()[:5]
    assert [line[0] for line in lines] == list("EDBAC") and lines[-1].endswith("never run")
    labels = found.plot().axes[0].get_yticklabels()
    pytest.importorskip("matplotlib.pyplot").close("all")
    assert [label.get_text() for label in labels[:2]] == ["C (never run)", "A (n = 7)"]


def test_the_best_row_is_named_by_the_model_and_not_by_one_lucky_result():
    table = pd.DataFrame({"x": np.repeat([1.0, 2, 3], 6), "y": np.repeat([0, 5, 8], 6)})
    table["y"] += np.tile([-2, 2, -1, 1, 0, 0], 3)
    table.loc[6, "y"] = 11
    assert "the model ranks row 12 best" in str(lb.experiments.explain(table, "y"))


def test_progress_follows_a_column_of_run_numbers():
    table = pd.DataFrame({"x": [1.0, 2, 4, 8], "y": [5, 1, np.nan, 3], "order": [3, 1, np.nan, 2]})
    progress = lb.experiments.explain(table, "y").plot().axes[-1]
    pytest.importorskip("matplotlib.pyplot").close("all")
    assert progress.lines[1].get_ydata().tolist() == [1, 3, 5]
