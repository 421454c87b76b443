"""One `select` and `update` from Python, beside tuned NumPy."""

import pytest
from baselines import NumPyLinTS, NumPyLinUCB
from workloads import NOISY, rounds, size, unit_arms

import linbandit_fast as lb


def both(arms, noise_sd, warm_up=0):
    ours = rounds(lb.LinTS(arms, noise_sd=noise_sd, auto=False, seed=0), arms, noise_sd, warm_up)
    return ours, {"NumPy": rounds(NumPyLinTS(arms, noise_sd), arms, noise_sd, warm_up)}


@pytest.mark.parametrize(
    ("n_arms", "dim", "target"), [(100, 8, 10), (1000, 32, 5), (10**5, 64, 6), (10**6, 64, 6)]
)
def test_lints_with_draws_far_apart(race, n_arms, dim, target):
    race(f"LinTS, {size(n_arms, dim)}", *both(unit_arms(n_arms, dim), NOISY), target=target)


def test_lints_once_settled(race):
    # Few laps, so that the posterior stays close to its state after 3,000 rounds.
    ours, theirs = both(unit_arms(10**5, 16), 0.1, warm_up=3000)
    race("LinTS, 10⁵ × 16, σ = 0.1, after 3,000 rounds", ours, theirs, target=30, calls=300)


def test_linucb_once_settled(race):
    arms = unit_arms(10**5, 16)
    ours = rounds(lb.LinUCB(arms, noise_sd=0.1, exploration=2, auto=False, seed=0), arms, 0.1, 3000)
    theirs = {"NumPy": rounds(NumPyLinUCB(arms, 0.1, exploration=2), arms, 0.1, 3000)}
    race("LinUCB, 10⁵ × 16, σ = 0.1, after 3,000 rounds", ours, theirs, target=10, calls=300)


@pytest.mark.parametrize(("n_arms", "dim"), [(100, 8), (1000, 32), (10**5, 64), (10**6, 64)])
def test_select_many(race, n_arms, dim):
    arms = unit_arms(n_arms, dim)
    ours, theirs = lb.LinTS(arms, auto=False, seed=0), NumPyLinTS(arms, 1.0)
    baseline = {"NumPy matrix product": lambda: theirs.select_many(256)}
    work = f"`select_many(256)`, {size(n_arms, dim)}"
    race(work, lambda: ours.select_many(256), baseline, target=1, rounds=5)


def test_adding_arms_to_a_disjoint_policy_takes_linear_time(race):
    def add(n):
        policy = lb.DisjointLinTS(1, 8, auto=False)
        for _ in range(n):
            policy.add_arm()

    tenths = {"400 calls, ten times": lambda: [add(400) for _ in range(10)]}
    race("`add_arm`, 4,000 calls", lambda: add(4000), tenths, target=0.7, rounds=5)
