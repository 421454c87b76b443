"""One `select` and `update` from Python, beside other libraries."""

import itertools

import numpy as np
import peers
import pytest
from workloads import NOISY, rounds, size, unit_arms

import linbandit_fast as lb


@pytest.mark.parametrize(
    ("n_arms", "dim", "target"), [(100, 8, 100), (1000, 32, 80), (10**5, 64, 25)]
)
def test_lints(race, n_arms, dim, target):
    arms = unit_arms(n_arms, dim)
    # Ours gets its slowest case, in which the shortlist cannot help.
    ours = rounds(lb.LinTS(arms, noise_sd=NOISY, auto=False, seed=0), arms, NOISY)
    theirs = {
        "bayesianbandits": rounds(peers.BayesianBandits(arms), arms, 1.0),
        "vowpalwabbit (another algorithm)": rounds(peers.VowpalWabbit(arms), arms, 1.0),
        "gittins (another algorithm)": rounds(peers.Gittins(arms), arms, 1.0),
    }
    race(f"LinTS, {size(n_arms, dim)}", ours, theirs, target=target, rounds=5)


def test_disjoint_lints(race):
    def with_contexts(policy):
        contexts = itertools.cycle(np.random.default_rng(0).normal(size=(1009, 64)))

        def play():
            context = next(contexts)
            arm = policy.select(context)
            policy.update(arm, float(context[arm]), context)

        return play

    theirs = {
        "bayesianbandits": with_contexts(peers.DisjointBayesianBandits(10, 64)),
        "mabwiser": with_contexts(peers.DisjointMabwiser(10, 64)),
    }
    race(
        "DisjointLinTS, 10 × 64",
        with_contexts(lb.DisjointLinTS(10, 64, auto=False, seed=0)),
        theirs,
        target=20,
    )
