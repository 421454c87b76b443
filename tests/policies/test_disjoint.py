"""Many arms with a θ each: their bounds, their merging and their saved form."""

import copy
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from saveables import change_field, contents

import linbandit_fast as lb

CONTEXTS = np.random.default_rng(0).normal(size=(900, 3))


def trained(n_arms=30, kind=lb.DisjointLinUCB, **settings):
    policy, arms = kind(n_arms, 3, seed=0, **settings), np.arange(900) % n_arms
    rewards = np.sin(arms) * CONTEXTS[:, 0] + np.cos(np.arange(900))
    policy.update_many(arms, rewards, CONTEXTS)
    return policy


@pytest.mark.parametrize("auto", [True, False])
def test_a_ranking_follows_every_change_to_the_posteriors(auto):
    policy, other = trained(auto=auto, exploration=1), lb.Posterior(3, auto=auto)
    other.update_many(CONTEXTS[:50], 3 * CONTEXTS[:50, 1])
    changes = [
        lambda x: policy.update(7, 9, x),
        lambda x: policy.posteriors[8].update(x, 12, weight=20),
        lambda x: policy.posteriors[9].merge(other),
        lambda x: policy.posteriors.__setitem__(10, other),
        lambda x: policy.update_many([11] * 9, [20] * 9, [x] * 9),
        lambda x: setattr(policy, "exploration", 30),
        lambda x: [policy.posteriors[policy.add_arm()].update(x, 25, 9)],
    ]
    for change, x in zip(changes, CONTEXTS, strict=False):
        policy.select(x), change(x)
        scores = [
            each.predict(x) + policy.exploration * each.width(x) for each in policy.posteriors
        ]
        # The new arm is starved, and may take the first place.
        tops = [policy.top_k(x, 3).tolist() for _ in range(20)]
        assert max(tops, key=tops.count) == np.argsort(scores)[:-4:-1].tolist()


def test_merging_into_each_arm_takes_nearly_linear_time():
    (other := lb.Posterior(3, auto=True)).update_many(CONTEXTS[:20], CONTEXTS[:20, 0])

    def seconds(n_arms):
        posteriors, start = lb.DisjointLinTS(n_arms, 3, auto=True).posteriors, time.process_time()
        for posterior in posteriors:
            posterior.merge(other)
        assert posteriors[-1].count == 20
        return time.process_time() - start

    # Each time the data grow by a fixed share, all the arms are refitted. Quadratic would be 30.
    assert seconds(1200) < 9 * sum(seconds(40) for _ in range(30))


def test_arms_can_be_swapped():
    posteriors = trained(2, auto=False).posteriors
    first, second = (each.mean for each in posteriors)
    posteriors[0], posteriors[1] = posteriors[1], posteriors[0]
    assert_array_equal([each.mean for each in posteriors[:]], [second, first])


@pytest.mark.parametrize("auto", [True, False])
def test_a_file_has_as_many_arrays_for_any_number_of_arms(tmp_path, auto):
    for n_arms in 2, 30:
        policy = trained(n_arms, lb.DisjointLinTS, auto=auto)
        policy.update(1, 1e9, CONTEXTS[0])  # A self-scaling model keeps this one aside.
        policy.save(tmp_path / str(n_arms))
    assert contents(tmp_path / "2").keys() == contents(tmp_path / "30").keys()
    for twin in lb.load(tmp_path / "30"), copy.deepcopy(policy):
        for own, other in zip(policy.posteriors, twin.posteriors, strict=True):
            np.testing.assert_equal(own._dump(), other._dump())


def last(value):
    def change(array):
        array[-1] = value
        return array

    return change


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("n_arms", lambda n: n + 1),
        ("arms_upper", lambda upper: upper[:, 1:]),
        ("arms_upper", np.ravel),
        ("arms_count", lambda counts: counts.astype(float)),
        ("arms_prior_sd", lambda _: 1.0),
        ("arms_diagonal", last(-1)),
        ("arms_target", last(np.nan)),
        ("arms_fitted_count", last(10**6)),
        ("arms_held_ends", last(5)),
        ("arms_held", lambda _: np.ones(5)),
    ],
)
def test_damage_to_any_arm_is_refused(tmp_path, field, change):
    trained().save(path := tmp_path / "policy.npz")
    change_field(path, field, change)
    with pytest.raises(ValueError, match="cannot load"):
        lb.load(path)
