"""The self-scaling `Posterior`."""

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


@pytest.mark.parametrize(("forgetting", "noise_sd"), [(1, None), (0.96, None), (1, 1.5)])
@pytest.mark.parametrize(("n", "dim"), [(2, 1), (60, 3), (150, 7), (90, 8), (12, 40), (130, 21)])
def test_every_answer_is_that_of_the_recipe_in_the_users_units(n, dim, forgetting, noise_sd):
    (X, y), weights = raw_table(n, dim), np.resize([1, 2.5, 0.5, 0], n)
    post = lb.Posterior(dim, forgetting=forgetting, noise_sd=noise_sd)
    plain = PlainModel(1, dim, forgetting, noise_sd)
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

    batched = lb.Posterior(dim, forgetting=forgetting, noise_sd=noise_sd)
    for part in np.array_split(np.arange(n), 3):
        batched.update_many(X[part], y[part], weights[part])
    assert pickle.dumps(batched) == pickle.dumps(post)


@pytest.mark.parametrize("forgetting", [1, 0.9995])
@pytest.mark.parametrize("shape", ["rows", "weighted rows", "pulls", "disjoint"])
def test_a_large_batch_is_its_single_updates_but_for_rounding(shape, forgetting):
    rng, (arms, means) = np.random.default_rng(0), raw_table(60, 19)
    rows, weights = rng.integers(60, size=12_000), rng.choice([0, 0.5, 1, 7], 12_000)
    arms[:, 4] += 1.8e9
    arms[59, 5], rows[rows == 59], rows[[3, 9000]] = 1e30, 0, 59
    X, y = arms[rows], means[rows] + rng.normal(size=12_000) * np.linspace(1, 9, 12_000)
    y[[500, 11_000]] = 1e9
    kind, sizes, batch = {
        "rows": (lb.Posterior, [19], (X, y)),
        "weighted rows": (lb.Posterior, [19], (X, y, weights)),
        "pulls": (lb.LinTS, [arms], (rows, y)),
        "disjoint": (lb.DisjointLinTS, [2, 19], (rows % 2, y, X)),
    }[shape]
    single, batched = (kind(*sizes, forgetting=forgetting) for _ in range(2))
    for pull in zip(*batch, strict=True):
        single.update(*pull)
    batched.update_many(*batch)

    def answers(thing):
        post = thing.posteriors[1] if shape == "disjoint" else getattr(thing, "posterior", thing)
        return [*post.predict(arms[:59]), *post.width(arms[:59]), post.noise_sd, post.count]

    assert_allclose(answers(batched), answers(single), rtol=1e-5)


def test_merging_into_each_of_many_arms_is_like_updating_them():
    rng, (X, y) = np.random.default_rng(0), raw_table(4000, 3)
    arms, merged, updated = rng.integers(40, size=4000), *(lb.DisjointLinTS(40, 3) for _ in "ab")
    updated.update_many(arms, y, X)
    for arm, post in enumerate(merged.posteriors):
        (own := lb.Posterior(3)).update_many(X[arms == arm], y[arms == arm])
        post.merge(own)
    for found, expected in zip(merged.posteriors, updated.posteriors, strict=True):
        assert_allclose(found.predict(X[:9]), expected.predict(X[:9]), atol=0.05)
        assert_allclose(found.width(X[:9]), expected.width(X[:9]), rtol=0.05)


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
    textbook = lb.Posterior(5, auto=False)
    for one, other in [(first, textbook), (textbook, first)]:
        with pytest.raises(ValueError, match=r"auto must be the same.*auto=False"):
            one.merge(other)
    with pytest.raises(ValueError, match=r"same noise_sd: None, not 2\.0"):
        first.merge(lb.Posterior(5, noise_sd=2))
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
    assert (post.predict([3, 4]), post.intercept, lb.Posterior(2, auto=False).intercept) == (
        0,
        0,
        0,
    )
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


@pytest.mark.parametrize("setting", [{"prior_sd": 2}, {"prior_mean": [0, 0]}, {"theta_bound": 1}])
def test_a_prior_beside_auto_is_refused(setting):
    for kind, sizes in (
        (lb.LinUCB, [np.eye(2)]),
        (lb.ContextualLinUCB, [2]),
        (lb.DisjointLinUCB, [3, 2]),
    ):
        with pytest.raises(ValueError, match=f"{next(iter(setting))} cannot be given with auto"):
            kind(*sizes, auto=True, **setting)
    with pytest.raises(TypeError, match="auto"):
        lb.Posterior(2, auto="no")
