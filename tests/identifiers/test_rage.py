import math

import numpy as np
import pytest

import linbandit_fast as lb


def noiseless_round(search, means):
    rows = search.select_many(10**6)
    search.update_many(rows, np.asarray(means)[rows])
    return rows


def test_rounds_have_the_papers_sizes():
    # The XY design on two orthogonal arms is uniform, with value 4.
    search = lb.RAGE(np.eye(2), delta=0.1, noise_sd=1)
    for number in 1, 2, 3:
        expected = 2.2 * 4**number * 4 * math.log(4 * number * (number + 1) / 0.1)
        assert len(noiseless_round(search, [0.0, 0.0])) == pytest.approx(expected, rel=0.011)


@pytest.mark.parametrize(("share", "done"), [(0.99, False), (1.01, True)])
def test_an_arm_is_dropped_just_past_the_papers_radius(share, done):
    search = lb.RAGE(np.eye(2), delta=0.1, noise_sd=3.0)
    variance = (1 / np.bincount(search.select_many(10**6))).sum()
    noiseless_round(search, [share * 3 * math.sqrt(variance * 2 * math.log(4 * 2 / 0.1)), 0.0])
    assert search.done == done


def test_an_arm_is_dropped_by_a_close_neighbour_that_is_not_the_leader():
    # Arm 3 is a shrunken arm 1: too near to the leader's mean to be dropped by it, but measured
    # against arm 1 with a hundredth of the error.
    arms = np.array([[1, 0], [0, 1], [-1, -1], [0, 0.99]])
    search = lb.RAGE(arms, noise_sd=1)
    noiseless_round(search, arms @ [5.01, 5.0])
    assert search._history.verdict.survivors.tolist() == [0, 1]


def test_dropped_arms_are_still_pulled_where_they_inform():
    problem = lb.problems.soare(angle=0.1)
    search = lb.RAGE(problem.arms, noise_sd=1)
    noiseless_round(search, problem.means)
    assert np.mean(noiseless_round(search, problem.means) == 1) > 0.9
