"""GapElimination's pulls with epsilon = 0, beside the lower bound and its other rule."""

import numpy as np
import pytest

import linbandit_fast as lb
from linbandit_fast.problems import soare, sphere

RUNS = 200
BETTING = "gap-elimination"
# Any epsilon above 0 selects the pairwise rule.
PAIRWISE = "gap-elimination:epsilon=1e-12"


def linear(arms, theta, sd=1.0):
    return lb.Problem.linear(arms, theta, noise=f"gaussian:sd={sd}")


def crowded():
    angles = np.r_[0.0, 3 * np.pi / 8, np.pi / 8 + np.random.default_rng(0).normal(0, 0.05, 20)]
    return linear(np.c_[np.cos(angles), np.sin(angles)], [0.9, 0.0], 0.5)


TARGETS = {
    "soare(2)": (soare(2), 2.1),
    "soare(5)": (soare(5), 2.1),
    "soare(10)": (soare(10), 2.1),
    "sphere(1000, 10, seed=2)": (sphere(1000, 10, seed=2), 3.5),
}
# Problems of the tests and docs with few arms or few pulls, where betting has least to gain.
SMALL = {
    "soare(2, angle=0.1)": soare(2, angle=0.1),
    "soare(5, angle=0.1)": soare(5, angle=0.1),
    "soare(2, angle=0.2)": soare(2, angle=0.2),
    "soare(3, angle=0.3)": linear(soare(3, angle=0.3).arms.features, [0.9, 0, 0], 0.5),
    "crowded arc": crowded(),
    "three equal rivals": linear(np.eye(4), [0.6, 0.5, 0.5, 0.5]),
    "the docstring's": linear([[1, 0], [0, 1], [0.7, 0.7]], [1, 0], 0.5),
    "one far ahead": linear(np.eye(3), [0, 0, 2]),
}


def mean_pulls(problem, method):
    """The mean, its standard error, and the number of wrong answers."""
    result = lb.identify(problem, method, runs=RUNS, max_samples=3 * 10**6, progress=False)
    # A run that has dropped the best arm may be left with a tie, and never end.
    pulls = result.samples[method][result.stopped[method] | result.correct[method]]
    return pulls.mean(), pulls.std(ddof=1) / np.sqrt(RUNS), np.sum(~result.correct[method])


@pytest.mark.parametrize("name", TARGETS)
def test_pulls_against_the_lower_bound(name, note):
    problem, target = TARGETS[name]
    bound = lb.lower_bound(problem.arms, problem.theta)
    pulls, error, wrong = mean_pulls(problem, BETTING)
    note(
        f"GapElimination on {name}: {pulls / bound:.2f} ± {error / bound:.2f} times the lower "
        f"bound, {wrong} of {RUNS} wrong; target {target}{' missed' * bool(pulls > target * bound)}"
    )


@pytest.mark.parametrize("name", SMALL)
def test_betting_against_the_pairwise_rule(name, note):
    ours, theirs = (mean_pulls(SMALL[name], method)[0] for method in (BETTING, PAIRWISE))
    note(
        f"GapElimination on {name}: {ours:,.0f} pulls, {ours / theirs:.2f} times the pairwise "
        f"rule's; target 1.15{' missed' * bool(ours > 1.15 * theirs)}"
    )
