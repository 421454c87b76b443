"""Thompson samplers pull each arm with the posterior probability that it is best."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

import linbandit_fast as lb

DRAWS = 100_000


def frequencies(policy, n_arms):
    return np.bincount(policy.select_many(DRAWS), minlength=n_arms) / DRAWS


def chances_of_being_best(mean, covariance):
    """By integrating the normal distribution of each arm's leads."""
    unit = np.eye(len(mean))
    leads = [unit[arm] - np.delete(unit, arm, axis=0) for arm in range(len(mean))]
    return [
        multivariate_normal(cov=lead @ covariance @ lead.T, seed=0).cdf(lead @ mean)
        for lead in leads
    ]


def test_an_arm_between_two_others_is_never_chosen():
    shares = frequencies(lb.LinTS([[1], [2], [3]], auto=False, seed=0), 3)
    assert shares[1] == 0
    assert_allclose(shares, [0.5, 0, 0.5], atol=0.005)


def test_lints_after_one_bad_reward():
    policy = lb.LinTS(np.eye(2), auto=False, seed=0)
    policy.update(0, -1)
    assert_allclose(frequencies(policy, 2), [0.342, 0.658], atol=0.005)


@pytest.mark.parametrize("exploration", [1, 0.4])
def test_lints_and_its_contextual_form_match_the_posterior(exploration):
    rng = np.random.default_rng(0)
    arms, rows, rewards = rng.normal(size=(4, 10)), [0, 1, 1, 2, 3, 3], rng.normal(0, 0.3, 6)
    inverse = np.linalg.inv(0.25 * np.eye(10) + arms[rows].T @ arms[rows])
    mean, covariance = inverse @ arms[rows].T @ rewards, (0.5 * exploration) ** 2 * inverse
    expected = chances_of_being_best(arms @ mean, arms @ covariance @ arms.T)

    fixed = lb.LinTS(arms, noise_sd=0.5, exploration=exploration, auto=False, seed=0)
    contextual = lb.ContextualLinTS(10, noise_sd=0.5, exploration=exploration, auto=False, seed=1)
    for row, reward in zip(rows, rewards, strict=True):
        fixed.update(row, reward)
        contextual.update(row, reward, arms)
    assert_allclose(frequencies(fixed, 4), expected, atol=0.005)
    assert_allclose(contextual.probabilities(arms, draws=DRAWS), expected, atol=0.005)


def test_disjoint_lints_matches_independent_posteriors():
    rng = np.random.default_rng(0)
    policy, context = (
        lb.DisjointLinTS(3, 11, exploration=0.7, auto=False, seed=0),
        rng.normal(size=11),
    )
    contexts, rewards = rng.normal(size=(3, 20, 11)), rng.normal(size=(3, 20))
    policy.update_many(np.repeat([0, 1, 2], 20), rewards.ravel(), contexts.reshape(60, 11))
    inverses = np.linalg.inv(np.eye(11) + contexts.mT @ contexts)
    means = np.einsum("i,aij,anj,an->a", context, inverses, contexts, rewards)
    expected = chances_of_being_best(means, np.diag(0.7**2 * context @ inverses @ context))
    assert_allclose(policy.probabilities(context, draws=DRAWS), expected, atol=0.005)


def test_gaussian_ts_after_eight_rewards_each():
    policy = lb.GaussianTS(2, noise_sd=1, seed=0)
    policy.update_many([0, 1] * 8, [0.25, 0] * 8)
    assert_allclose(frequencies(policy, 2)[0], 0.6915, atol=0.005)


def test_gaussian_ts_matches_unequal_counts():
    policy = lb.GaussianTS(3, noise_sd=2, seed=0)
    policy.update_many([0, 1, 1, 2, 2, 2, 2], [0, 0, 2, 1, 1, 2, 2])
    expected = chances_of_being_best(np.array([0, 1, 1.5]), np.diag(4 / np.array([1, 2, 4])))
    assert_allclose(frequencies(policy, 3), expected, atol=0.005)


def test_gaussian_ts_pulls_each_arm_once_first():
    policy, pulled = lb.GaussianTS(9, seed=0), []
    for _ in range(9):
        pulled.append(policy.select())
        policy.update(pulled[-1], 100.0)
    assert sorted(pulled) == list(range(9))


@pytest.mark.parametrize("auto", [False, True])
@pytest.mark.parametrize(("n", "dim"), [(5, 2), (30, 9), (20, 70)])
def test_a_lottery_among_candidates_draws_what_single_choices_would(n, dim, auto):
    rng = np.random.default_rng(0)
    context = rng.normal(3, 1, size=(n, dim))
    context[1], among = context[0], np.arange(n) != 2
    policy = lb.ContextualLinTS(dim, exploration=0.8, auto=auto, seed=0)
    policy.posterior.update_many(rng.normal(3, 1, size=(40, dim)), rng.normal(size=40))
    for seed in range(10):
        policy.reseed(seed)
        slates = np.array([policy.top_k(context, 2, among) for _ in range(64)])
        policy.reseed(seed)
        arms, chances = policy.decide(context, 0, among, draws=64, k=2)
        assert list(chances) == list(np.mean(slates == arms, axis=0))
