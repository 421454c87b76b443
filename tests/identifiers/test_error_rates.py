"""Each fixed-confidence method errs in at most delta of runs, and the default is cheap."""

import numpy as np
import pytest
from scipy import stats

import linbandit_fast as lb
from linbandit_fast._batch import refutation

METHODS = ["gap-elimination", "rage", "lingape", "static-design", "static-design:criterion=xy"]
DELTA, RUNS = 0.1, 10


@pytest.fixture
def no_rejection(monkeypatch):
    """Lets a search go on with too small a noise, to show that its errors would be noticed."""
    monkeypatch.setattr(refutation, "LOG_ODDS", np.inf)


def soare():
    return lb.problems.soare(3, angle=0.3).arms.features, [0.9, 0.0, 0.0], 0.0


def sphere():
    problem = lb.problems.sphere(20, 3)
    return np.c_[np.ones(20), problem.arms.features], np.r_[0.5, 0.45 * problem.theta], 0.05


def crowded():
    angles = np.r_[0.0, 3 * np.pi / 8, np.pi / 8 + np.random.default_rng(0).normal(0, 0.05, 20)]
    return np.c_[np.cos(angles), np.sin(angles)], [0.9, 0.0], 0.0


def tied():
    return np.eye(4), [0.6, 0.6, 0.45, 0.2], 0.1


@pytest.mark.parametrize("noise", ["gaussian:sd=0.5", "uniform:sd=0.5", "bernoulli"])
@pytest.mark.parametrize("family", [soare, sphere, crowded, tied])
def test_errors_stay_within_delta(family, noise):
    arms, theta, epsilon = family()
    problem = lb.Problem.linear(arms, theta, noise=noise)
    assert np.any(problem.means < problem.means.max() - epsilon)
    result = lb.identify(problem, METHODS, delta=DELTA, epsilon=epsilon, runs=RUNS)
    for method in METHODS:
        assert result.stopped[method].all(), method
        assert np.mean(~result.correct[method]) <= DELTA, method


@pytest.mark.parametrize("method", METHODS)
def test_understating_the_noise_does_cause_errors(method, no_rejection):
    problem = lb.Problem.linear(np.eye(4), [0.6, 0.5, 0.5, 0.5])
    lied_to = f"{method}{',' if ':' in method else ':'}noise_sd=0.01"
    result = lb.identify(problem, lied_to, delta=DELTA, runs=RUNS, jobs=1)
    assert np.mean(~result.correct[lied_to]) > DELTA


@pytest.mark.parametrize(
    ("method", "runs", "pulls"),
    [
        ("gap-elimination", 50, 300),
        ("static-design", 50, 300),
        ("rage", 100, 20_000),
        ("lingape", 100, 400),
    ],
)
@pytest.mark.usefixtures("no_rejection")
def test_a_near_tie_passes_with_the_true_noise_and_fails_with_half_of_it(method, runs, pulls):
    # Any stop on the second arm is an error, so the rate is as close to delta as a rule allows.
    problem, delta = lb.Problem.linear(np.eye(2), [1e-9, 0.0]), 0.02
    specs = {"true": method, "half": f"{method}:noise_sd=0.5"}
    result = lb.identify(problem, specs, delta=delta, runs=runs, max_samples=pulls, jobs=1)
    true, half = (np.sum(result.stopped[name] & ~result.correct[name]) for name in specs)
    assert true <= stats.binom.ppf(0.99, runs, delta) < half


def test_the_default_is_near_the_lower_bound_and_far_under_rage():
    problem = lb.problems.soare(5)  # benches/ has other dimensions
    ours = lb.identify(problem, "gap-elimination", runs=25).samples["gap-elimination"]
    theirs = lb.identify(problem, "rage", runs=8).samples["rage"]
    assert ours.mean() <= 2.7 * lb.lower_bound(problem.arms, problem.theta)
    assert ours.mean() < theirs.mean() / 2
