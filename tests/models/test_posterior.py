import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linbandit_fast as lb

X, Y = np.array([[1.0, 0], [0, 1], [1, 1]]), np.array([1.0, 2, 3])


def fitted(X, y, weights=None, *, batch=True, **model):
    post = lb.Posterior(np.shape(X)[1], auto=False, **model)
    if batch:
        post.update_many(X, y, weights)
    else:
        for row, (x, reward) in enumerate(zip(X, y, strict=True)):
            post.update(x, reward, 1.0 if weights is None else weights[row])
    return post


def assert_same(post, mean, covariance):
    assert_allclose(post.mean, mean, rtol=1e-9, atol=1e-11)
    assert_allclose(post.covariance, covariance, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("batch", [False, True])
def test_small_case_in_any_order_or_merged(batch):
    expected = [0.875, 1.375], np.array([[3, -1], [-1, 3]]) / 8
    for order in map(list, itertools.permutations(range(3))):
        assert_same(fitted(X[order], Y[order], batch=batch), *expected)
        half = fitted(X[order[:1]], Y[order[:1]], batch=batch)
        half.merge(fitted(X[order[1:]], Y[order[1:]], batch=batch))
        assert_same(half, *expected)
        assert half.count == 3


@pytest.mark.parametrize("forgetting", [1.0, 0.97, 0.3, 1e-300])
@pytest.mark.parametrize("dim", [*range(1, 19), 33, 70])
def test_equals_a_dense_solve(dim, forgetting):
    rng = np.random.default_rng(dim)
    X, y, weights = rng.normal(size=(90, dim)), rng.normal(size=90), rng.uniform(0, 3, 90)
    X[rng.random(X.shape) < 0.2] = 0
    prior = rng.normal(size=dim)
    model = {"noise_sd": 0.7, "prior_sd": 2.0, "prior_mean": prior, "forgetting": forgetting}
    post = fitted(X, y, weights, batch=dim % 2, **model)

    faded, ridge = weights * forgetting ** np.arange(90.0)[::-1], (0.7 / 2) ** 2
    precision = ridge * np.eye(dim) + (X.T * faded) @ X
    mean = np.linalg.solve(precision, ridge * prior + (X.T * faded) @ y)
    covariance = 0.7**2 * np.linalg.inv(precision)
    assert_same(post, mean, covariance)
    assert_allclose(post.predict(X), X @ mean, atol=1e-9)
    assert_allclose(post.width(X) ** 2, np.einsum("ij,jk,ik->i", X, covariance, X), rtol=1e-9)
    assert (post.dim, post.noise_sd, post.prior_sd, post.count) == (dim, 0.7, 2.0, 90)


def test_one_vector_gives_floats():
    post = lb.Posterior(1, prior_sd=0.5)
    assert (post.width([1]), post.predict([1])) == (0.5, 0.0)
    assert type(post.width([1])) is type(post.predict([1])) is float


def test_draws_after_99_ones():
    draws = fitted(np.ones((99, 1)), np.ones(99)).sample(100_000, seed=0)
    assert_allclose([draws.mean(), draws.std()], [0.99, 0.1], atol=1e-3)


def test_draws_have_the_posterior_covariance():
    rng = np.random.default_rng(0)
    post = fitted(rng.normal(size=(15, 11)) + 1, rng.normal(size=15), noise_sd=0.5)
    white = np.linalg.solve(
        np.linalg.cholesky(post.covariance), (post.sample(10**5, seed=1) - post.mean).T
    )
    assert_allclose(white @ white.T / 10**5, np.eye(11), atol=0.02)
    assert post.sample(seed=1).shape == (11,)
    assert post.sample(0).shape == (0, 11)


@pytest.mark.parametrize("how", ["singly", "batch", "merged"])
def test_large_features_do_not_swallow_the_ridge(how):
    n = 500 if how == "merged" else 1000
    post = fitted(np.full((n, 2), 1e8), np.zeros(n), batch=how != "singly")
    if how == "merged":
        post.merge(pickle.loads(pickle.dumps(post)))
    assert_allclose(post.width([[1e8, 1e8], [1, -1]]) ** 2, [0.001, 2], rtol=1e-9)


def test_a_flat_prior_and_one_repeated_arm():
    post = fitted(np.ones((1000, 2)), np.full(1000, 2), prior_sd=1e4, batch=False)
    assert_allclose(post.mean, [1, 1], atol=1e-7)


def test_forgetting_keeps_the_prior():
    post = fitted(np.tile([1, 0], (10_000, 1)), np.zeros(10_000), forgetting=0.9)
    assert_allclose(np.linalg.inv(post.covariance), np.diag([11, 1]), atol=1e-9)


def test_asking_does_not_change_a_forgetful_posterior():
    X = np.random.default_rng(0).normal(size=(400, 5))
    asked = lb.Posterior(5, forgetting=0.9, auto=False)
    for x in X:
        asked.update(x, x[0])
        asked.width(x)
    assert np.array_equal(asked.mean, fitted(X, X[:, 0], forgetting=0.9).mean)


def test_a_weight_of_three_is_three_updates():
    thrice = fitted([[1, 2]] * 3, [5] * 3)
    assert_same(fitted([[1, 2]], [5], [3]), thrice.mean, thrice.covariance)


def test_many_merges_count_the_prior_once():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 9)), rng.normal(size=600)
    model = {"noise_sd": 3.0, "prior_sd": 0.1, "prior_mean": rng.normal(size=9)}
    total, whole = lb.Posterior(9, auto=False, **model), fitted(X, y, **model)
    for part in np.array_split(np.arange(600), 700):
        total.merge(fitted(X[part], y[part], **model))
    assert_same(total, whole.mean, whole.covariance)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: p.update([1, np.nan], 1), "x must be finite"),
        (lambda p: p.update([1, np.inf], 1), "x must be finite"),
        (lambda p: p.update([1, 1e200], 1), "x must be finite and at most 1e100"),
        (lambda p: p.update([1, 1e90], 1, 1e90), "x must be finite and at most 1e55"),
        (lambda p: p.update([1, 1], np.nan), "reward"),
        (lambda p: p.update([1, 1], 1e300), "reward"),
        (lambda p: p.update([1, 1], 10**400), "reward"),
        (lambda p: p.update([1, 1], 1, -1), "weight"),
        (lambda p: p.update([1, 1, 1], 1), r"x must be .* \(2,\)"),
        (lambda p: p.update_many(X, [1, np.nan, 0]), "row 1"),
        (lambda p: p.update_many(X, Y, [1, 1, -1]), "row 2: weight"),
        (lambda p: p.update_many(X * [[1], [1e200], [1]], Y), "row 1: x"),
        (lambda p: p.update_many(X, [1, 2]), "rewards"),
        (lambda p: p.merge(p), "count twice"),
        (lambda p: p.merge(lb.Posterior(2, prior_sd=2)), "same"),
        (lambda p: p.merge(lb.Posterior(2, prior_mean=[0, 1])), "same"),
        (lambda p: p.merge(lb.Posterior(3, auto=False)), "other must have 2 features"),
    ],
)
def test_bad_input_changes_nothing(call, message):
    post = fitted(X, Y)
    before = pickle.dumps(post)
    with pytest.raises(ValueError, match=message):
        call(post)
    assert pickle.dumps(post) == before


