import io
import itertools

import numpy as np
import pandas as pd
import pytest

import linbandit_fast as lb
from linbandit_fast._experiments.explanation import explain

A, B, STEP = np.array(list(itertools.product(range(2), range(2), range(9)))).T
TEMP = 40.0 + 10 * STEP
FACTORS = {"a": A, "b": B, "temp": TEMP}
LEVELS = {"a": ["KOH", "$5_^ salt$"], "b": ["dry", "wet"]}
CURVED = 50 + 6 * A - (STEP - 3) ** 2 / 2


def report(rewards, factors=FACTORS, levels=LEVELS, minimize=False, **options):
    options |= {"levels": levels, "reward": "yield", "minimize": minimize, "seed": 0}
    return explain(factors, np.asarray(rewards, dtype=float), **options)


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
    left_out = report(y, {"x": features[:, 1]}, {}, features=features)._checks["left out"]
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
    with pytest.raises(ValueError, match="no two results in 'yield' differ"):
        report(rewards)


def test_the_plot_shows_each_effect_and_takes_labels_as_text():
    plt = pytest.importorskip("matplotlib.pyplot")
    figure = report(CURVED).plot()
    figure.savefig(io.BytesIO(), dpi=20)  # a label read as a formula would fail here
    plt.close(figure)
    temp, a, _, check = figure.axes
    expected = np.c_[TEMP[:9], CURVED[:9] + 3]
    np.testing.assert_allclose(temp.lines[0].get_xydata(), expected, atol=0.2)
    assert a.get_yticklabels()[0].get_text() == "KOH"
    np.testing.assert_allclose(check.lines[0].get_xdata(), CURVED)


def test_a_formula_is_explained_when_its_predictions_recur_exactly():
    table = pd.DataFrame(itertools.product("ABC", range(6), [60, 65, 70, 75]), columns=list("abt"))
    table["y"] = table["a"].map(ord) + table["t"] / 10
    factors = lb.experiments.explain(table, "y", formula="a + t", seed=2).factors
    assert factors["best"].tolist() == ["C", 75]
    # The two effects have variances 2/3 and 5/16.
    assert factors.loc["a", "importance"] == pytest.approx(32 / 47, abs=0.04)
