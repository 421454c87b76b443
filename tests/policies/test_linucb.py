import numpy as np
import pytest
from numpy.testing import assert_allclose

import linbandit_fast as lb

ARMS = np.array([[1.0, 0], [0, 1], [1, 1]])


def radius(precision, ridge, noise_sd, bound, delta):
    gain = np.linalg.slogdet(precision / ridge)[1]
    return np.sqrt(2 * np.log(1 / delta) + gain) + np.sqrt(ridge) * bound / noise_sd


def test_scores_after_one_reward():
    policy = lb.LinUCB(ARMS, exploration=1, auto=False)
    policy.update(0, 1)
    assert_allclose(policy.scores(), [1.2071, 1, 1.7247], atol=1e-4)
    assert policy.select() == 2
    policy.arms.retire([2])
    assert (policy.scores()[2], policy.select()) == (-np.inf, 0)


def test_scores_with_no_data():
    scores = lb.LinUCB(ARMS, prior_sd=0.5, exploration=3).scores()
    assert_allclose(scores, [1.5, 1.5, 2.1213], atol=1e-4)


@pytest.mark.parametrize(("theta_bound", "used"), [(4, 4), (None, 3 * np.sqrt(2))])
def test_the_default_is_the_proven_radius(theta_bound, used):
    policy = lb.LinUCB(ARMS, noise_sd=0.5, prior_sd=3, delta=0.1, theta_bound=theta_bound)
    policy.update_many([0, 2, 2], [1, 2, 3])
    ridge, post = (0.5 / 3) ** 2, policy.posterior
    alpha = radius(ridge * np.eye(2) + ARMS[[0, 2, 2]].T @ ARMS[[0, 2, 2]], ridge, 0.5, used, 0.1)
    assert_allclose(policy.scores(), post.predict(ARMS) + alpha * post.width(ARMS))


def test_the_ellipsoid_holds_theta_throughout_most_runs():
    rng, delta, runs, held = np.random.default_rng(0), 0.2, 100, 0
    arms = rng.normal(size=(12, 3))
    for run in range(runs):
        theta = rng.normal(size=3)
        policy = lb.LinUCB(arms, delta=delta, theta_bound=np.linalg.norm(theta), seed=run)
        post, worst = policy.posterior, 0
        for _ in range(80):
            arm = policy.select()
            policy.update(arm, arms[arm] @ theta + rng.normal())
            alpha = (policy.scores()[0] - post.predict(arms[0])) / post.width(arms[0])
            error = post.mean - theta
            worst = max(worst, np.sqrt(error @ np.linalg.solve(post.covariance, error)) / alpha)
        held += worst <= 1
    assert held >= (1 - delta) * runs


@pytest.mark.parametrize("margin", [-1e-6, 1e-6])
def test_each_disjoint_model_gets_its_share_of_delta(margin):
    """Arm 0's mean is set so that its bound is just above or below an untried arm's."""
    policy = lb.DisjointLinUCB(2, 1, theta_bound=1, delta=0.1)
    policy.add_arm()
    untried = radius(np.eye(1), 1, 1, 1, 0.1 / 3)
    bonus = radius(2 * np.eye(1), 1, 1, 1, 0.1 / 3) / np.sqrt(2)
    policy.update(0, 2 * (untried - bonus + margin), [1])
    assert (policy.select([1]) == 0) == (margin > 0)


@pytest.mark.parametrize("forgetting", [1, 0.95])
def test_fixed_and_contextual_forms_pull_the_largest_dense_bound(forgetting):
    rng = np.random.default_rng(0)
    arms, options = rng.normal(size=(700, 6)), {"exploration": 2, "forgetting": forgetting}
    fixed, contextual = (
        lb.LinUCB(arms, auto=False, **options),
        lb.ContextualLinUCB(6, auto=False, **options),
    )
    gram, moment = np.zeros((6, 6)), np.zeros(6)
    for _ in range(150):
        inverse = np.linalg.inv(np.eye(6) + gram)
        arm = np.argmax(
            arms @ inverse @ moment + 2 * np.sqrt(np.sum(arms @ inverse * arms, axis=1))
        )
        assert fixed.select() == contextual.select(arms) == arm
        reward = arms[arm, 0] + rng.normal()
        fixed.update(arm, reward)
        contextual.update(arm, reward, arms)
        gram = forgetting * gram + np.outer(arms[arm], arms[arm])
        moment = forgetting * moment + reward * arms[arm]


def test_nothing_goes_stale_when_arms_or_the_posterior_change():
    rng = np.random.default_rng(0)
    arms = rng.normal(size=(5000, 4))
    policy = lb.LinUCB(arms, noise_sd=0.1, exploration=2, auto=False, seed=0)
    changes = [
        lambda: policy.arms.retire([policy.select()]),
        lambda: setattr(policy, "posterior", lb.Posterior(4, prior_sd=50, prior_mean=[0, 1, 0, 0])),
        lambda: policy.arms.add(1000 * rng.normal(size=(3, 4))),
    ]
    for change in changes:
        for _ in range(300):
            arm = policy.select()
            policy.update(arm, policy.arms.features[arm, 0])
        change()
        assert policy.select() == policy.scores().argmax()


@pytest.mark.parametrize("seed", range(4))
def test_old_widths_are_not_trusted_where_rounding_swamps_them(seed):
    rng = np.random.default_rng(seed)
    arms = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 3)) * 1e7
    policy = lb.LinUCB(arms, prior_sd=1e6, noise_sd=0.1, exploration=2, seed=0)
    for _ in range(100):
        scores, arm = policy.scores(), policy.select()
        assert scores[arm] == scores.max()
        policy.update(arm, 0.1 * rng.normal())


CATALOGUES = {
    "normal": lambda rng, shape: rng.normal(size=shape).astype(np.float32),
    "raw units": lambda rng, shape: rng.normal(5, 1, shape) * 10.0 ** rng.integers(-4, 5, shape[1]),
    "heavy tails": lambda rng, shape: rng.standard_t(1.5, shape),
    "sparse": lambda rng, shape: (rng.random(shape) < 0.05) * rng.random(shape),
}


@pytest.mark.parametrize("settings", [{}, {"forgetting": 0.98}, {"prior_sd": 1, "exploration": 2}])
@pytest.mark.parametrize(("family", "dim"), [*((name, 13) for name in CATALOGUES), ("normal", 50)])
def test_no_kept_bound_hides_the_best_of_a_large_catalogue(family, dim, settings):
    rng = np.random.default_rng(0)
    X = CATALOGUES[family](rng, (4400, dim))
    means, policy = X / X.std(axis=0) @ rng.normal(size=dim), lb.LinUCB(X[:4200], **settings)
    policy.update_many([0, 1], means[:2])
    for round_ in range(160):
        scores, k = policy.scores(), 1 + 4 * (round_ % 7 == 0)
        among = rng.random(len(scores)) < [1, 1, 1, 0.5, 1, 1, 1, 0.01][round_ % 8]
        top = policy.top_k(k, among)
        np.testing.assert_allclose(scores[top], -np.sort(-scores[among])[:k], rtol=1e-9)
        policy.update(top[0], means[top[0]] + rng.normal())
        if round_ % 40 == 39:
            policy.arms.retire(top[:1])
            policy.arms.add(X[len(scores) :][:50])
