"""`decide(k=)`: the logged probabilities against the frequencies that they claim."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linbandit_fast as lb

ARMS = np.array([[1, 0], [0, 1], [0, 1], [0.5, 0.5], [0, 1], [-1, 0]])
PULLS, REWARDS = [0, 1, 3, 5] * 3, [0.9, 0.5, 0.2, 0, 0.1, 0.6, 1, -1, 1, 0, 0.4, 0]


def fixed(kind, **settings):
    policy = kind(ARMS, seed=0, **settings)
    policy.update_many(PULLS, REWARDS)
    return policy, ()


def contextual(kind, context):
    policy = kind(*([2] if context is ARMS else [6, 2]), seed=0)
    policy.update_many(PULLS, REWARDS, [context] * len(PULLS))
    return policy, (context,)


POLICIES = {
    "LinTS": lambda: fixed(lb.LinTS, noise_sd=2, prior_sd=1),
    "LinUCB with ties": lambda: fixed(lb.LinUCB, auto=False),
    "GaussianTS": lambda: fixed(lb.GaussianTS),
    "Uniform": lambda: fixed(lb.Uniform),
    "ContextualLinTS": lambda: contextual(lb.ContextualLinTS, ARMS),
    "ContextualLinUCB": lambda: contextual(lb.ContextualLinUCB, ARMS),
    # Arms 2 and 4 have no pulls, and so are starved.
    "DisjointLinTS": lambda: contextual(lb.DisjointLinTS, np.ones(2)),
    "DisjointLinUCB": lambda: contextual(lb.DisjointLinUCB, np.ones(2)),
}


def shares(slates, weights=1.0):
    """For each slot and arm, the mean of `weights` where that arm stood in that slot."""
    found = np.zeros((slates.shape[1], len(ARMS)))
    np.add.at(found, (np.arange(slates.shape[1]), slates), weights)
    return found / len(slates)


@pytest.mark.parametrize("name", POLICIES)
def test_slots_have_the_chances_of_top_k(name):
    (policy, context), among = POLICIES[name](), [0, 1, 2, 3, 4]
    expected = shares(np.array([policy.top_k(*context, 3, among) for _ in range(4000)]))
    assert_allclose(policy._slot_probabilities(*context, 3, among, 20_000), expected, atol=0.03)

    decisions = [policy.decide(*context, 0.5, among, draws=4, k=3) for _ in range(4000)]
    slates, chances = map(np.array, zip(*decisions, strict=True))
    assert all(len(set(slate)) == 3 for slate in slates.tolist())
    eligible = np.tile(np.arange(6) < 5, (3, 1))
    assert_allclose(shares(slates), 0.5 * expected + 0.1 * eligible, atol=0.035)
    # Inverse weighting finds each arm once in each slot, although every lottery is different.
    assert_allclose(shares(slates, 1 / chances), eligible, atol=0.15)


@pytest.mark.parametrize("name", POLICIES)
def test_a_slate_of_one_is_the_plain_decision(name):
    (one, context), (other, _) = POLICIES[name](), POLICIES[name]()
    for _ in range(20):
        (arm,), (chance,) = one.decide(*context, 0.2, k=1)
        assert (arm, chance) == other.decide(*context, 0.2)


def test_fixed_scores_without_ties_give_exact_probabilities():
    policy = lb.LinUCB([[1], [3], [2], [0]], auto=False, seed=0)
    arms, chances = policy.decide(0, k=3)
    assert_array_equal(arms, np.array([1, 2, 0]), strict=True)
    assert_array_equal(chances, np.ones(3), strict=True)
    assert_array_equal(
        policy._slot_probabilities(3, [0, 1], 1), [[0, 1, 0, 0], [1, 0, 0, 0], [0] * 4]
    )


@pytest.mark.parametrize("n_arms", [4, 40])
def test_the_floor_is_a_uniform_slate(n_arms):
    policy = lb.LinTS(np.eye(n_arms)[:, :2], auto=False, seed=0)
    slates = np.array([policy.decide(1, draws=1, k=2)[0] for _ in range(3000)]) * 4 // n_arms
    same = (n_arms / 4 - 1) / (n_arms - 1)
    expected = np.where(np.eye(4), same, (1 - same) / 3) / 4
    assert_allclose(np.histogram2d(*slates.T, bins=4)[0] / 3000, expected, atol=0.018)


@pytest.mark.parametrize(("k", "error"), [(0, ValueError), (7, ValueError), (2.0, TypeError)])
def test_a_bad_size_changes_nothing(k, error):
    (policy, _), (untouched, _) = POLICIES["LinTS"](), POLICIES["LinTS"]()
    with pytest.raises(error, match="k must"):
        policy.decide(0.1, k=k)
    assert_array_equal(policy.select_many(20), untouched.select_many(20))
