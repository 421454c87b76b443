import numpy as np
import pytest
from scipy import stats

import linbandit_fast as lb


@pytest.mark.parametrize(
    ("name", "law"),
    [("gaussian", stats.norm(3, 2)), ("uniform", stats.uniform(3 - 12**0.5, 2 * 12**0.5))],
)
def test_additive_noise_follows_its_law(name, law):
    noise = lb.plugins.noises()[name](sd=2)
    rewards = noise.sample(np.full(20_000, 3.0), np.random.default_rng(0))
    assert law.std() == pytest.approx(noise.sd)
    assert stats.kstest(rewards, law.cdf).pvalue > 0.01


def test_bernoulli_rewards_are_coin_flips():
    noise = lb.plugins.noises()["bernoulli"]()
    rewards = noise.sample(np.tile([0, 0.3, 1], (20_000, 1)), np.random.default_rng(0))
    assert set(rewards.flat) == {0, 1}
    assert rewards.mean(axis=0).tolist() == [0, pytest.approx(0.3, abs=0.01), 1]
    assert noise.sd == 0.5


def test_adversarial_lowers_the_best_active_arm_with_its_copies():
    arms = lb.ArmSet([[3, 0], [2, 0], [1, 0], [2, 0]])
    arms.retire([0])
    problem = lb.Problem.linear(arms, [1, 0]).misspecified("adversarial", 0.75)
    assert problem.means[1:].tolist() == [1.25, 1.75, 1.25]


@pytest.mark.parametrize("name", ["uniform", "sine"])
def test_a_misspecification_uses_its_whole_allowance_and_its_seed(name):
    linear = lb.problems.sphere(2000, 4, noise="uniform:sd=0.3")
    before = linear.means.copy()
    bent = linear.misspecified(name, 0.2)
    shifts = bent.means - before
    assert [shifts.min(), shifts.max()] == pytest.approx([-0.2, 0.2], abs=0.002)
    assert (bent.theta, bent.noise) == (None, linear.noise)
    assert np.array_equal(linear.means, before)
    assert np.array_equal(bent.means, linear.misspecified(name, 0.2).means)
    assert not np.array_equal(bent.means, linear.misspecified(name, 0.2, seed=1).means)


def test_sine_is_a_wave_of_the_given_frequency():
    line = np.linspace(-1, 1, 2001)[:, None]
    wave = lb.Problem.linear(line, [0]).misspecified("sine:frequency=20", 1).means
    half_periods = 20 * (2 / line.std()) / np.pi
    assert abs(np.count_nonzero(np.diff(np.sign(wave))) - half_periods) <= 1


def test_the_bound_allows_for_rounding_of_large_means():
    problem = lb.Problem(np.eye(2), [1e9 + 0.3, 0.7]).misspecified("adversarial", 0.1)
    assert problem.means.tolist() == [1e9 + 0.3 - 0.1, 0.7 + 0.1]


def in_place(features, means, epsilon, rng):
    means += 2 * epsilon
    return means


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (in_place, "'in_place' moved a mean by 0.2, more than epsilon = 0.1"),
        (lambda features, means, epsilon, rng: means + epsilon * 1.000001, "more than epsilon"),
        (lambda features, means, epsilon, rng: means * np.nan, "misspecification"),
        (lambda features, means, epsilon, rng: means[1:], "misspecification"),
        ("sine:frequncy=2", "Did you mean 'frequency'"),
    ],
)
def test_a_misspecification_that_breaks_the_rules_is_refused(f, message):
    with pytest.raises(ValueError, match=message):
        lb.problems.sphere(5, 2).misspecified(f, 0.1)


def test_a_shift_rounded_to_float32_is_held_to_its_bound_and_not_refused():
    problem = lb.Problem(np.eye(2, dtype=np.float32), [0.0, 0.0])
    moved = problem.misspecified(lambda x, means, epsilon, rng: means + epsilon * x[:, 0], 0.1)
    assert list(moved.means) == [0.1, 0.0]
