import itertools

import numpy as np
import pytest

import linbandit_fast as lb


def test_quadratic_regression_in_nine_runs():
    counts = lb.g_optimal_design(np.vander(np.linspace(-1, 1, 21), 3)).round(9)
    assert counts.dtype == np.int64
    assert counts.tolist() == [3] + [0] * 9 + [3] + [0] * 9 + [3]


@pytest.mark.parametrize("n", [10, 12, 1001, 2**63 - 1])
def test_counts_sum_exactly_and_keep_the_rank(quadratic, n):
    arms = quadratic([-1, 0, 1], 3)
    counts = lb.g_optimal_design(arms).round(n)
    assert sum(counts.tolist()) == n
    assert np.linalg.matrix_rank(arms[counts > 0]) == 10


@pytest.mark.parametrize("repeats", [True, False])
def test_every_kind_of_design_rounds_down_to_the_rank(arms, repeats):
    for design in (lb.g_optimal_design(arms), lb.xy_optimal_design(arms, arms[:1] - arms[3:4])):
        for n in (design.rank, min(design.rank + 3, len(arms)), len(arms)):
            counts = design.round(n, repeats=repeats)
            assert (counts.sum(), counts.min() >= 0) == (n, True)
            assert repeats or counts.max() == 1
            assert np.linalg.matrix_rank(arms[counts > 0]) == design.rank


def test_rounding_loses_no_more_than_promised(arms, largest_variance):
    arms = arms[::4]
    pairs = (arms[:, None] - arms).reshape(-1, arms.shape[1])
    for design, directions in (
        (lb.g_optimal_design(arms), arms),
        (lb.xy_optimal_design(arms), pairs),
    ):
        size = len(design.support)
        for n in (size + 1, 2 * size, 7 * size + 1, 100 * size + 1):
            value = largest_variance(arms, design.round(n), directions)
            assert value <= design.value * n / (n - size) * (1 + 1e-9)


@pytest.mark.parametrize("n", [6, 7, 8])
def test_few_distinct_runs_are_nearly_the_best_possible(quadratic, n):
    arms = quadratic([-1, 0, 1], 2)
    choices = (np.bincount(rows, minlength=9) for rows in itertools.combinations(range(9), n))
    best = min(lb.design_value(arms, counts) for counts in choices)
    counts = lb.g_optimal_design(arms).round(n, repeats=False)
    assert lb.design_value(arms, counts) <= 1.1 * best


def test_a_factorial_is_reduced_to_a_nearly_orthogonal_array(one_hot):
    # A Graeco-Latin square would measure these four factors in 16 runs with no loss.
    arms = one_hot(4, 4, 4, 4)
    design = lb.g_optimal_design(arms)
    assert 13 / lb.design_value(arms, design.round(32, repeats=False)) > 0.8


def test_few_pulls_go_where_the_directions_need_them():
    design = lb.xy_optimal_design(np.eye(4), [[1, 0, 0, 0]])
    assert design.round(10).tolist() == [7, 1, 1, 1]


@pytest.mark.parametrize(
    ("n", "repeats", "error", "message"),
    [
        (9, True, ValueError, "at least 10 runs are needed"),
        (28, False, ValueError, "only 27 arms"),
        (12.0, True, TypeError, "n must be an integer"),
        (12, "no", TypeError, "repeats must be True or False"),
    ],
)
def test_impossible_requests_are_refused(quadratic, n, repeats, error, message):
    with pytest.raises(error, match=message):
        lb.g_optimal_design(quadratic([-1, 0, 1], 3)).round(n, repeats=repeats)
