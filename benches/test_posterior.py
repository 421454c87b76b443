"""Learning and questioning a posterior, beside BLAS and LAPACK."""

import numpy as np
import pytest
from embeddings import table, unit
from regressions import Factored, RefactoringLinTS, whitened_ridge

import linbandit_fast as lb


@pytest.mark.parametrize(("dim", "target"), [(128, 1), (384, 2), (768, 3)])
def test_rounds_with_forgetting(race, dim, target):
    arms = unit(table("GPT-2")[:100, :dim]).astype(float)

    def rounds_of(policy):
        for arm in range(len(arms)):
            policy.update(arm, 1.0)
        # The prior is restored once in every 31 rounds.
        return lambda: [policy.update(policy.select(), 1.0) for _ in range(31)]

    ours, theirs = (
        lb.LinTS(arms, forgetting=0.999, auto=False, seed=0),
        RefactoringLinTS(arms, 0.999),
    )
    work = f"31 LinTS rounds, forgetting 0.999, 100 × {dim}"
    race(work, rounds_of(ours), {"dpotrf each round": rounds_of(theirs)}, target=target, rounds=5)


@pytest.mark.parametrize(("auto", "target"), [(False, 1), (True, None)])
def test_many_pulls_of_few_arms(race, auto, target):
    rng = np.random.default_rng(0)
    arms, pulls = rng.standard_normal((1000, 64)), rng.integers(1000, size=10**6)
    rewards = arms[pulls, 0] + rng.standard_normal(10**6)

    def ours():
        policy = lb.LinTS(arms, auto=auto)
        policy.update_many(pulls, rewards)
        return policy.posterior.mean

    def by_arm():
        counts, posterior = np.bincount(pulls), lb.Posterior(64, auto=False)
        posterior.update_many(arms, np.bincount(pulls, rewards) / counts, counts)
        return posterior.mean

    np.testing.assert_allclose(ours(), by_arm(), atol=1e-2 if auto else 1e-12)
    work = f"{'self-scaling ' * auto}update_many, 10⁶ pulls of 1,000 × 64"
    race(work, ours, {"pooled by arm": by_arm}, target=target)


@pytest.mark.parametrize("dim", [128, 384])
def test_many_rows(race, dim):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((10**5, dim)), rng.standard_normal(10**5)

    def ours():
        posterior = lb.Posterior(dim, auto=False)
        posterior.update_many(X, y)
        return posterior.mean

    np.testing.assert_allclose(ours(), whitened_ridge(X, y), atol=1e-12)
    baseline = {"whitened blocks": lambda: whitened_ridge(X, y)}
    race(f"update_many, 10⁵ × {dim}", ours, baseline, target=1, rounds=3)


@pytest.mark.parametrize("dim", [16, 64, 256, 1024])
@pytest.mark.parametrize(
    ("work", "baseline", "ask"),
    [
        ("predict, 2,000 rows", "dgemv", lambda posterior, X: posterior.predict(X)),
        ("width, 2,000 rows", "dtrmm", lambda posterior, X: posterior.width(X)),
        ("sample(1000)", "dtrmm", lambda posterior, X: posterior.sample(1000)),
        ("covariance", "dpotri", lambda posterior, X: posterior.covariance),
    ],
    ids=["predict", "width", "sample", "covariance"],
)
def test_questions(race, dim, work, baseline, ask):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((2000, dim)), rng.standard_normal(2000)
    ours, theirs = lb.Posterior(dim, auto=False), Factored(X, y)
    ours.update_many(X, y)
    if "sample" not in work:
        np.testing.assert_allclose(ask(ours, X), ask(theirs, X), atol=1e-10)
    baselines = {baseline: lambda: ask(theirs, X)}
    target = 1 if "predict" in work and dim == 16 else 0.8
    race(f"{work}, {dim} features", lambda: ask(ours, X), baselines, target=target, rounds=5)
