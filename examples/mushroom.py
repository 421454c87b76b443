"""Plays the Mushroom bandit: python examples/mushroom.py mushroom.data

Each round shows a mushroom. Eating it pays 5 if it is edible, and 5 or −35 with equal chance if it
is poisonous; passing pays 0 (Riquelme, Tucker and Snoek 2018). The data are J. Schlimmer's, from
the UCI Machine Learning Repository (doi:10.24432/C5959T).
"""

import argparse
from functools import partial

import numpy as np

import linbandit_fast as lb

EAT = 1
# The settings were chosen on seeds from 1,000 up, and not on the 20 that are reported.
POLICIES = {
    "DisjointLinUCB": partial(lb.DisjointLinUCB, noise_sd=10, prior_sd=5, exploration=1.5),
    "DisjointLinTS": partial(lb.DisjointLinTS, noise_sd=3, prior_sd=2),
}


def read_mushrooms(path):
    """One indicator for each level of each attribute, and whether the mushroom is edible."""
    table = np.loadtxt(path, dtype=str, delimiter=",")
    indicators = [column[:, np.newaxis] == np.unique(column) for column in table.T[1:]]
    return np.hstack(indicators).astype(float), table[:, 0] == "e"


def share_of_uniform_regret(make_policy, contexts, edible, seed, rounds=2000):
    rng = np.random.default_rng(seed)
    policy = make_policy(2, contexts.shape[1], seed=rng)
    regret = uniform_regret = 0.0
    for row in rng.integers(len(edible), size=rounds):
        action = policy.select(contexts[row])
        meal = 5 if edible[row] or rng.random() < 0.5 else -35
        policy.update(action, meal if action == EAT else 0, contexts[row])
        means = np.array([0, 5 if edible[row] else -15])
        regret += means.max() - means[action]
        uniform_regret += means.max() - means.mean()
    return regret / uniform_regret


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    mushrooms = read_mushrooms(parser.parse_args().path)
    for name, make_policy in POLICIES.items():
        shares = [share_of_uniform_regret(make_policy, *mushrooms, seed) for seed in range(20)]
        error = np.std(shares, ddof=1) / np.sqrt(len(shares))
        print(f"{name}: {np.mean(shares):.1%} ± {error:.1%} of uniform play's regret")
