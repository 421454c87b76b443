import numpy as np
import pytest

import linbandit_fast as lb
from linbandit_fast._design import span_coordinates

LINE = [[1, -1], [1, 0], [1, 1]]


@pytest.mark.parametrize("weights", [[0.5, 0.5, 0], [3, 3, 0], [1e308, 1e308, 0]])
def test_shares_and_counts_are_rated_over_all_arms(weights):
    assert lb.design_value(LINE, weights) == pytest.approx(10)


def test_any_weights_agree_with_a_pseudo_inverse(arms, largest_variance):
    weights = np.random.default_rng(0).exponential(size=len(arms))
    assert lb.design_value(arms, weights) == pytest.approx(largest_variance(arms, weights, arms))


def test_losing_rank_is_infinite(one_hot):
    arms = one_hot(3, 4)
    assert lb.design_value(arms, arms[:, 1] == 0) == np.inf
    assert lb.design_value([[0, 0], [1, 1]], [1, 0]) == np.inf


def test_a_tiny_weight_keeps_the_rank():
    arms = np.random.default_rng(1).normal(size=(4, 4))
    assert lb.design_value(arms, [1, 1, 1, 1e-18]) == pytest.approx(3e18)


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1, 1], "row 1"), ([0, 0, 0], "all be 0"), ([1, 1], "shape"), ([1, np.nan, 1], "finite")],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=f"weights.*{message}"):
        lb.design_value(LINE, weights)


def test_retired_arms_are_neither_rated_nor_weighted():
    arms = lb.ArmSet(LINE)
    arms.retire([2])
    assert lb.design_value(arms, [1, 1, 0]) == pytest.approx(2)
    with pytest.raises(ValueError, match="retired arms, but row 2"):
        lb.design_value(arms, [1, 1, 1])


def test_span_coordinates_are_white_and_lose_nothing(arms):
    points = span_coordinates(arms)
    rank = np.linalg.matrix_rank(arms)
    assert points.T @ points / len(arms) == pytest.approx(np.eye(rank), abs=1e-9)
    assert points @ np.linalg.lstsq(points, arms)[0] == pytest.approx(arms, abs=1e-8)