def test_forgetful_posteriors_cannot_be_merged():
    with pytest.raises(ValueError, match="forgetting"):
        lb.Posterior(2, forgetting=0.9, auto=False).merge(
            lb.Posterior(2, forgetting=0.9, auto=False)
        )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("noise_sd", value) for value in (0, -1, np.nan, np.inf, 1e-200, 1e50)],
        *[("forgetting", value) for value in (0, 1.1, np.nan)],
        *[("dim", value) for value in (0, 4097, 10**12)],
        ("prior_sd", 0),
        ("prior_mean", [1]),
        ("prior_mean", [1, 1e200]),
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        lb.Posterior(**{"dim": 2, "auto": False, name: value})


@pytest.mark.filterwarnings("ignore::linbandit_fast.MisfitWarning")
def test_the_largest_accepted_values_stay_finite():
    rng = np.random.default_rng(0)
    for noise_sd, prior_sd in [(2e-30, 1), (1e100, 2e70), (1e-100, 1e-100)]:
        post = lb.Posterior(4, noise_sd=noise_sd, prior_sd=prior_sd)
        for _ in range(300):
            post.update(rng.choice([0, 1e-300, 1, -1e100, 1e100], 4), rng.choice([0, 1e100]))
            assert np.isfinite([post.mean, post.sample(seed=0), *post.covariance]).all()


def test_arrays_in_and_out_are_not_shared():
    prior = np.ones(2)
    post = lb.Posterior(2, prior_mean=prior)
    prior[:], post.mean[:], post.covariance[:] = 7, 8, 9
    assert_same(pickle.loads(pickle.dumps(post)), [1, 1], np.eye(2))
