"""What a study adds to a round, and what its loops, a checkpoint and a misspecification cost."""

import itertools

import numpy as np
import pytest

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
        lb.LinTS(PROBLEM.arms, auto=False, seed=0)._play(PROBLEM.means, variates, False)

    baselines = {"the Rust loop alone, noise given": bare, "the Python loop": simulating(InPython)}
    race(f"simulate, LinTS 100 × 8, {ROUNDS:,} rounds", simulating("lints"), baselines)


def test_an_empty_subclass_of_rage(race):
    problem, subclass = lb.problems.soare(5, angle=0.1), type("Subclass", (lb.RAGE,), {})

    def searching(policy):
        return lambda: lb.identify(problem, {"it": policy}, runs=5, progress=False).samples["it"]

    assert np.array_equal(searching(subclass)(), searching(lb.RAGE)())
    baselines = {"RAGE itself": searching(lb.RAGE)}
    race("identify, an empty subclass of RAGE", searching(subclass), baselines, target=0.5)


def test_what_a_checkpoint_adds(race, tmp_path):
    folders = (tmp_path / str(number) for number in itertools.count())

    def study(**settings):
        return lb.simulate(PROBLEM, "lints", horizon=10_000, runs=20, progress=False, **settings)

    baselines = {"with none": study}
    race("20 runs with a checkpoint", lambda: study(checkpoint=next(folders)), baselines, rounds=3)


def phased_elimination(epsilon, told, seed):
    """One run's regret, how many arms it ends with, and whether it has lost the best."""
    problem = lb.problems.sphere(200, 8, noise="gaussian:sd=0.3", seed=seed)
    problem = problem.misspecified("uniform", epsilon, seed=seed)
    made = []

    def policy(arms, noise_sd, seed):
        made.append(lb.PhasedElimination(arms, noise_sd=noise_sd, misspecification=told, seed=seed))
        return made[0]

    result = lb.simulate(problem, policy, horizon=ROUNDS, seed=seed, progress=False)
    survivors = made[0].survivors
    return result.regret["policy"][0, -1], len(survivors), problem.means.argmax() not in survivors


@pytest.mark.parametrize("epsilon", [0.01, 0.03, 0.1, 0.3])
def test_the_allowance_for_misspecification(epsilon, note):
    for told in (0, epsilon):
        runs = [phased_elimination(epsilon, told, seed) for seed in range(10)]
        regret, left, lost = np.mean(runs, axis=0)
        note(
            f"phased elimination, ε = {epsilon}, told {told}: regret {regret:,.0f}, "
            f"{left:.1f} arms left, lost the best arm in {lost:.0%} of runs"
        )
    # Told ε, a run loses it with a chance of at most 5%, and three in ten have a chance of 1%.
    assert lost <= 0.2
