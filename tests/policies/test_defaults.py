"""Which model the settings ask for, and that the defaults find the best arm."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linbandit_fast as lb

SIZES = {
    lb.Posterior: [2],
    lb.LinTS: [np.eye(2)],
    lb.ContextualLinTS: [2],
    lb.DisjointLinTS: [3, 2],
    lb.LinUCB: [np.eye(2)],
    lb.ContextualLinUCB: [2],
    lb.DisjointLinUCB: [3, 2],
}
OPTIMISTS = [lb.LinUCB, lb.ContextualLinUCB, lb.DisjointLinUCB]


@pytest.mark.parametrize("kind", SIZES)
def test_a_scale_that_is_left_out_is_learnt_unless_a_prior_is_described(kind):
    def model(**settings):
        thing = pickle.loads(pickle.dumps(kind(*SIZES[kind], **settings)))
        return thing.auto, thing.noise_sd, thing.prior_sd

    assert model()[0] and model(auto=True)[0] and model(forgetting=0.9)[0]
    assert model(noise_sd=3)[:2] == model(noise_sd=3, auto=True)[:2] == (True, 3)
    assert model(auto=False) == model(prior_mean=[0, 1]) == (False, 1, 1)
    assert model(prior_sd=2) == (False, 1, 2)
    assert model(noise_sd=3, auto=False) == (False, 3, 1)
    if kind in OPTIMISTS:
        assert model(theta_bound=2) == model(theta_bound=0, delta=0.1) == (False, 1, 1)
        assert model(auto=False, delta=0.1) == (False, 1, 1)
        assert model(auto=True, delta=0.1)[0]


@pytest.mark.parametrize("kind", OPTIMISTS)
@pytest.mark.parametrize("settings", [{}, {"noise_sd": 1}])
def test_delta_without_the_scales_of_its_guarantee_is_refused(kind, settings):
    with pytest.raises(ValueError, match="needs noise_sd, and prior_sd or theta_bound"):
        kind(*SIZES[kind], delta=0.05, **settings)


def play(policy, means, rounds, seed, noise_sd=None):
    """The arms pulled, for normal rewards or else clicks. The loop runs in Rust."""
    rng, means = np.random.default_rng(seed), np.asarray(means, float)
    variates = rng.normal(0, noise_sd, rounds) if noise_sd else rng.random(rounds)
    if isinstance(policy, lb.DisjointLinUCB):
        cases = np.zeros(rounds, np.int64)
        return policy._play_cases(np.ones((1, 1)), means[None], cases, variates, not noise_sd)
    return policy._play(means, variates, not noise_sd)


def test_linucb_does_not_shut_out_the_better_of_two_arms():
    runs = [play(lb.LinUCB(np.eye(2), auto=True, seed=s), [0.6, 0.4], 5000, s) for s in range(200)]
    assert sum(np.mean(pulled == 0) < 0.5 for pulled in runs) <= 1


@pytest.mark.parametrize(
    ("kind", "sizes"), [(lb.LinUCB, [np.eye(10)]), (lb.DisjointLinUCB, [10, 1])]
)
def test_linucb_does_not_shut_out_the_best_arm_on_rare_clicks(kind, sizes):
    means = [0.03] + [0.01] * 9
    runs = [play(kind(*sizes, auto=True, seed=s), means, 10_000, s) for s in range(50)]
    assert sum(np.mean(pulled == 0) < 0.02 for pulled in runs) <= 1


@pytest.mark.parametrize("settings", [{}, {"noise_sd": 1}])
def test_lints_ends_on_the_best_arm_when_rewards_are_far_from_zero(settings):
    for seed in range(100):
        pulled = play(
            lb.LinTS(np.eye(10), seed=seed, **settings), 10 + np.arange(10) / 2, 2000, seed, 1
        )
        assert np.bincount(pulled[-500:]).argmax() == 9


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_gaussian_ts_learns_its_noise(unit):
    policies = [lb.GaussianTS(2, seed=seed) for seed in range(100)]
    runs = [
        play(each, [50 * unit, 45 * unit], 2000, s, 10 * unit) for s, each in enumerate(policies)
    ]
    assert sum(np.mean(pulled[-500:] == 0) < 0.5 for pulled in runs) <= 1
    assert_allclose([each.noise_sd for each in policies], 10 * unit, rtol=0.07)
    assert lb.GaussianTS(2, noise_sd=3).noise_sd == 3


def test_gaussian_ts_that_learns_its_noise_carries_on_exactly_after_each_restart():
    rewards = np.r_[1e9, np.random.default_rng(0).normal(size=40), 1e3, 1e3, 1e3, np.zeros(9)]
    kept, restarted = lb.GaussianTS(3, seed=0), lb.GaussianTS(3, seed=0)
    for reward in rewards:
        restarted = pickle.loads(pickle.dumps(restarted))
        arm = kept.select()
        assert arm == restarted.select()
        kept.update(arm, reward)
        restarted.update(arm, reward)
        assert kept.noise_sd == restarted.noise_sd


LEARNERS = {
    "LinTS": lambda n, seed: lb.LinTS(np.eye(n), auto=True, seed=seed),
    "LinUCB": lambda n, seed: lb.LinUCB(np.eye(n), auto=True, seed=seed),
    "GaussianTS": lambda n, seed: lb.GaussianTS(n, seed=seed),
}


@pytest.mark.parametrize("kind", LEARNERS)
@pytest.mark.parametrize(("arm", "reward"), [(0, 99_999), (9, -99_999)])
def test_one_absurd_reward_is_shrugged_off(kind, arm, reward):
    for seed in range(20):
        policy, means = LEARNERS[kind](10, seed), np.arange(10) / 10
        play(policy, means, 2000, seed, 0.3)
        policy.update(arm, reward)
        assert np.mean(play(policy, means, 2000, seed + 100, 0.3)[-500:] == 9) > 0.8


@pytest.mark.parametrize("kind", LEARNERS)
def test_an_absurdly_low_reward_does_not_shut_out_the_best_arm_while_it_has_few_others(kind):
    for seed in range(10):
        policy, means = LEARNERS[kind](10, seed), np.arange(10.0)
        policy.update_many(np.arange(10), np.random.default_rng(seed).normal(means))
        policy.update(9, -9999)
        assert np.mean(play(policy, means, 500, seed + 100, 1)[-100:] == 9) > 0.8


@pytest.mark.parametrize("kind", LEARNERS)
def test_an_arm_that_really_pays_absurdly_little_is_dropped_after_three_pulls(kind):
    pulls = play(LEARNERS[kind](20, 0), np.r_[-9999, np.arange(19) / 10], 300, 0, 1)
    assert np.sum(pulls == 0) <= 3


@pytest.mark.parametrize("kind", LEARNERS)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_real_jackpots_count_in_full(kind, is_sorted):
    arms, jackpots = np.repeat([0, 1], 2000), 1000.0 * (np.arange(2000) >= 1990)
    order = np.arange(4000) if is_sorted else np.random.default_rng(0).permutation(4000)
    policy = LEARNERS[kind](2, 0)
    policy.update_many(arms[order], np.r_[np.ones(2000), jackpots][order])
    assert policy.probabilities()[1] > 0.95
    if kind != "GaussianTS":
        assert_allclose(policy.posterior.predict(np.eye(2)), [1, 5], atol=0.02)


def test_a_noise_that_is_given_too_small_warns_once():
    policy = lb.LinTS(np.eye(3), noise_sd=1, seed=0)
    with pytest.warns(lb.MisfitWarning, match="Leave the scales out") as caught:
        play(policy, [0, 1, 2], 1000, 0, 10)
        play(policy, [0, 1, 2], 1000, 1, 10)
    assert len(caught) == 1


def test_a_tiny_noise_does_not_stop_exploration():
    for seed in range(20):
        pulled = play(lb.LinTS(np.eye(10), noise_sd=1e-12, seed=seed), range(10), 3000, seed, 1e-12)
        assert pulled[-1] == 9
