import math

import numpy as np
import pytest

import linbandit_fast as lb


def soare(dim, angle):
    close = np.zeros(dim)
    close[:2] = math.cos(angle), math.sin(angle)
    return np.vstack([np.eye(dim), close]), 2 * np.eye(dim)[0]


@pytest.mark.parametrize("angle", [0.1, 0.01, 1e-5])
@pytest.mark.parametrize("noise_sd", [1, 0.3])
def test_soares_example_matches_its_closed_form(angle, noise_sd):
    arms, theta = soare(2, angle)
    c, s = 1 - math.cos(angle), math.sin(angle)
    complexity = 2 * noise_sd**2 * (s + c) ** 2 / (2 * c) ** 2
    design = lb.oracle_design(arms, theta, noise_sd=noise_sd, tolerance=1e-6)
    assert design.bound <= complexity * (1 + 1e-9)
    assert design.value == pytest.approx(complexity, rel=1e-6)
    assert design.weights[1] == pytest.approx(s / (s + c), abs=1e-3)
    exact = complexity * 0.9 * math.log(19)
    assert exact / 1.001 <= lb.lower_bound(arms, theta, noise_sd=noise_sd) <= exact * (1 + 1e-9)


@pytest.mark.parametrize(("angle", "expected"), [(0.01, 53_534), (0.1, 588)])
def test_soares_example_in_five_dimensions(angle, expected):
    assert lb.lower_bound(*soare(5, angle)) == pytest.approx(expected, rel=2e-3)


def test_orthogonal_arms_with_equal_gaps():
    # The best arm takes sqrt(K - 1) times the weight of each other arm.
    design = lb.oracle_design(np.eye(10), 0.5 * np.eye(10)[4])
    assert design.bound <= 2 * (1 + 3) ** 2 / 0.25 <= design.value <= 1.001 * design.bound


def test_distinct_arms_that_tie_cannot_be_told_apart():
    assert lb.lower_bound(np.eye(3), [1, 1, 0]) == math.inf
    assert lb.lower_bound([[1, 1, 0], [0, 0, 1]], [0.1, 0.2, 0.3]) == math.inf
    design = lb.oracle_design(np.eye(3), [1, 1, 0])
    assert design.value == math.inf
    assert design.weights == pytest.approx([0.5, 0.5, 0], abs=0.01)


def test_identical_arms_count_as_one():
    assert lb.oracle_design([[1, 0], [1, 0], [0, 1]], [1, 0]).value == pytest.approx(8, rel=1e-3)
    assert lb.lower_bound([[1, 2], [1, 2]], [1, 0]) == 0


def test_a_retired_arm_is_not_the_best():
    arms = lb.ArmSet([[9, 0], [1, 0], [0, 1]])
    arms.retire([0])
    design = lb.oracle_design(arms, [1, 0])
    assert design.value == pytest.approx(8, rel=1e-3)
    assert design.support.tolist() == [1, 2]


def test_no_pulls_are_needed_to_be_right_half_the_time():
    assert lb.lower_bound(np.eye(2), [1, 0], delta=0.6) == 0


@pytest.mark.parametrize(("n_arms", "dim"), [(20, 10), (20_000, 2)])
def test_sample_size_is_the_formula_plus_the_cost_of_rounding(n_arms, dim):
    arms = np.random.default_rng(0).normal(size=(n_arms, dim))
    level = math.log(1 / 0.05)
    factor = min(8 * math.log(n_arms / 0.05), 4 * (dim + 2 * math.sqrt(dim * level) + 2 * level))
    ideal = math.ceil(4 * dim * factor / 0.5**2)
    size = lb.sample_size(arms, epsilon=0.5, noise_sd=2)
    counts = lb.g_optimal_design(arms).round(size)
    assert ideal * lb.design_value(arms, counts) / dim <= size <= 1.02 * ideal
    assert lb.sample_size(arms, epsilon=0.1, gap=0.5, noise_sd=2) == size


def test_sample_size_is_enough_to_span_the_arms():
    assert lb.sample_size(np.eye(5), epsilon=1e6) == 5


def test_least_squares_on_sample_size_pulls_is_good_often_enough():
    rng = np.random.default_rng(1)
    # Every rival is just too poor to count, which is the hardest case.
    arms = np.linalg.qr(rng.normal(size=(8, 8)))[0]
    means, delta = 0.301 * np.eye(8)[0], 0.1

    def failure_rate(size):
        counts = lb.g_optimal_design(arms).round(size)
        sums = counts * means + np.sqrt(counts) * rng.normal(size=(5000, 8))
        fits = arms @ np.linalg.solve((arms.T * counts) @ arms, arms.T @ sums.T)
        return np.mean(fits.argmax(axis=0) != 0)

    size = lb.sample_size(arms, epsilon=0.3, delta=delta)
    assert failure_rate(size) <= delta < failure_rate(size // 8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lb.sample_size(np.eye(2), epsilon=0), "epsilon or gap must be positive"),
        (lambda: lb.sample_size(np.eye(2), epsilon=1e-200), "ask for a larger"),
        (lambda: lb.lower_bound(np.eye(2), [1, 0], delta=1), "delta"),
        (lambda: lb.oracle_design(np.eye(2), [1, 0, 0]), "theta must be"),
        (lambda: lb.oracle_design(np.eye(2), [1e308, -1e308]), "theta is so large"),
        (lambda: lb.oracle_design(np.eye(2), [1, 0], noise_sd=0), "noise_sd"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_singular_optimum_among_many_near_copies_is_certified():
    """First-order steps crawl here, and Newton's method must make do with the heaviest arms."""
    arms = np.random.default_rng(0).normal(size=(30_000, 6))
    arms /= np.linalg.norm(arms, axis=1, keepdims=True)
    means = arms @ np.ones(6)
    design = lb.oracle_design(arms, np.ones(6), tolerance=1e-4)
    rivals = means < means.max()
    directions = (arms[means.argmax()] - arms[rivals]) / (means.max() - means[rivals])[:, None]
    inverse = np.linalg.inv((arms.T * design.weights) @ arms)
    value = 2 * np.max(np.sum(directions @ inverse * directions, axis=1))
    assert design.value == pytest.approx(value, rel=1e-6)
    assert design.value <= 1.0001 * design.bound
