import copy
import pickle

import numpy as np
import pytest
from small_spaces import SMALL, WEDGE, vertices

import linbandit_fast as lb
from linbandit_fast.spaces import Ball, Box, Oracle, Polytope, Product, Subsets


@pytest.mark.parametrize("name", SMALL)
def test_argmax_agrees_with_brute_force(name):
    space, listed = SMALL[name]
    rng = np.random.default_rng(0)
    with_ties = rng.integers(-1, 2, (8, space.dim))
    thetas = np.r_[rng.normal(size=(8, space.dim)), with_ties, np.zeros((1, space.dim))]
    for theta, point in zip(thetas, space.argmax(thetas), strict=True):
        assert np.abs(listed - point).max(axis=1).min() < 1e-9
        assert point @ theta == pytest.approx((listed @ theta).max(), abs=1e-9)


@pytest.mark.parametrize("size", [1e-310, 1, 1e300])
def test_a_balls_best_point_lies_along_theta_at_any_scale(size):
    assert Ball(2, radius=10).argmax([3 * size, -4 * size]) == pytest.approx([6, -8])
    assert np.linalg.norm(Ball(3).argmax([0, 0, 0])) == 1


@pytest.mark.parametrize("units", [[1e-12, 1, 1e9], [1e-11] * 3, [1e22] * 3])
def test_a_polytope_is_solved_in_any_units(units):
    A, b = WEDGE
    space, listed = Polytope(np.divide(A, units), b), vertices(A, b)
    for theta in np.random.default_rng(0).normal(size=(5, 3)):
        best = listed[np.argmax(listed @ theta)]
        assert space.argmax(1e-20 * theta / units) / units == pytest.approx(best)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Ball(0), "dim must be at least 1"),
        (lambda: Ball(2, radius=-1), "radius must be positive"),
        (lambda: Box([0, 1], [1, 0]), "empty: low is above high in feature 1"),
        (lambda: Box([0], [np.inf]), "unbounded"),
        (lambda: Box([0, np.nan], 1), "low must be finite"),
        (lambda: Box(0, 1), "must be a list"),
        (lambda: Box([0, 0], [1, 1, 1]), "high must be"),
        (lambda: Subsets(3, 4), "empty"),
        (lambda: Product([2, 0]), "each of sizes must be at least 1"),
        (lambda: Product([]), "the sum of sizes"),
        (lambda: Product([4000, 4000]), "at most 4,096"),
        (lambda: Polytope([[1], [-1]], [0, -1]), "empty"),
        (lambda: Polytope([[0, 0]], [-1]), "empty"),
        (lambda: Polytope([[1, 0], [-1, 0]], [1, 1]), "unbounded"),
        (lambda: Polytope([[-1, 0], [0, -1]], [0, 0]), "unbounded"),
        (lambda: Polytope([[1], [-1]], [1]), "b must be"),
        (lambda: Ball(2).argmax([1, np.nan]), "theta must be finite"),
        (lambda: Ball(2).argmax([1, 2, 3]), "theta must be"),
    ],
)
def test_a_bad_space_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("answer", [None, "path", [1, 2, 3], [1, np.nan], [[1, 2]], 1])
def test_an_oracles_nonsense_is_refused(answer):
    with pytest.raises((TypeError, ValueError), match="the point from the oracle"):
        Oracle(lambda theta: answer, 2).argmax([1, 0])


def test_an_oracle_shares_no_memory_with_its_caller():
    kept = np.ones(2)

    def solver(theta):
        theta[:] = 0
        return kept

    theta = np.array([1.0, 2.0])
    Oracle(solver, 2).argmax(theta)[:] = 5
    assert list(theta) == [1, 2] and list(kept) == [1, 1]


def test_a_space_never_changes():
    low = np.zeros(2)
    space = Box(low, 1)
    low[:] = -5
    with pytest.raises(ValueError, match="read-only"):
        space.low[0] = 3
    assert list(space.argmax([-1, -1])) == list(space.low) == [0, 0]


@pytest.mark.parametrize(
    "space", [Ball(3, 2.0), Box([0, -1, 2], 2), Subsets(3, 2), Product([1, 2]), Polytope(*WEDGE)]
)
def test_a_space_can_be_saved_and_pickled(space, tmp_path):
    space.save(tmp_path / "space")
    thetas = np.random.default_rng(0).normal(size=(3, 3))
    for again in lb.load(tmp_path / "space"), pickle.loads(pickle.dumps(space)):
        assert type(again) is type(space)
        assert np.array_equal(again.argmax(thetas), space.argmax(thetas))


def test_an_oracle_can_be_pickled_but_not_saved(tmp_path):
    policy = lb.LinTS(Oracle(np.sign, 3), seed=0)
    (path := tmp_path / "old").write_text("kept")
    for thing in policy, policy.arms:
        with pytest.raises(TypeError, match=r"Oracle.*pickle"):
            thing.save(path)
    assert path.read_text() == "kept"
    twins = pickle.loads(pickle.dumps(policy)), copy.deepcopy(policy)
    expected = policy.select_many(5)
    assert all(np.array_equal(twin.select_many(5), expected) for twin in twins)


@pytest.mark.parametrize(
    "call",
    [
        *(lb.ArmSet, lb.LinUCB, lb.GaussianTS, lb.Uniform, lb.PhasedElimination, lb.RAGE),
        *(lb.GapElimination, lb.xy_optimal_design),
        lambda space: lb.lower_bound(space, [1, 0]),
        lambda space: lb.design_value(space, [1, 1]),
        lambda space: lb.Problem(space, [1, 0]),
        lambda space: lb.Problem.drifting(space, [[1, 0]]),
        lambda space: lb.Problem.linear(space, [1, 0], targets=[[1, 0]]),
        lambda space: lb.Problem.linear(space, [1, 0]).means,
        lambda space: lb.Problem.linear(space, [1, 0]).misspecified("sine", 0.1),
        lambda space: lb.LinTS(space).select(among=[0]),
        lambda space: lb.LinTS(space).top_k(2),
        lambda space: lb.LinTS(space).probabilities(),
        lambda space: lb.LinTS(space).decide(0.1),
    ],
)
def test_what_needs_a_list_of_arms_says_so(call):
    with pytest.raises(TypeError, match="needs a list of arms"):
        call(Ball(2))
