"""What `simulate` adds to a round, and what each of its loops costs."""

import numpy as np

import linbandit_fast as lb

ROUNDS = 200_000
PROBLEM = lb.problems.sphere(100, 8)


def simulating(policy):
    return lambda: lb.simulate(PROBLEM, policy, horizon=ROUNDS, progress=False)


class InPython(lb.LinTS):
    pass


def test_a_simulated_round_against_a_bare_one(race):
    variates = np.random.default_rng(0).standard_normal(ROUNDS)

    def bare():
        lb.LinTS(PROBLEM.arms, seed=0)._play(PROBLEM.means, variates, False)

    baselines = {"the Rust loop alone, noise given": bare, "the Python loop": simulating(InPython)}
    race(f"simulate, LinTS 100 × 8, {ROUNDS:,} rounds", simulating("lints"), baselines)
