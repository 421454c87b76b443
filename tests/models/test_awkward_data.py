"""What the default model makes of absurd values, sorted data, averages and rounding."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linbandit_fast as lb


def learnt(X, y, weights=None, *, singly=False, **settings):
    post = lb.Posterior(np.shape(X)[1], auto=True, **settings)
    if not singly:
        post.update_many(X, y, weights)
    for i in range(len(X) * singly):
        post.update(X[i], y[i], 1 if weights is None else weights[i])
    return post


def sum_of_two(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    return X, X.sum(axis=1) + rng.normal(0, 0.1, n)


@pytest.mark.parametrize("singly", [False, True])
@pytest.mark.parametrize("size", [1e3, -1e6, 1e100])
@pytest.mark.parametrize("places", [[0], [3], [100], [199], [0, 1], [2, 150]])
def test_absurd_features_are_left_out(places, size, singly):
    X, y = sum_of_two(200)
    X[places, 0] = size
    post = learnt(X, y, singly=singly)
    assert_allclose(post.mean, 1, atol=0.03)
    assert post.count == 200


def test_a_sentinel_in_one_row_of_200_is_left_out():
    X, y = sum_of_two(2000)
    X[199::200, 0] = -9999
    assert_allclose(learnt(X, y).mean, 1, atol=0.01)


def test_far_features_that_keep_coming_are_real():
    X, y = sum_of_two(400)
    X[200:, 0] += 1e3
    post = learnt(X, y, singly=True)
    assert post.predict([1e3, 0]) == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize("rounds_before", [0, 100])
def test_an_absurd_arm_that_was_retired_leaves_no_trace(rounds_before):
    (X, y), arms = sum_of_two(300), np.arange(300)
    policy = lb.LinTS(X, auto=True)
    policy.update_many(arms[:rounds_before], y[:rounds_before])
    (absurd,) = policy.arms.add([[1e6, 0]])
    policy.update(absurd, 0.0)
    policy.arms.retire([absurd])
    policy.update_many(arms[rounds_before:], y[rounds_before:])
    assert_allclose(policy.posterior.mean, 1, atol=0.03)


@pytest.mark.parametrize("size", [99_999, -1e100])
@pytest.mark.parametrize("places", [[0], [1999], [5, 900]])
def test_absurd_rewards_are_set_aside(places, size):
    X, y = sum_of_two(2000)
    y[places] = size
    post = learnt(X, y)
    assert_allclose(post.mean, 1, atol=0.05)
    assert post.noise_sd < 0.7


def test_an_absurd_reward_before_the_first_click_is_clipped_once_clicks_come():
    clicks = (np.arange(5000) % 100 == 99).astype(float)
    clicks[50] = 99_999
    assert learnt(np.ones((5000, 1)), clicks).predict([1]) == pytest.approx(0.01, rel=0.1)


def test_an_absurd_value_is_still_known_for_one_after_a_restart_or_a_merge():
    X, y = sum_of_two(300)
    X[1, 0], y[2] = 1e6, 1e9
    post = pickle.loads(pickle.dumps(learnt(X[:4], y[:4])))
    post.merge(learnt(X[4:], y[4:]))
    assert_allclose(post.mean, 1, atol=0.15)


@pytest.mark.parametrize("singly", [False, True])
@pytest.mark.parametrize("order", ["zeros first", "ones first", "shuffled"])
def test_the_noise_of_clicks_does_not_depend_on_their_order(order, singly):
    rng, clicks = np.random.default_rng(0), np.repeat([0.0, 1.0], [19_760, 240])
    clicks = {"zeros first": clicks, "ones first": clicks[::-1]}.get(order, rng.permutation(clicks))
    post = learnt(rng.normal(size=(20_000, 3)), clicks, singly=singly)
    assert post.noise_sd == pytest.approx(np.sqrt(0.012 * 0.988), rel=0.025)


def test_sorted_clicks_do_not_mislead_a_policy_with_more_coefficients_than_rows():
    rng, policy = np.random.default_rng(0), lb.DisjointLinTS(500, 8)
    clicks = np.repeat([0, 1], [2940, 60])
    policy.update_many(rng.integers(500, size=3000), clicks, rng.normal(size=(3000, 8)))
    assert policy.noise_sd == pytest.approx(clicks.std(), rel=0.15)


def test_a_weight_is_a_precision_and_adds_no_degrees_of_freedom():
    rates = np.random.default_rng(0).binomial(300, 0.01, 21) / 300
    post = learnt(np.ones((21, 1)), rates, np.full(21, 300))
    assert post.noise_sd == pytest.approx(0.1, rel=0.25)
    assert post.width([1]) == pytest.approx(0.1 / np.sqrt(21 * 300), rel=0.25)


@pytest.mark.parametrize("factor", [1e-6, 300])
def test_the_unit_of_the_weights_changes_only_the_noise(factor):
    (X, y), weights = sum_of_two(50), np.resize([1, 3, 0, 0.5], 50)
    plain, scaled = learnt(X, y, weights), learnt(X, y, factor * weights)
    assert_allclose([scaled.predict(X), scaled.width(X)], [plain.predict(X), plain.width(X)])
    assert scaled.noise_sd == pytest.approx(plain.noise_sd * factor**0.5)


@pytest.mark.parametrize("n", [6, 60])
def test_values_that_differ_only_by_rounding_are_one_value(n):
    (X, y), dusty = sum_of_two(n), np.resize([0.3, 0.1 + 0.2], n)
    found, constant = learnt(np.c_[X, dusty], y), learnt(np.c_[X, np.full(n, 0.3)], y)
    for ask in lb.Posterior.predict, lb.Posterior.width:
        assert ask(found, [1, 1, 0.31]) == pytest.approx(ask(constant, [1, 1, 0.31]))
    assert not learnt(X, dusty).mean.any()


@pytest.mark.parametrize("forgetting", [1, 0.9])
@pytest.mark.parametrize("seed", range(6))
def test_batches_and_restarts_change_no_bit_among_many_outliers(seed, forgetting):
    rng = np.random.default_rng(seed)
    table = rng.standard_t(0.3, (120, 41)).clip(-1e90, 1e90) * (rng.random((120, 41)) < 0.1)
    pulls = rng.integers(20, size=120), table[:, 0] + seed % 2 * rng.random(120), table[:, 1:]
    single, batched = (lb.DisjointLinTS(20, 40, forgetting=forgetting, seed=0) for _ in "ab")
    for pull in zip(*pulls, strict=True):
        single.update(*pull)
    for part in np.array_split(np.arange(120), 5):
        batched.update_many(*(each[part] for each in pulls))
        batched = pickle.loads(pickle.dumps(batched))
    for one, other in zip(single.posteriors, batched.posteriors, strict=True):
        assert pickle.dumps(one) == pickle.dumps(other)
        assert np.isfinite([*one.mean, one.width(table[0, 1:])]).all()
