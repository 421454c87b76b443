import math

import numpy as np
import pytest
from small_spaces import SMALL, box, oracle, product, subsets

import linbandit_fast as lb
from linbandit_fast._design import symmetric
from linbandit_fast.spaces import Ball, Box, Oracle, Product, Subsets


def brute_force(design, listed, weights=None):
    """The largest variance of any listed point."""
    weights = design.weights if weights is None else weights / weights.sum()
    information = design.points.T * weights @ design.points
    assert np.linalg.matrix_rank(information) == design.rank == np.linalg.matrix_rank(listed)
    inverse = np.linalg.pinv(information, rcond=1e-11, hermitian=True)
    return (listed @ inverse * listed).sum(axis=1).max()


def check(design, listed):
    """Its points are arms, and its value is true before and after rounding."""
    assert all(np.abs(listed - point).max(axis=1).min() < 1e-9 for point in design.points)
    assert design.weights.sum() == pytest.approx(1) and design.weights.min() > 0
    assert design.bound == design.rank <= design.value
    assert brute_force(design, listed) <= design.value * (1 + 1e-9)
    for n in design.rank, 3 * design.rank + 1, 1000:
        counts = design.round(n)
        assert brute_force(design, listed, counts) <= design._value_of(counts) * (1 + 1e-9)


@pytest.mark.parametrize("name", SMALL)
def test_the_value_agrees_with_brute_force(name):
    space, listed = SMALL[name]
    check(design := lb.g_optimal_design(space), listed)
    assert design.value == pytest.approx(brute_force(design, listed), rel=2e-3)
    assert design.value <= 1.01 * design.rank


@pytest.mark.parametrize(
    ("space", "listed", "most"),
    [
        (Box(-np.arange(6), np.arange(6)), box(-np.arange(6), np.arange(6)), 5),
        (Box([0, 1, -3, 2], [1, 5, 1, 3]), box([0, 1, -3, 2], [1, 5, 1, 3]), 5),
        (Box([0, 7, -3], [1, 7, 1]), box([0, 7, -3], [1, 7, 1]), 3),
        *((Subsets(n, k), subsets(n, k), 1.1 * n) for n, k in [(2, 1), (4, 2), (9, 8), (12, 5)]),
        *(
            (Product(sizes), product(sizes), 1.1 * (1 + sum(sizes) - len(sizes)))
            for sizes in [[5], [2] * 7, [4, 1, 6, 3], [3, 20, 2]]
        ),
    ],
)
def test_the_designs_of_large_spaces_are_true_on_small_ones(space, listed, most, monkeypatch):
    monkeypatch.setattr(symmetric, "_LISTED_POINTS", 0)
    check(design := lb.g_optimal_design(space), listed)
    assert design.value <= most


@pytest.mark.parametrize(
    ("space", "rank"),
    [
        (Ball(50, radius=3), 50),
        (Box(-np.ones(64), 1), 64),
        *((Subsets(n, k), n) for n, k in [(18, 9), (40, 5), (200, 2), (100, 50), (64, 61)]),
        (Product([8] * 10), 71),
        (Product([2] * 40), 41),
        (Product([100, 6, 10, 3, 3]), 118),
    ],
)
def test_a_symmetric_space_has_a_value_near_its_rank(space, rank):
    design = lb.g_optimal_design(space)
    assert design.rank == rank and design.value <= 1.1 * rank
    assert space._holds(design.points).all()
    sample = space.argmax(np.random.default_rng(0).normal(size=(1000, space.dim)))
    assert brute_force(design, sample) <= design.value * (1 + 1e-9)


@pytest.mark.parametrize(("dim", "rank"), [(2, 2), (5, 3), (5, 5), (14, 12)])
def test_an_oracles_value_is_proven_in_any_units(dim, rank):
    rng = np.random.default_rng(dim)
    listed = rng.integers(-9, 10, (40, rank)) @ rng.integers(-9, 10, (rank, dim)).astype(float)
    units = 2.0 ** rng.integers(-30, 30, dim)
    design = lb.g_optimal_design(oracle(listed * units))
    weighted = design.points / units * np.sqrt(design.weights)[:, None]
    true = np.square(listed @ np.linalg.pinv(weighted, rcond=1e-11)).sum(axis=1).max()
    assert design.rank == np.linalg.matrix_rank(listed) == rank
    assert true * (1 - 1e-9) <= design.value <= rank * true


def test_a_space_of_zero_alone_needs_one_pull():
    for space in Oracle(np.zeros_like, 2), Box([0, 0], 0):
        assert lb.g_optimal_design(space).rank == 0
        assert lb.sample_size(space, epsilon=0.1) == 1


def test_an_oracle_that_minimises_is_refused():
    with pytest.raises(ValueError, match="not an argmax"):
        lb.g_optimal_design(Oracle(lambda theta: theta < 0, 3))


def test_a_design_that_is_too_large_is_refused():
    with pytest.raises(ValueError, match="2 GB"):
        lb.g_optimal_design(Product([1000] * 4))


@pytest.mark.parametrize("dim", [5, 40])
def test_the_sample_size_on_a_ball_is_that_of_the_bound(dim):
    level = math.log(20)
    bound = 4 * 2**2 * (dim + 2 * math.sqrt(dim * level) + 2 * level) * dim / 0.5**2
    assert bound <= lb.sample_size(Ball(dim), epsilon=0.5, noise_sd=2) <= 1.01 * bound


def test_a_list_keeps_its_rows_as_points():
    arms = lb.ArmSet([[1, 0], [5, 5], [0, 1]])
    arms.retire([1])
    design = lb.g_optimal_design(arms)
    assert design.points[design.support].tolist() == [[1, 0], [0, 1]]
