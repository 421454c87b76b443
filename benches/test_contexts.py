"""The policies that take a context, on real embeddings, beside BLAS."""

import functools
import itertools

import numpy as np
import pytest
from embeddings import SquareRootLinTS, table
from scipy.linalg import blas, lapack

import linbandit_fast as lb


def embedded(n, dim):
    """Past 768 features, two tokens side by side."""
    tokens = table("GPT-2")
    return np.hstack([tokens[1000 : 1000 + n], tokens[9000 : 9000 + n]])[:, :dim].astype(float)


class CandidatesLinTS(SquareRootLinTS):
    def select(self, context):
        noise = self.rng.standard_normal(len(self.mean))
        return (context @ blas.dgemv(1.0, self.root, noise, 1.0, self.mean)).argmax()

    def update(self, arm, reward, context):
        self.features = context
        super().update(arm, reward)


class CandidatesLinUCB:
    """Keeps the covariance's upper triangle, by Sherman and Morrison."""

    def __init__(self, dim):
        self.upper, self.mean = np.eye(dim, order="F"), np.zeros(dim)

    def select(self, context):
        half = np.einsum("ij,ji->i", context, blas.dtrmm(1.0, self.upper, context.T))
        variances = 2 * half - (context * context) @ self.upper.diagonal()
        return (context @ self.mean + np.sqrt(variances)).argmax()

    def update(self, arm, reward, context):
        gain = blas.dsymv(1.0, self.upper, x := context[arm])
        share = 1 / (1 + x @ gain)
        self.mean += share * (reward - x @ self.mean) * gain
        blas.dsyr(-share, gain, a=self.upper, overwrite_a=1)


@pytest.mark.parametrize("rule", ["LinTS", "LinUCB"])
@pytest.mark.parametrize("dim", [128, 384, 1024])
def test_a_round_on_100_candidates(race, rule, dim):
    offers = embedded(2000, dim).reshape(20, 100, dim)

    def playing(policy):
        contexts = itertools.cycle(offers)

        def play():
            arm = policy.select(context := next(contexts))
            policy.update(arm, context[arm, 0], context)

        return play

    ours = getattr(lb, f"Contextual{rule}")(dim, exploration=1, auto=False, seed=0)
    theirs = CandidatesLinTS(offers[0]) if rule == "LinTS" else CandidatesLinUCB(dim)
    race(f"Contextual{rule}, 100 × {dim}", playing(ours), {"BLAS": playing(theirs)}, target=1)


@pytest.mark.parametrize("auto", [False, True])
def test_a_lottery_among_100_candidates(race, auto):
    rng, (seen, context) = np.random.default_rng(0), np.split(embedded(1100, 330), [1000])
    policy = lb.ContextualLinTS(330, auto=auto, seed=0)
    policy.posterior.update_many(seen, 10 * seen[:, 0] + rng.standard_normal(1000))
    mean, root = policy.posterior.mean, lapack.dpotrf(policy.posterior.covariance)[0]

    def winners(draws=256):
        loadings = blas.dtrmm(1.0, root, context.T)
        return (rng.standard_normal((draws, 330)) @ loadings + context @ mean).argmax(axis=1)

    shares = np.bincount(winners(20_000), minlength=100) / 20_000
    np.testing.assert_allclose(policy.probabilities(context, draws=20_000), shares, atol=0.02)
    work = f"{'self-scaling ' * auto}ContextualLinTS `decide`, 100 × 330"
    race(work, lambda: policy.decide(context, 0.05), {"two BLAS products": winners}, target=1)


def trained(dim, n_arms=20):
    policy, contexts = lb.DisjointLinTS(n_arms, dim, auto=False, seed=0), embedded(256, dim)
    policy.update_many(np.arange(256) % n_arms, contexts[:, 0], contexts)
    return policy, contexts


@pytest.mark.parametrize(("name", "more"), [("decide", [0.01]), ("probabilities", [])])
@pytest.mark.parametrize("dim", [8, 32, 384])
def test_a_disjoint_lottery(race, dim, name, more):
    policy, (x, *_) = trained(dim)
    call = functools.partial(getattr(policy, name), x, *more)
    thrice = {"3 rankings of every arm": lambda: [policy.top_k(x, 20) for _ in range(3)]}
    race(f"DisjointLinTS `{name}`, 20 × {dim}", call, thrice, target=1)


@pytest.mark.parametrize("dim", [32, 128, 384])
def test_disjoint_select_many(race, dim):
    (policy, contexts), rng = trained(dim), np.random.default_rng(0)
    means = np.array([each.mean for each in policy.posteriors])
    roots = [lapack.dpotrf(each.covariance)[0] for each in policy.posteriors]

    def products():
        whitened = (blas.dtrmm(1.0, root, contexts.T) for root in roots)
        widths = np.sqrt([np.einsum("ij,ij->j", each, each) for each in whitened])
        return (means @ contexts.T + widths * rng.standard_normal(widths.shape)).argmax(axis=0)

    work = f"DisjointLinTS `select_many`, 256 of 20 × {dim}"
    race(work, lambda: policy.select_many(contexts), {"BLAS": products}, target=1)
