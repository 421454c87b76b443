import numpy as np
import pytest
from scipy.optimize import linprog

import linbandit_fast as lb
from linbandit_fast._design import differences_design


def differences(arms):
    first, second = np.triu_indices(len(arms), 1)
    return arms[first] - arms[second]


def assert_brackets(design, optimum, tolerance):
    assert design.bound <= optimum * (1 + 1e-9)
    assert optimum * (1 - 1e-9) <= design.value <= (1 + tolerance) * design.bound


@pytest.mark.parametrize("tolerance", [1e-2, 1e-6])
def test_one_direction_matches_elfvings_linear_programme(arms, tolerance):
    direction = arms[0] - 0.5 * arms[3]
    # The least variance is the square of the shortest l1 combination of arms that gives it.
    both_signs = np.vstack([arms, -arms]).T
    optimum = linprog(np.ones(2 * len(arms)), A_eq=both_signs, b_eq=direction).fun ** 2
    design = lb.xy_optimal_design(arms, [direction], tolerance=tolerance)
    assert_brackets(design, optimum, tolerance)
    assert np.linalg.matrix_rank(arms[design.support]) == design.rank


@pytest.mark.parametrize("tolerance", [3, 1e-2, 1e-5])
def test_the_arms_as_directions_give_the_rank(arms, tolerance, largest_variance):
    design = lb.xy_optimal_design(arms, arms, tolerance=tolerance)
    assert_brackets(design, np.linalg.matrix_rank(arms), tolerance)
    assert design.value == pytest.approx(largest_variance(arms, design.weights, arms))


def test_all_differences_agree_with_listing_them(arms, largest_variance):
    arms = arms[::2]
    listed = lb.xy_optimal_design(arms, differences(arms))
    design = lb.xy_optimal_design(arms)
    assert design.value == pytest.approx(largest_variance(arms, design.weights, differences(arms)))
    assert design.bound <= listed.value
    assert listed.bound <= design.value <= 1.01 * design.bound


def test_differences_of_orthogonal_arms_cost_twice_the_dimension():
    assert_brackets(lb.xy_optimal_design(np.eye(30)), 60, 1e-2)


def test_differences_of_some_rows_may_use_every_arm():
    arms = np.array([[1, 0], [1, 0.01], [0, 1]])
    design = differences_design(arms, [0, 1], tolerance=1e-4)
    assert_brackets(design, 1e-4, 1e-4)
    assert design.weights[2] > 0.999


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_directions_of_very_unequal_size(unit):
    sizes = 10.0 ** -np.arange(8)
    design = lb.xy_optimal_design(np.eye(8), unit * np.diag(sizes), tolerance=1e-6)
    assert_brackets(design, unit**2 * np.sum(sizes**2), 1e-6)


def test_units_do_not_matter(one_hot, largest_variance):
    arms = one_hot(3, 4, 5)
    directions = arms[0] - arms[[7, 31, 59]]
    units = 10.0 ** np.linspace(-40, 40, arms.shape[1])
    design = lb.xy_optimal_design(arms * units, directions * units)
    assert design.rank == 10
    assert design.value == pytest.approx(largest_variance(arms, design.weights, directions))
    assert design.bound <= lb.xy_optimal_design(arms, directions).value


def test_nothing_to_measure_has_value_zero():
    for design in (
        lb.xy_optimal_design([[1, 2]]),
        lb.xy_optimal_design(np.full((7, 2), 0.1)),
        lb.xy_optimal_design(np.eye(2), [[0, 0]]),
        lb.xy_optimal_design(np.zeros((2, 2))),
    ):
        assert design.value == design.bound == 0
        assert design.round(3).sum() == 3


@pytest.mark.parametrize(
    ("directions", "message"),
    [
        ([[1, 1, 0], [1, 0, 0]], "directions: row 1 is outside the span"),
        ([[1, 1, 1e-30]], "directions: row 0 is outside the span"),
        ([[1, 1]], "directions must be a 2-d array of shape"),
        ([[np.inf, 0, 0]], "directions must be finite"),
        ([[1e200, 1e200, 0]], "directions are too large"),
    ],
)
def test_bad_directions_are_named(directions, message):
    with pytest.raises(ValueError, match=message):
        lb.xy_optimal_design([[1, 1, 0], [2, 2, 0]], directions)


def test_the_value_among_many_arms_of_one_length_is_that_of_the_worst_pair():
    """No pair can be ruled out by its lengths, so most rounds search only some of them."""
    arms = np.random.default_rng(0).normal(size=(2600, 4))
    arms /= np.linalg.norm(arms, axis=1, keepdims=True)
    design = lb.xy_optimal_design(arms)
    white = arms @ np.linalg.cholesky(np.linalg.inv((arms.T * design.weights) @ arms))
    norms = np.sum(white**2, axis=1)
    assert design.value == pytest.approx(np.max(norms[:, None] + norms - 2 * white @ white.T))
    assert design.value <= 1.01 * design.bound
