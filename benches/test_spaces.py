"""Spaces: a round beside tuned NumPy, their designs, and the guarantee of `StaticDesign`."""

import time

import numpy as np
import pytest
from baselines import NumPyLinTS
from scipy.linalg.blas import daxpy, ddot, dgemv, dger, dsyr
from scipy.linalg.lapack import dpotrf, dtrtrs
from scipy.stats import binom

import linbandit_fast as lb

FACTORS, LEVELS = 10, 8
DIM, FIRSTS = FACTORS * LEVELS, LEVELS * np.arange(FACTORS)
THETA = np.random.default_rng(0).normal(0, 0.3, DIM)


def best_layout(theta):
    point = np.zeros(DIM)
    point[theta.reshape(FACTORS, LEVELS).argmax(1) + FIRSTS] = 1.0
    return point


class Cholesky(NumPyLinTS):
    """Factorises the precision each round, as the baseline for listed arms does."""

    def __init__(self):
        super().__init__(np.empty((0, DIM)), 1.0)

    def select(self):
        factor = dpotrf(self.precision, 1, 0)[0]
        half = daxpy(self.rng.standard_normal(DIM), dtrtrs(factor, self.moment, 1)[0])
        return best_layout(dtrtrs(factor, half, 1, 1)[0])

    def update(self, x, reward):
        dsyr(1.0, x, 1, a=self.precision, overwrite_a=1)
        daxpy(x, self.moment, a=reward)


class SquareRoot:
    """Keeps a square root of the covariance by Potter's update, so a round is O(d²)."""

    def __init__(self):
        self.root, self.mean = np.eye(DIM, order="F"), np.zeros(DIM)
        self.rng = np.random.default_rng(0)

    def select(self):
        return best_layout(dgemv(1.0, self.root, self.rng.standard_normal(DIM), 1.0, self.mean))

    def update(self, x, reward):
        half = dgemv(1.0, self.root, x, trans=1)
        gain, variance = dgemv(1.0, self.root, half), 1 + ddot(half, half)
        daxpy(gain, self.mean, a=(reward - ddot(x, self.mean)) / variance)
        dger(-1 / (variance + variance**0.5), gain, half, a=self.root, overwrite_a=1)


def rounds(policy):
    """A function that plays a round, once the policy has shown that it learns."""
    errors = np.random.default_rng(1).standard_normal(4000).tolist()
    for error in errors:
        point = policy.select()
        policy.update(point, float(point @ THETA) + error)
    assert point @ THETA > 0.7 * best_layout(THETA) @ THETA
    select, update, dot = policy.select, policy.update, ddot

    def play():
        for error in errors[:200]:
            point = select()
            update(point, dot(point, THETA) + error)

    return play


@pytest.mark.parametrize("auto", [False, True])
def test_a_round_on_a_product(race, auto):
    ours = lb.LinTS(lb.spaces.Product([LEVELS] * FACTORS), auto=auto, seed=0)
    baselines = {"NumPy, Cholesky": rounds(Cholesky()), "NumPy, square root": rounds(SquareRoot())}
    title = f"200 LinTS rounds on 8¹⁰ layouts, {'self-scaling' if auto else 'textbook'}"
    race(title, rounds(ours), baselines, target=3)


@pytest.mark.parametrize(
    "space",
    [
        *(lb.spaces.Ball(500), lb.spaces.Box(-np.ones(500), 1), lb.spaces.Subsets(100, 10)),
        *(lb.spaces.Subsets(500, 250), lb.spaces.Product([8] * 10), lb.spaces.Product([30] * 20)),
    ],
    ids=repr,
)
def test_a_design(space, note):
    started = time.process_time()
    design = lb.g_optimal_design(space)
    note(f"{space}: {design}, in {time.process_time() - started:.2f} s")
    assert design.value <= 1.1 * design.rank


def test_static_design_on_balls(note):
    runs, costs = 100, []
    for dim, epsilon in [(5, 0.25), (5, 0.5), (10, 0.5), (20, 0.5), (40, 0.5)]:

        def problem(seed, dim=dim, epsilon=epsilon):
            # Errors are likeliest when theta is short, and impossible under half of epsilon.
            theta = 0.55 * epsilon * lb.problems.ball(dim, seed=seed).theta
            return lb.Problem.linear(lb.spaces.Ball(dim), theta)

        result = lb.identify(problem, "static-design", epsilon=epsilon, runs=runs, progress=False)
        errors, pulls = (~result.correct["static-design"]).sum(), result.samples["static-design"]
        costs.append(pulls.mean() * epsilon**2 / dim**2)
        note(
            f"StaticDesign, ball of {dim}, ε = {epsilon}: {pulls.mean():,.0f} pulls, "
            f"{costs[-1]:.1f} d²/ε²; {errors} of {runs} wrong"
        )
        assert result.stopped["static-design"].all()
        assert errors <= binom.ppf(0.999, runs, 0.05)
    assert costs[0] == pytest.approx(costs[1], rel=0.05)
    assert all(4 <= cost <= 1.05 * costs[0] for cost in costs)
