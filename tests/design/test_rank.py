"""Which directions of float32 arms count as real. Any warning that is not expected is an error."""

import numpy as np
import pytest

import linbandit_fast as lb

YEARS = np.arange(2020.0, 2024.0)
POWERS = np.vander(YEARS, 3, increasing=True).astype(np.float32)
MEANS = -((YEARS - 2021) ** 2)


@pytest.mark.parametrize(
    "search",
    [
        lambda seed: lb.GapElimination(POWERS, noise_sd=0.1, seed=seed),
        lambda seed: lb.RAGE(POWERS, noise_sd=0.1, seed=seed),
        lambda seed: lb.StaticDesign(POWERS, noise_sd=0.1, seed=seed),
        lambda seed: lb.ODLinBAI(POWERS, budget=200, seed=seed),
    ],
)
def test_identifiers_find_the_best_year(search):
    for seed in range(3):
        rng, identifier = np.random.default_rng(seed), search(seed)
        while not identifier.done:
            rows = identifier.select_many(100)
            identifier.update_many(rows, rng.normal(MEANS[rows], 0.1))
        assert identifier.recommend() == 1


def test_designs_on_whole_numbers_are_those_of_the_centred_years():
    centred = np.vander(YEARS - 2021, 3, increasing=True)
    for solve in lb.g_optimal_design, lb.xy_optimal_design:
        design = solve(POWERS, tolerance=1e-6)
        assert design.rank == 3
        assert design.value == pytest.approx(solve(centred, tolerance=1e-6).value, rel=1e-5)
        assert np.count_nonzero(design.round(3)) == 3
    bound = lb.lower_bound(POWERS, [-(2021**2), 2 * 2021, -1])
    assert bound == pytest.approx(lb.lower_bound(centred, [0, 0, -1]), rel=2e-3)


def test_three_close_years_span_a_quarter_century():
    years = np.arange(2000.0, 2025.0)
    arms, weights = np.vander(years, 3).astype(np.float32), abs(years - 2012) <= 1
    expected = lb.design_value(np.vander(years - 2012, 3), weights)
    assert lb.design_value(arms, weights) == pytest.approx(expected, rel=1e-5)
    assert lb.design_value(arms, abs(years - 2012) == 1) == np.inf


def test_a_rounded_column_casts_no_doubt_on_whole_ones():
    other = np.random.default_rng(0).normal(size=(40, 1)).astype(np.float32)
    assert lb.g_optimal_design(np.hstack([np.tile(POWERS, (10, 1)), other])).rank == 4


@pytest.mark.parametrize(
    "arms",
    [
        np.vander(YEARS / 1000, 3),
        np.vander(np.arange(2015.0, 2025.0), 4),
        np.vander(1.7e9 + 128 * np.arange(4), 2),
    ],
)
def test_a_dimension_that_may_be_rounding_is_kept_with_a_warning(arms):
    arms = arms.astype(np.float32)
    with pytest.warns(RuntimeWarning, match="rank .* in doubt") as caught:
        assert lb.g_optimal_design(arms).rank == arms.shape[1]
    assert caught[0].filename == __file__
    with pytest.warns(RuntimeWarning, match="rank .* in doubt"):
        lb.GapElimination(arms)


@pytest.mark.parametrize("seed", range(10))
def test_plain_rounding_adds_no_dimension_and_no_warning(seed):
    rng = np.random.default_rng(seed)
    shares = np.column_stack([np.ones(30), rng.dirichlet(np.ones(4), 30)])
    assert lb.g_optimal_design(shares.astype(np.float32)).rank == 4
    scores, axes = rng.normal(size=(200, 8)) / np.arange(1, 9), rng.normal(size=(8, 100))
    assert lb.g_optimal_design(scores.astype(np.float32) @ axes.astype(np.float32)).rank == 8
    centred = rng.normal(size=(200, 30)).astype(np.float32)
    assert lb.g_optimal_design(centred - centred.mean(axis=1, keepdims=True)).rank == 29
