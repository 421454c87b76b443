import math

import numpy as np
import pytest

import linbandit_fast as lb


def phase(policy, means, sd=0.0, rng=None):
    rows = policy.select_many(10**7)
    noise = rng.normal(0, sd, len(rows)) if sd else 0.0
    policy.update_many(rows, np.asarray(means)[rows] + noise)
    return np.bincount(rows, minlength=len(means))


def test_phases_have_the_papers_sizes_in_any_units():
    policy = lb.PhasedElimination(np.eye(3), noise_sd=7.0, delta=0.1)
    for number in range(3):
        each = 2 * math.log(2 * 3 * (number + 1) * (number + 2) / 0.1) * 4**number
        assert phase(policy, np.zeros(3)).tolist() == [math.ceil(each)] * 3


@pytest.mark.parametrize("epsilon", [0.0, 0.25])
def test_arms_are_dropped_just_past_the_threshold(epsilon):
    threshold = 2 * 0.5 + 2 * epsilon * (1 + math.sqrt(3))
    policy = lb.PhasedElimination(np.eye(3), noise_sd=0.5, misspecification=epsilon)
    phase(policy, [0.0, -0.999 * threshold, -1.001 * threshold])
    assert policy.survivors.tolist() == [0, 1]


def test_under_adversarial_misspecification_the_survivors_meet_the_bound():
    epsilon, sd, delta, runs, failures, dropped = 0.02, 0.5, 0.1, 40, 0, 0
    for seed in range(runs):
        problem = lb.problems.sphere(40, 4, seed=seed).misspecified("adversarial", epsilon)
        arms, gaps = problem.arms.features, problem.means.max() - problem.means
        policy = lb.PhasedElimination(
            arms, noise_sd=sd, delta=delta, misspecification=epsilon, seed=seed
        )
        rng, held = np.random.default_rng(seed), True
        for number in range(5):
            entered = policy.survivors
            counts = phase(policy, problem.means, sd, rng)
            value = lb.design_value(arms[entered], counts[entered])
            bound = 4 * sd * 2.0**-number + 4 * epsilon * (1 + math.sqrt(value))
            held &= gaps[policy.survivors].min() == 0 and gaps[policy.survivors].max() <= bound
        failures += not held
        dropped += 40 - len(policy.survivors)
    assert failures <= delta * runs
    assert dropped > 30 * runs


def test_the_allowance_is_what_keeps_an_unpulled_best_arm():
    # The last arm is best, but it is never pulled and its neighbours put it 0.1 behind.
    arms, means = [[1, 0], [0, 1], [0.45, 0.45]], [1.0, 1.0, 1.05]
    trusting = lb.PhasedElimination(arms, noise_sd=0.01)
    wary = lb.PhasedElimination(arms, noise_sd=0.01, misspecification=0.15)
    for _ in range(4):
        phase(trusting, means)
        phase(wary, means)
    assert trusting.survivors.tolist() == [0, 1]
    assert 2 in wary.survivors


@pytest.mark.parametrize(
    ("arms", "means", "survivors"),
    [
        ([[1, 2]], [0], [0]),
        ([[0, 0], [0, 0]], [0, 0], [0, 1]),
        ([[1], [0]], [-9, 0], [1]),
        ([[1, 1, 0], [1, 0, 1], [1, 0, 1]], [0, 9, 9], [1, 2]),
    ],
)
def test_it_keeps_playing_on_degenerate_arms(arms, means, survivors):
    policy = lb.PhasedElimination(arms, noise_sd=1)
    for _ in range(3):
        counts = phase(policy, means)
    assert policy.survivors.tolist() == survivors
    assert counts[survivors].sum() == counts.sum() > 0


def test_retired_rows_are_left_out():
    arms = lb.ArmSet(np.eye(3))
    arms.retire([1])
    policy = lb.PhasedElimination(arms)
    assert policy.survivors.tolist() == [0, 2]
    assert phase(policy, [0, 9, 0])[1] == 0


def test_a_negative_allowance_is_refused():
    with pytest.raises(ValueError, match="misspecification"):
        lb.PhasedElimination(np.eye(2), misspecification=-0.1)
