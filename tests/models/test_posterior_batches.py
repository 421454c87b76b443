"""Large batches and wide posteriors, which take other paths than a single update does."""

import contextlib
import copy
import time

import mpmath
import numpy as np
import pytest
from harness import meanwhile
from numpy.testing import assert_allclose

import linbandit_fast as lb

pytestmark = pytest.mark.filterwarnings("ignore::linbandit_fast.MisfitWarning")


def singly(X, y, weights, **settings):
    posterior = lb.Posterior(X.shape[1], auto=False, **settings)
    for row in zip(X, y, weights, strict=True):
        posterior.update(*row)
    return posterior


def together(X, y, weights, **settings):
    posterior = lb.Posterior(X.shape[1], auto=False, **settings)
    posterior.update_many(X, y, weights)
    return posterior


def assert_close(posterior, expected, X, share=1e-10):
    """Compares in the posterior's own units, so that no direction escapes by being narrow."""
    probes = np.vstack([X[::7], np.eye(X.shape[1])])
    widths = expected.width(probes)
    assert_allclose(posterior.width(probes), widths, rtol=share)
    assert np.all(abs(posterior.predict(probes) - expected.predict(probes)) <= 100 * share * widths)
    assert posterior.count == expected.count


def late_direction(X, rng):
    X[: len(X) // 2, 1:] = X[: len(X) // 2, :1]
    return X


SHAPES = {
    "plain": lambda X, rng: X,
    "float32": lambda X, rng: X.astype(np.float32),
    "far from the origin": lambda X, rng: X + 1e3,
    "extreme units": lambda X, rng: X * np.logspace(-40, 40, X.shape[1]),
    "outliers": lambda X, rng: X * np.where(rng.random((len(X), 1)) < 0.02, 1e3, 1),
    "growing": lambda X, rng: X * np.logspace(0, 6, len(X))[:, None],
    "a late direction": late_direction,
    "one-hot": lambda X, rng: np.eye(X.shape[1])[X.argmax(axis=1)],
    "sparse": lambda X, rng: X * (X > 2),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("dim", "forgetting"), [(11, 1), (29, 0.95), (41, 0.999), (101, 1)])
def test_a_large_batch_equals_single_updates(shape, dim, forgetting):
    rng = np.random.default_rng(dim)
    X = SHAPES[shape](rng.normal(size=(1500, dim)), rng)
    data = X, rng.normal(size=1500), rng.uniform(0, 3, 1500) * (rng.random(1500) < 0.9)
    settings = {"prior_sd": 3.0, "forgetting": forgetting}
    assert_close(together(*data, **settings), singly(*data, **settings), X)


@pytest.mark.parametrize("forgetting", [1, 0.99])
@pytest.mark.parametrize("n_arms", [5, 400, 20_000])
def test_repeated_arms_equal_single_updates(n_arms, forgetting):
    rng = np.random.default_rng(n_arms)
    arms, rewards = rng.normal(size=(n_arms, 11)), rng.normal(size=3000)
    pulls = rng.choice(rng.integers(n_arms, size=600), 3000)
    policy = lb.LinTS(arms, forgetting=forgetting, prior_mean=np.ones(11))
    policy.update_many(pulls, rewards)
    settings = {"forgetting": forgetting, "prior_mean": np.ones(11)}
    assert_close(policy.posterior, singly(arms[pulls], rewards, np.ones(3000), **settings), arms)


def test_a_large_batch_is_as_accurate_as_rotations_at_condition_ten_million():
    """Features are integers, so XᵀX and Xᵀy can be summed exactly. Summed in floats, they fail."""
    rng = np.random.default_rng(0)
    X = rng.integers(-(10**7), 10**7, (5000, 1)) + rng.integers(-2, 3, (5000, 6))
    y = X @ np.arange(6) + rng.integers(-2, 3, 5000)
    with mpmath.workdps(60):
        precision = mpmath.matrix((X.T @ X).tolist()) + mpmath.eye(6)
        exact = np.array(
            mpmath.lu_solve(precision, (y.astype(object) @ X).tolist()).tolist(), float
        )[:, 0]
    errors = [abs(fit(X, y, np.ones(5000)).mean - exact).max() for fit in (together, singly)]
    assert errors[0] < max(3 * errors[1], 1e-10) < 1e-7


@pytest.mark.parametrize("row", [3, 700, 1499])
@pytest.mark.parametrize(("column", "bad"), [("x", 1e200), ("reward", 1e200), ("weight", -1e-9)])
def test_a_fault_in_a_large_batch_is_placed_and_changes_nothing(row, column, bad):
    data = {"x": np.ones((1500, 15)), "reward": np.ones(1500), "weight": np.ones(1500)}
    data[column][row] = bad
    posterior = lb.Posterior(15, auto=False)
    with pytest.raises(ValueError, match=f"row {row}: {column}"):
        posterior.update_many(*data.values())
    assert posterior.count == 0
    assert np.array_equal(posterior.covariance, np.eye(15))


def test_the_largest_weights_go_into_a_large_batch():
    posterior = together(np.ones((5000, 2)), np.full(5000, 2), np.full(5000, 1e100))
    assert posterior.predict([1, 1]) == pytest.approx(2)


@pytest.mark.parametrize("settings", [{"noise_sd": 0.1}, {"prior_sd": 1e-3}])
def test_a_large_batch_shows_a_misfit(settings):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 40))
    with pytest.warns(lb.MisfitWarning):
        together(X, X @ np.ones(40) + rng.normal(size=5000), None, **settings)


def test_a_wide_forgetful_policy_chooses_alike_whatever_is_asked_or_restarted():
    rng = np.random.default_rng(0)
    arms = rng.normal(size=(200, 70))
    plain, disturbed = (lb.LinTS(arms, forgetting=0.999, auto=False, seed=0) for _ in range(2))
    for round_ in range(100):
        if round_ % 3 == 0:
            disturbed.posterior.width(arms[0])
        chosen = [plain.select() for _ in range(5)]
        first = disturbed.select()
        disturbed = copy.deepcopy(disturbed)
        assert [first, *disturbed.select_many(4)] == chosen
        for policy in plain, disturbed:
            policy.update(first, arms[first, 0])
    assert np.array_equal(plain.posterior.mean, disturbed.posterior.mean)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_predictions_refuse_what_is_not_finite_even_where_the_mean_is_zero(dtype):
    X = np.ones((1000, 3), dtype)
    X[700, 1] = np.inf
    with pytest.raises(ValueError, match="X must be finite, but row 700"):
        lb.Posterior(3, auto=False).predict(X)


def test_rows_that_another_thread_rewrites_give_a_sound_answer_or_an_error():
    X = np.random.default_rng(0).normal(size=(3000, 40))
    clean, posterior = X[1500].copy(), lb.Posterior(40, auto=False)

    def rewrite():
        time.sleep(1e-4)
        X[1500] = clean if np.isnan(X[1500, 0]) else np.nan

    with meanwhile(rewrite):
        for _ in range(10):
            for call in (
                lambda: posterior.update_many(X, np.zeros(3000)),
                lambda: lb.design_value(X, np.ones(3000)),
                lambda: lb.PhasedElimination(X[1400:1600]),
            ):
                with contextlib.suppress(ValueError):
                    call()
    assert np.isfinite(posterior.covariance).all()
