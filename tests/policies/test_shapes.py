"""Every shape has the same methods, and its batches do what its single calls do."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import linbandit_fast as lb

RNG = np.random.default_rng(0)
CONTEXTS = {
    "stacked": RNG.normal(size=(300, 4, 11)),
    "ragged": [RNG.normal(size=(k, 11)) for k in RNG.integers(1, 6, 300)],
    "vectors": RNG.normal(size=(300, 11)),
}


@pytest.mark.parametrize("rule", ["TS", "UCB"])
@pytest.mark.parametrize("form", CONTEXTS)
def test_batches_equal_single_calls(rule, form):
    contexts, rewards = CONTEXTS[form], np.random.default_rng(1).normal(size=300)
    shape, sizes = ("Disjoint", (4, 11)) if form == "vectors" else ("Contextual", (11,))
    single, batched = (getattr(lb, f"{shape}Lin{rule}")(*sizes, seed=0) for _ in range(2))
    for _ in range(2):
        arms = batched.select_many(contexts)
        assert_array_equal(arms, np.array([single.select(each) for each in contexts]), strict=True)
        batched.update_many(arms, rewards, contexts)
        for pull in zip(arms, rewards, contexts, strict=True):
            single.update(*pull)
    before = pickle.dumps(batched)
    assert len(batched.select_many(contexts[:0])) == 0
    batched.update_many([], [], contexts[:0])
    with pytest.raises(IndexError, match=r"row 2: arms must be from 0 to [0-4],"):
        batched.update_many([0, 0, 5], [1, 1, 1], contexts[:3])
    with pytest.raises(ValueError, match="contexts must have one entry for each"):
        batched.update_many([0, 0], [1, 1], contexts[:3])
    broken = copy.deepcopy(contexts[:3])
    broken[2][0] = np.nan
    for call in batched.select_many, lambda given: batched.update_many([0] * 3, [1] * 3, given):
        with pytest.raises(ValueError, match=r"contexts must be .*finite, but row [02]"):
            call(broken)
    assert pickle.dumps(batched) == before


def test_assigning_one_arms_posterior_installs_a_copy():
    policy, other = lb.DisjointLinTS(3, 1, auto=False, seed=0), lb.Posterior(1, prior_mean=[50])
    posteriors = policy.posteriors
    old = posteriors[-1]
    old.update([1], 2)
    posteriors[-1] = other
    policy.update(2, 50, [1])
    old.update([1], 2)
    assert set(policy.select_many(np.ones((50, 1)))) == {2}
    assert (old.count, other.count, posteriors[2].count) == (2, 0, 1)
    with pytest.raises(ValueError, match="posterior must have 1 features"):
        posteriors[0] = lb.Posterior(2, auto=False)
    with pytest.raises(IndexError):
        posteriors[3] = other


def test_a_disjoint_lottery_has_the_chances_of_independent_normal_scores():
    means, sds = [0, 0.5, 1, -3], [1, 2, 0.25, 1.5]
    policy = lb.DisjointLinTS(4, 1, auto=False, seed=0)
    for arm in range(4):
        policy.posteriors[arm] = lb.Posterior(1, prior_mean=[means[arm]], prior_sd=sds[arm])

    def density(x, arm):
        below = np.delete(stats.norm.cdf(x, means, sds), arm).prod()
        return stats.norm.pdf(x, means[arm], sds[arm]) * below

    exact = [integrate.quad(density, -15, 15, (arm,), points=[1])[0] for arm in range(4)]
    assert_allclose(policy.probabilities([1], draws=4 * 10**6), exact, atol=1e-3)
    assert_allclose(policy.probabilities([0], draws=20_000), 0.25, atol=0.015)
