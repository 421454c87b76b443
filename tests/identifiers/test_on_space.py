"""StaticDesign on a space."""

import copy
import math

import numpy as np
import pytest

import linbandit_fast as lb
from linbandit_fast.spaces import Ball, Box, Oracle, Polytope, Product, Subsets

SPACES = {
    "ball": Ball(4, 2.0),
    "segment": Ball(1),
    "box": Box([0, -1e-4, 5], [1, 1e-4, 5]),
    "subsets": Subsets(30, 10),
    "product": Product([3, 4]),
    "polytope": Polytope([[-1, 0], [0, -1], [1, 2]], [0, 0, 2]),
    "oracle": Oracle(np.sign, 3),
}


def play(search, theta, sd=1.0, seed=0, between=lambda search: search, step=10**6):
    rng, pulls = np.random.default_rng(seed), 0
    while not search.done:
        arms = search.select_many(step)
        search.update_many(arms, rng.normal(arms @ theta, sd))
        search, pulls = between(search), pulls + len(arms)
    return search, pulls


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
@pytest.mark.parametrize("noise_sd", [3, None])
def test_it_finds_an_epsilon_good_point_in_about_sample_size_pulls(space, noise_sd):
    theta, epsilon = np.random.default_rng(0).normal(size=space.dim) * 3, 1 + space.dim / 8
    search = lb.StaticDesign(space, epsilon=epsilon, noise_sd=noise_sd, seed=0)
    assert (search.done, search.gap_bound, search.recommend().shape) == (
        False,
        math.inf,
        theta.shape,
    )
    search, pulls = play(search, theta, sd=3)
    assert (space.argmax(theta) - search.recommend()) @ theta <= search.gap_bound == epsilon
    enough = lb.sample_size(space, epsilon=epsilon, noise_sd=3)
    assert pulls == enough if noise_sd else enough <= pulls <= 2.5 * enough


def test_pulls_on_a_ball_grow_as_the_square_of_the_dimension_over_epsilon():
    def pulls(dim, epsilon):
        return play(lb.StaticDesign(Ball(dim), epsilon=epsilon, noise_sd=1), np.eye(dim)[0])[1]

    for dim, epsilon in [(5, 0.5), (5, 0.1), (40, 1.0)]:
        beta_squared = dim + 2 * math.sqrt(dim * math.log(20)) + 2 * math.log(20)
        assert pulls(dim, epsilon) == pytest.approx(4 * dim * beta_squared / epsilon**2, rel=0.01)


def test_single_pulls_are_vectors_and_a_budget_is_spent_exactly():
    search, theta = lb.StaticDesign(Ball(3, 0.1), budget=7, seed=0), np.array([3.0, 0, -4])
    for _ in range(7):
        assert not search.done
        arm = search.select()
        search.update(np.float32(arm).tolist(), arm @ theta)
    search.update(search.select(), 100.0)
    assert search.done and search.select_many(2).shape == (2, 3)
    np.testing.assert_allclose([search.select(), search.recommend()], [theta / 50] * 2, atol=1e-12)


@pytest.mark.parametrize("goal", [{"epsilon": 1}, {"epsilon": 1, "noise_sd": 1}, {"budget": 90}])
@pytest.mark.usefixtures("no_wait_for_the_disk")
def test_a_restart_changes_nothing(goal, tmp_path):
    def reopened(search):
        copy.deepcopy(search).save(tmp_path / "search")
        return lb.load(tmp_path / "search")

    (one, pulls), (other, same) = (
        play(lb.StaticDesign(Ball(2), **goal, seed=0), [1, 2], between=between, step=25)
        for between in (lambda search: search, reopened)
    )
    assert pulls == same and one.recommend().tolist() == other.recommend().tolist()


def test_a_vector_that_was_not_asked_for_is_refused_and_changes_nothing():
    search = lb.StaticDesign(Ball(2), budget=4)
    owed = search.select_many(9)
    with pytest.raises(ValueError, match="row 1: arms must be a vector that select"):
        search.update_many([owed[0], [0.6, 0.8]], [0, 0])
    with pytest.raises(ValueError, match="arm must"):
        search.update(0, 0.0)
    np.testing.assert_array_equal(search.select_many(9), owed)


def test_too_small_a_noise_is_rejected():
    with pytest.warns(lb.MisfitWarning, match="refute noise_sd"):
        search, _ = play(lb.StaticDesign(Ball(2), epsilon=1, noise_sd=1), [1, 0], sd=5)
    assert search.rejected and search.gap_bound == math.inf


def test_it_needs_a_goal_and_the_g_criterion():
    with pytest.raises(ValueError, match="positive epsilon or a budget"):
        lb.StaticDesign(Ball(2))
    with pytest.raises(TypeError, match="needs a list of arms"):
        lb.StaticDesign(Ball(2), epsilon=1, criterion="xy")


@pytest.mark.parametrize(
    ("method", "needs"),
    [
        (lb.GapElimination, {}),
        (lb.RAGE, {}),
        (lb.ModelFreeSearch, {}),
        (lb.PhasedElimination, {}),
        (lb.ODLinBAI, {"budget": 9}),
        (lb.LinGapE, {"theta_bound": 1}),
    ],
)
def test_the_other_searches_say_that_they_need_a_list(method, needs):
    with pytest.raises(TypeError, match="needs a list of arms"):
        method(Ball(2), **needs)


def test_it_runs_in_a_study():
    result = lb.identify(lb.problems.ball(5), "static-design", epsilon=0.5, runs=3, jobs=1)
    assert result.correct["static-design"].all() and result.stopped["static-design"].all()
