"""Searches that pull arms, and recommend one of their targets."""

import numpy as np
import pytest

import linbandit_fast as lb

both = pytest.mark.parametrize("method", [lb.GapElimination, lb.RAGE])
ARMS = np.array([[1.0, 0, 0], [0, 1, 0], [1, 0, 0]])
# They share a last feature that no arm measures, and two are the same.
TARGETS = np.array([[0, 0, 7.0], [1, -1, 7], [-1, 2, 7], [1, 1, 7], [1, 1, 7], [2, -2, 7]])


def play(search, means, between=lambda search: search):
    rng, counts = np.random.default_rng(0), np.zeros(len(means), dtype=int)
    while not search.done:
        rows = search.select_many(5000)
        search.update_many(rows, rng.normal(means[rows]))
        search, counts = between(search), counts + np.bincount(rows, minlength=len(means))
    return search, counts


@both
@pytest.mark.parametrize("goal", [{}, {"epsilon": 0.2, "noise_sd": 1}])
@pytest.mark.usefixtures("no_wait_for_the_disk")
def test_the_best_target_is_found_also_across_restarts(method, goal, tmp_path):
    def reopened(search):
        search.save(tmp_path / "search")
        return lb.load(tmp_path / "search")

    means = ARMS @ [2, 1, 0]
    search, counts = play(method(ARMS, targets=TARGETS, seed=0, **goal), means)
    twin, same = play(method(ARMS, targets=TARGETS, seed=0, **goal), means, reopened)
    assert search.recommend() == twin.recommend() == 3 and counts.tolist() == same.tolist()
    np.testing.assert_array_equal(twin.targets, TARGETS)
    search.update(arm := search.select(), 0.0)
    assert arm == 0


@both
def test_arms_as_their_own_targets_cost_about_the_same(method):
    problem = lb.problems.soare(3, angle=0.3)
    arms = problem.arms.features
    plain, aimed = (
        play(method(arms, noise_sd=1, seed=0, targets=targets), problem.means)[1].sum()
        for targets in (None, arms)
    )
    assert aimed == pytest.approx(plain, rel=0.3)


def test_survivors_are_rows_of_the_targets():
    search = lb.GapElimination(ARMS, targets=TARGETS)
    assert search.survivors.tolist() == list(range(6))
    assert play(search, ARMS @ [2, 1, 0])[0].survivors.tolist() == [3, 4]
    assert lb.GapElimination(ARMS).targets is None


@both
def test_one_target_needs_no_pulls_but_one_arm_does(method):
    assert method(ARMS, targets=TARGETS[3:5]).done
    search, _ = play(method([[1.0]], targets=[[1], [-1], [0]]), np.array([-1.0]))
    assert search.recommend() == 1


@both
@pytest.mark.parametrize("targets", [np.eye(3), np.eye(2), [[np.nan, 0, 0]], np.empty((0, 3))])
def test_targets_that_the_arms_cannot_compare_are_refused(method, targets):
    with pytest.raises(ValueError, match="targets"):
        method(ARMS, targets=targets)


@pytest.mark.parametrize(("name", "most"), [("rage", 46_000), ("gap-elimination", 8_100)])
def test_the_transductive_example_of_rages_paper(name, most):
    arms = np.eye(40)
    targets = np.vstack([arms[:20], np.cos(0.1) * arms[:20] + np.sin(0.1) * arms[20:]])
    result = lb.identify(lb.Problem.linear(arms, arms[0], targets=targets), name, runs=2, jobs=1)
    # `most` is the aim for the mean of many runs, which benches/ measures.
    assert result.correct[name].all() and result.samples[name].mean() <= 2 * most
