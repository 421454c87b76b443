"""`Posterior(auto=True)`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from self_scaling_model import PlainModel

import linbandit_fast as lb


def raw_table(n, dim, seed=0):
    """Columns of all sizes, of which one is constant and two are one-hot."""
    rng = np.random.default_rng(seed)
    sizes = 10.0 ** rng.integers(-3, 4, dim)
    X = rng.normal(5, 1, size=(n, dim)) * sizes
    if dim > 3:
        X[:, 0], X[:, 1] = 7, rng.integers(2, size=n)
        X[:, 2] = 1 - X[:, 1]
    return X, 100 + X @ (rng.normal(size=dim) / sizes) + rng.normal(size=n)


@pytest.mark.parametrize("forgetting", [1, 0.96])
@pytest.mark.parametrize(("n", "dim"), [(2, 1), (60, 3), (150, 7), (90, 8), (12, 40), (130, 21)])
def test_every_answer_is_that_of_the_recipe_in_the_users_units(n, dim, forgetting):
    (X, y), weights = raw_table(n, dim), np.resize([1, 2.5, 0.5, 0], n)
    post, plain = (
        lb.Posterior(dim, auto=True, forgetting=forgetting),
        PlainModel(1, dim, forgetting),
    )
    for pull in zip(X, y, weights, strict=True):
        post.update(*pull)
        plain.update(0, *pull)
    (beta, covariance), others = plain.solve(0), raw_table(n + 9, dim)[0][-9:]
    assert_allclose([post.predict(others), post.width(others)], plain.means_and_widths(0, others))
    assert_allclose([post.noise_sd**2, post.prior_sd**2], [plain.noise, plain.prior])
    assert_allclose(post.mean * plain.size, beta[:-1], atol=1e-7)
    scaled = post.covariance * np.outer(plain.size, plain.size)
    assert_allclose(scaled, covariance[:-1, :-1], atol=1e-7)
    draws = (post.sample(20_000, seed=0) - post.mean) / np.sqrt(post.covariance.diagonal())
    assert_allclose([draws.mean(axis=0), draws.std(axis=0) - 1], 0, atol=0.035)

    batched = lb.Posterior(dim, auto=True, forgetting=forgetting)
    for part in np.array_split(np.arange(n), 3):
        batched.update_many(X[part], y[part], weights[part])
    assert pickle.dumps(batched) == pickle.dumps(post)


def test_merging_refits_on_all_the_data():
    (X, y), plain = raw_table(70, 5), PlainModel(1, 5)
    first, second = lb.Posterior(5, auto=True), lb.Posterior(5, auto=True)
    first.update_many(X[:30], y[:30])
    second.update_many(X[30:], y[30:])
    first.merge(second)
    first.merge(lb.Posterior(5, auto=True))
    plain.seen = [np.column_stack([X, y, np.ones(70)])]
    plain.refit()
    assert_allclose([first.predict(X), first.width(X)], plain.means_and_widths(0, X))
    assert (first.count, second.count) == (70, 40)
    for one, other in [(first, lb.Posterior(5)), (lb.Posterior(5), first)]:
        with pytest.raises(ValueError, match="auto must be the same"):
            one.merge(other)
    with pytest.raises(ValueError, match="forgetting"):
        first.merge(lb.Posterior(5, auto=True, forgetting=0.9))


def test_a_column_of_unix_times_is_learnt_from():
    rng = np.random.default_rng(0)
    seconds = rng.uniform(0, 60, 3000)
    post = lb.Posterior(1, auto=True)
    post.update_many(1.8e9 + seconds[:, None], 5e6 + 2 * seconds + rng.normal(0, 5, 3000))
    assert_allclose([post.mean[0], post.noise_sd], [2, 5], rtol=0.04)
    assert post.predict([1.8e9 + 30]) == pytest.approx(5e6 + 60, abs=0.3)


def test_until_two_rewards_differ_it_predicts_the_one_reward():
    post = lb.Posterior(2, auto=True)
    assert (post.predict([3, 4]), post.intercept, lb.Posterior(2).intercept) == (0, 0, 0)
    post.update_many(np.random.default_rng(0).normal(size=(500, 2)), np.full(500, 0.1))
    assert (post.predict([3, 4]), post.intercept, *post.mean) == (0.1, 0.1, 0, 0)


@pytest.mark.parametrize("forgetting", [1, 0.5, 0.95])
def test_the_largest_and_smallest_values_stay_finite(forgetting):
    rng = np.random.default_rng(0)
    for values in [0, 1e-300], [0, 1e-99, 1], [0, 1e-300, 1, -1e100, 1e100]:
        post = lb.Posterior(3, auto=True, forgetting=forgetting)
        for row in [*rng.choice(values, (200, 4)), *np.zeros((1200, 4)), np.full(4, 1e100)]:
            post.update(row[:3], row[3])
            assert np.isfinite([*post.mean, post.width([1, 1, 1]), post.noise_sd]).all()


def test_a_refused_batch_changes_nothing_even_past_a_refit():
    (X, y), post = raw_table(50, 4), lb.Posterior(4, auto=True)
    post.update_many(X[:5], y[:5])
    before, y[40] = pickle.dumps(post), 1e200
    with pytest.raises(ValueError, match="row 40: reward"):
        post.update_many(X, y)
    assert pickle.dumps(post) == before


@pytest.mark.parametrize(
    "setting", [{"noise_sd": 2}, {"prior_sd": 2}, {"prior_mean": [0, 0]}, {"theta_bound": 1}]
)
def test_a_scale_beside_auto_is_refused(setting):
    for kind, sizes in (
        (lb.LinUCB, [np.eye(2)]),
        (lb.ContextualLinUCB, [2]),
        (lb.DisjointLinUCB, [3, 2]),
    ):
        with pytest.raises(ValueError, match=f"{next(iter(setting))} cannot be given with auto"):
            kind(*sizes, auto=True, **setting)
    with pytest.raises(TypeError, match="auto"):
        lb.Posterior(2, auto="no")
