"""What the identifiers cost in pulls. A guarantee that is broken fails."""

import numpy as np
import pytest
from scipy import stats

import linbandit_fast as lb
from linbandit_fast.problems import soare, sphere

RUNS, DELTA = 200, 0.05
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
    wrong = np.sum(~result.correct[method])
    assert wrong <= stats.binom.ppf(0.999, RUNS, DELTA)
    return pulls.mean(), pulls.std(ddof=1) / np.sqrt(RUNS), wrong


@pytest.mark.parametrize("name", TARGETS)
def test_pulls_against_the_lower_bound(name, note):
    problem, target = TARGETS[name]
    bound = lb.lower_bound(problem.arms, problem.theta)
    pulls, error, wrong = mean_pulls(problem, BETTING)
    note(
        f"GapElimination on {name}: {pulls / bound:.2f} ± {error / bound:.2f} times the lower "
        f"bound, {wrong} of {RUNS} wrong; target {target}{' missed' * bool(pulls > target * bound)}"
    )
    assert pulls <= 1.3 * target * bound


@pytest.mark.parametrize("name", SMALL)
def test_betting_against_the_pairwise_rule(name, note):
    ours, theirs = (mean_pulls(SMALL[name], method)[0] for method in (BETTING, PAIRWISE))
    note(
        f"GapElimination on {name}: {ours:,.0f} pulls, {ours / theirs:.2f} times the pairwise "
        f"rule's; target 1.15{' missed' * bool(ours > 1.15 * theirs)}"
    )


@pytest.mark.parametrize("name", ["soare(2)", "soare(5)", "soare(10)"])
def test_the_cost_of_not_knowing_the_noise(name, note):
    problem = TARGETS[name][0]
    told, learnt = (mean_pulls(problem, BETTING + more)[0] for more in ("", ":noise_sd=none"))
    note(
        f"GapElimination on {name}: {told:,.0f} pulls, and {learnt / told:.2f} times as many "
        "without noise_sd; target 1.15"
    )


@pytest.mark.parametrize("method", ["gap-elimination", "rage"])
def test_the_transductive_example_of_rages_paper(method, note):
    arms = np.eye(40)
    targets = np.vstack([arms[:20], np.cos(0.1) * arms[:20] + np.sin(0.1) * arms[20:]])
    bound = lb.lower_bound(arms, arms[0], targets=targets)
    pulls, error, wrong = mean_pulls(lb.Problem.linear(arms, arms[0], targets=targets), method)
    target = "46,000 pulls" if method == "rage" else "3.3 times"
    note(
        f"{method} on 40 targets: {pulls:,.0f} ± {error:,.0f} pulls, {pulls / bound:.2f} times the "
        f"lower bound, {wrong} of {RUNS} wrong; target {target}"
    )


@pytest.mark.parametrize("dim", [5, 10, 20, 40])
def test_a_static_design_on_a_ball(dim, note):
    methods = {"told": "static-design", "learnt": "static-design:noise_sd=none"}
    for epsilon in (0.5, 0.25):
        result = lb.identify(
            lb.problems.ball(dim), methods, epsilon=epsilon, runs=20, progress=False
        )
        told, learnt = (result.samples[name].mean() * (epsilon / dim) ** 2 for name in methods)
        wrong = sum(np.sum(~result.correct[name]) for name in methods)
        note(
            f"StaticDesign on ball({dim}), ε = {epsilon}: {told:.1f} d²/ε² pulls, and {learnt:.1f} "
            f"without noise_sd; {wrong} of 40 wrong"
        )
        assert wrong <= DELTA * 40
