"""Many arms with a θ each: choosing beside the product for their means, and saving beside NumPy."""

import functools
import itertools

import numpy as np
import pytest
from embeddings import table
from workloads import size

import linbandit_fast as lb

PULLS = 40


@functools.lru_cache(1)
def trained(kind, n_arms, dim, source, auto):
    """A policy after `PULLS` of each arm, and contexts that it has not seen."""
    rng, n = np.random.default_rng(0), PULLS * n_arms
    if source == "Gaussian":
        contexts = rng.standard_normal((n + 64, dim))
    else:
        contexts = rng.choice(table(source)[:, :dim], n + 64).astype(float)
    contexts /= np.sqrt(np.mean(contexts**2) * dim)
    arms, thetas = np.arange(n) % n_arms, rng.standard_normal((n_arms, dim))
    rewards = np.einsum("ij,ij->i", contexts[:n], thetas[arms]) + rng.standard_normal(n)
    policy = getattr(lb, kind)(n_arms, dim, auto=auto, seed=0)
    policy.update_many(arms, rewards, contexts[:n])
    return policy, contexts[n:]


@pytest.mark.parametrize(
    ("kind", "source", "auto"),
    [
        ("DisjointLinTS", "Gaussian", True),
        ("DisjointLinTS", "Gaussian", False),
        ("DisjointLinUCB", "Gaussian", True),
        ("DisjointLinTS", "MiniLM", True),
        ("DisjointLinUCB", "MiniLM", True),
    ],
)
@pytest.mark.parametrize(("n_arms", "dim"), [(100, 128), (1000, 32), (10_000, 16)])
def test_select(race, n_arms, dim, kind, source, auto):
    policy, contexts = trained(kind, n_arms, dim, source, auto)
    means = np.array([each.mean for each in policy.posteriors], np.float32)
    wide, narrow = itertools.cycle(contexts), itertools.cycle(contexts.astype(np.float32))
    # The bounds on the widths are tightened as they fail, once for each arm.
    for _ in range(640):
        policy.select(next(wide))
    work = f"{kind} `select`, {size(n_arms, dim)}, {source}{'' if auto else ', fixed scales'}"
    product = {"float32 product for the means": lambda: means @ next(narrow)}
    race(work, lambda: policy.select(next(wide)), product, target=0.17, rounds=5, calls=128)


@pytest.mark.parametrize("call", ["save", "load"])
@pytest.mark.parametrize("auto", [True, False])
def test_saving_and_loading(race, tmp_path, call, auto):
    policy, _ = trained("DisjointLinTS", 10_000, 16, "Gaussian", auto)
    policy.save(path := tmp_path / "policy.npz")
    np.save(plain := tmp_path / "array.npy", array := np.ones(path.stat().st_size // 8))
    ours, theirs = {
        "save": (lambda: policy.save(path), lambda: np.save(plain, array)),
        "load": (lambda: lb.load(path), lambda: np.load(plain)),
    }[call]
    work = f"`{call}`, 10,000 × 16 disjoint arms{'' if auto else ', fixed scales'}"
    race(work, ours, {f"`np.{call}` of as many bytes": theirs}, target=0.1, rounds=5, calls=1)


def test_merging_into_each_arm_takes_nearly_linear_time(race):
    other, rng = lb.Posterior(8), np.random.default_rng(0)
    other.update_many(rng.standard_normal((20, 8)), rng.standard_normal(20))

    def merge(n_arms):
        for posterior in lb.DisjointLinTS(n_arms, 8).posteriors:
            posterior.merge(other)

    tenths = {"200 arms, ten times": lambda: [merge(200) for _ in range(10)]}
    race("`merge` into 2,000 arms", lambda: merge(2000), tenths, target=0.4, rounds=3, calls=1)
