"""Results that refute a search's model or noise end it, with no guarantee."""

import math
import pickle
from functools import partial

import numpy as np
import pytest

import linbandit_fast as lb

LINEAR = {
    "gap-elimination": lb.GapElimination,
    "static-design": lb.StaticDesign,
    "rage": lb.RAGE,
    "lingape": partial(lb.LinGapE, theta_bound=110, prior_sd=100),
}
EVERY = LINEAR | {"model-free": lb.ModelFreeSearch}
LINE = np.arange(1.0, 11)[:, None]
TRIANGLE = np.array([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]])


def play(search, means, sd, seed=0):
    rng, counts = np.random.default_rng(seed), np.zeros(len(means), dtype=int)
    while not search.done:
        rows = search.select_many(1 if type(search) is lb.LinGapE else 10**6)
        counts += np.bincount(rows, minlength=len(means))
        search.update_many(rows, rng.normal(np.asarray(means)[rows], sd))
    return counts


@pytest.mark.parametrize("method", EVERY.values(), ids=EVERY)
def test_the_scatter_of_repeats_rejects_too_small_a_noise(method, tmp_path):
    search = method(np.eye(5), epsilon=0.5, noise_sd=1, seed=0)
    assert search.rejected is None
    with pytest.warns(lb.MisfitWarning, match="refute noise_sd: repeats of") as caught:
        play(search, [50, 48, 47, 46, 45], 10)
    assert [(each.filename, str(each.message)) for each in caught] == [(__file__, search.rejected)]
    search.save(tmp_path / "search")
    for same in search, lb.load(tmp_path / "search"):
        same.update_many([4] * 9, [1000.0] * 9)  # ignored, and with no second warning
        assert (same.done, same.gap_bound, same.rejected) == (True, math.inf, search.rejected)
        assert same.select() == same.recommend() == search.recommend()


def test_phased_elimination_warns_once_of_too_small_a_noise_and_plays_on():
    policy, rng = lb.PhasedElimination(np.eye(2), noise_sd=1), np.random.default_rng(0)
    with pytest.warns(lb.MisfitWarning, match="refute noise_sd") as caught:
        for _ in range(2):
            policy.update_many(rows := policy.select_many(10**6), rng.normal(0, 10, len(rows)))
    assert len(caught) == 1 and policy.rejected


@pytest.mark.parametrize(("sd", "noise_sd"), [(1, 1), (1, None), (5, None), (0, None)])
@pytest.mark.parametrize("epsilon", [0, 0.5])
def test_a_line_with_no_intercept_is_rejected_after_three_more_arms(sd, noise_sd, epsilon):
    for seed in range(5):
        search = lb.GapElimination(LINE, epsilon=epsilon, noise_sd=noise_sd)
        with pytest.warns(lb.MisfitWarning, match="reject the linear model"):
            counts = play(search, 100 - LINE[:, 0], sd, seed)
        assert sorted(counts[:-1]) == [0] * 6 + [2] * 3
        assert (search.gap_bound, len(search.survivors)) == (math.inf, 10)


@pytest.mark.parametrize("method", LINEAR.values(), ids=LINEAR)
def test_no_search_that_learns_its_noise_ends_on_a_line_that_it_never_tested(method):
    with pytest.warns(lb.MisfitWarning, match="reject the linear model"):
        play(search := method(LINE), 100 - LINE[:, 0], 1)
    assert search.gap_bound == math.inf

    search, rng, pulled = method(LINE), np.random.default_rng(0), set()
    while not search.done:
        pulled.add(arm := search.select())
        search.update(arm, rng.normal(LINE[arm, 0]))
        search = pickle.loads(pickle.dumps(search))
    assert (search.recommend(), search.gap_bound, search.rejected) == (9, 0, None)
    assert len(pulled) > 1


@pytest.mark.parametrize("size", [None, 1, 3])
def test_a_true_line_passes_its_test(size):
    search, rng = lb.GapElimination(LINE), np.random.default_rng(0)
    while len(rows := search.next_batch(size)):
        assert len(rows) <= (size or 20)
        search.add_batch(rows, rng.normal(LINE[rows, 0]))
    assert (search.recommend(), search.gap_bound, search.rejected) == (9, 0, None)
    assert search.lack_of_fit > 0.001


def test_arms_that_any_means_would_fit_need_no_test():
    search = lb.GapElimination(np.eye(3), noise_sd=0.1, epsilon=1)
    search.add_batch([0, 1, 2], [9.0, 0.0, 0.0])
    assert search.done and math.isnan(search.lack_of_fit)


@pytest.mark.parametrize("batches", [[[0, 1, 2]], [[0, 1], [2]]])
def test_a_misfit_is_found_within_a_batch_and_across_batches(batches):
    search = lb.GapElimination(TRIANGLE, noise_sd=1)
    with pytest.warns(lb.MisfitWarning, match="reject the linear model"):
        for rows in batches:
            search.add_batch(rows, np.array([5.0, 5.0, 0.0])[rows])


@pytest.mark.parametrize("method", LINEAR.values(), ids=LINEAR)
@pytest.mark.parametrize("noise_sd", [1, None])
def test_every_linear_search_rejects_a_misfit_among_the_arms_that_it_pulls(method, noise_sd):
    angles = np.arange(3) * 2 * np.pi / 3
    search = method(np.c_[np.cos(angles), np.sin(angles)], noise_sd=noise_sd, seed=0)
    with pytest.warns(lb.MisfitWarning, match="reject the linear model"):
        if type(search) is lb.LinGapE:  # left to itself, it may pull only two
            search.update_many([0, 1, 2] * 30, np.random.default_rng(0).normal(20, 1, 90))
        play(search, [20.5, 20, 20], 1)


def test_a_misfit_cannot_hide_in_the_noise_that_it_inflates():
    rng = np.random.default_rng(0)
    doses, rows = np.linspace(-1, 1, 60), np.r_[np.arange(60), [0] * 30]
    search = lb.GapElimination(np.vander(doses, 2))
    with pytest.warns(lb.MisfitWarning, match="reject the linear model"):
        search.add_batch(rows, rng.normal(20 * doses[rows] ** 2))
    assert search.noise_sd > 5


@pytest.mark.parametrize("noise_sd", [1, None])
def test_true_searches_that_are_looked_at_often_are_not_rejected(noise_sd):
    rng, least = np.random.default_rng(0), 1.0
    for _ in range(10):
        search = lb.GapElimination(TRIANGLE, epsilon=1e-9, delta=1e-9, noise_sd=noise_sd)
        for _ in range(40):
            search.add_batch([0, 1, 2, 2], rng.normal(size=4))
            least = min(least, search.lack_of_fit)
        assert not search.done
    assert least < 0.05


def test_identify_counts_a_rejected_search_as_unfinished():
    problem = lb.Problem(LINE, 100 - LINE[:, 0])
    with pytest.warns(lb.MisfitWarning):
        result = lb.identify(problem, "gap-elimination", runs=2, jobs=1)
    assert not result.stopped["gap-elimination"].any()
