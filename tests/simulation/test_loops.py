"""The loop in Rust, the loop by batches and the plain Python loop play the same run."""

import numpy as np
import pytest
from harness import traced

import linbandit_fast as lb

NOISES = ["gaussian:sd=0.2", "uniform:sd=0.2", "bernoulli"]
ARMS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.7, 0.3, 0], [0.2, 0.2, 0.6]])


def subclass_of(name):
    """The same policy, which as a subclass must go through its Python methods."""

    class Counting(lb.plugins.policies()[name]):
        updates = 0

        def update(self, arm, reward):
            Counting.updates += 1
            super().update(arm, reward)

    return Counting


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(
    "name",
    [
        "lints",
        "linucb",
        "gaussian-ts",
        "uniform",
        "phased-elimination",
        "gap-elimination",
        "lingape",
    ],
)
def test_every_loop_gives_the_same_regret(name, noise):
    problem = lb.Problem.linear(ARMS, [0.95, 0.05, 0.2], noise=noise)
    slow = subclass_of(name)
    result = lb.simulate(problem, {"fast": name, "slow": slow}, horizon=1500, runs=2)
    assert slow.updates == 3000
    assert np.array_equal(result.regret["fast"], result.regret["slow"])
    assert result.regret["fast"][:, -1].all()


@pytest.mark.parametrize("name", ["gap-elimination", "rage", "lingape", "static-design"])
def test_every_loop_stops_after_the_same_samples(name):
    problem = lb.Problem.linear(ARMS, [0.95, 0.05, 0.2], noise="gaussian:sd=0.2")
    slow = subclass_of(name)
    result = lb.identify(problem, {"fast": name, "slow": slow}, runs=3)
    assert result.stopped["fast"].all()
    assert np.array_equal(result.samples["fast"], result.samples["slow"])
    assert slow.updates == result.samples["fast"].sum()


@pytest.mark.parametrize("policy", [lb.LinTS, lb.LinUCB, lb.GaussianTS, lb.PhasedElimination])
def test_built_in_policies_are_not_called_once_per_round(policy, monkeypatch):
    monkeypatch.setattr(policy, "select", lambda self: pytest.fail("played from Python"))
    result = lb.simulate(lb.problems.soare(), policy, horizon=100)
    assert result.regret[policy.__name__][0, -1] > 0


class Proportional:
    """Noise that is not additive: the reward is 0 or twice the mean."""

    sd = 3.0

    def sample(self, means, rng):
        return 2 * means * rng.integers(2, size=len(means))


def test_a_plugins_noise_gives_each_arm_rewards_of_its_own():
    seen = []

    class Recording(lb.Uniform):
        def update(self, arm, reward):
            seen.append((arm, reward))

    # More arms than are kept in stock.
    problem = lb.Problem(np.ones((6000, 1)), np.arange(1.0, 6001), noise=Proportional())
    lb.simulate(problem, Recording, horizon=12_000)
    arms, rewards = np.transpose(seen)
    assert set(rewards / (arms + 1)) == {0, 2}
    assert np.mean(rewards > 0) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("policy", ["lints", "phased-elimination"])
def test_built_in_policies_learn_from_a_plugins_noise(policy):
    problem = lb.Problem(np.eye(2), [0, 3], noise=Proportional())
    first, second = (lb.simulate(problem, policy, horizon=3000).regret[policy] for _ in range(2))
    assert 0 < first[0, -1] < 3000 * 1.5 / 3
    assert np.array_equal(first, second)


@pytest.mark.parametrize("policy", ["lints", "phased-elimination"])
def test_a_plugins_bad_rewards_are_blamed_on_the_noise(policy):
    class Broken(Proportional):
        def sample(self, means, rng):
            return means * np.nan

    with pytest.raises(ValueError, match="noise Broken"):
        lb.simulate(lb.Problem(np.eye(2), [0, 3], noise=Broken()), policy, horizon=5)


@pytest.mark.parametrize("policy", ["lints", "phased-elimination"])
def test_memory_does_not_grow_with_the_horizon(policy):
    problem = lb.problems.soare()

    def peak(horizon):
        with traced() as memory:
            lb.simulate(problem, policy, horizon=horizon)
        return memory.peak

    # Two bytes kept per round would show.
    assert peak(1_100_000) < peak(100_000) + 1_000_000
