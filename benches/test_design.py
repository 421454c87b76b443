"""The design solvers: speed beside tuned NumPy, and time and memory at scale."""

import itertools
import math
import subprocess
import sys

import numpy as np
import pytest
from embeddings import table, unit
from scipy.linalg import blas, lapack

import linbandit_fast as lb

TOLERANCE = 1e-3


def kumar_yildirim(columns):
    """Up to 2d arms that span: both extremes along each of d orthogonal directions."""
    rest, rows = np.eye(len(columns)), []
    for _ in range(len(columns)):
        along = rest[np.argmax(np.sum(rest**2, axis=1))] @ columns
        rows += [along.argmax(), along.argmin()]
        axis = rest @ (columns[:, rows[-2]] - columns[:, rows[-1]])
        rest -= np.outer(axis, axis / (axis @ axis))
    return np.unique(rows)


def frank_wolfe(arms, *, eliminate=False):
    """Frank–Wolfe with away steps, exact step sizes and rank-one updates. Returns the weights.

    A step is one BLAS product with the arms and three passes over their variances. With
    `eliminate`, arms that Harman and Pronzato's bound rules out are dropped along the way.
    """
    columns, (n_arms, dim) = np.ascontiguousarray(arms.T), arms.shape
    rows, weights = np.arange(n_arms), np.zeros(n_arms)
    support = kumar_yildirim(columns)
    weights[support] = 1 / len(support)
    inverse = np.linalg.inv(arms[support].T @ arms[support] / len(support))
    variances = np.einsum("ij,ij->j", inverse @ columns, columns)
    # The true inverse and variances are `scale` times these, which saves rescaling them.
    scale, products = 1.0, np.empty(n_arms)
    for step in range(10**6):
        toward, away = variances.argmax(), support[variances[support].argmin()]
        excess = scale * variances[toward] - dim
        if excess <= TOLERANCE * dim:
            break
        if eliminate and step % 50 == 49:
            floor = dim * (1 + excess / 2 - math.sqrt(excess * (4 + excess - 4 / dim)) / 2)
            keep = (scale * variances >= floor) | (weights > 0)
            if keep.mean() < 0.9:
                rows, weights, variances = rows[keep], weights[keep], variances[keep]
                columns, products = columns.compress(keep, axis=1), products[: len(rows)]
                support = np.flatnonzero(weights)
                continue
        arm = toward if excess >= dim - scale * variances[away] else away
        variance, was_absent = scale * variances[arm], weights[arm] == 0
        # Weights are kept unnormalised, and sum to `scale`.
        change = max(scale * (variance - dim) / ((dim - 1) * variance), -weights[arm])
        image = inverse @ columns[:, arm]
        factor = change / (1 + change * variances[arm])
        np.dot(image, columns, out=products)
        blas.daxpy(np.square(products, out=products), variances, a=-factor)
        inverse -= np.outer(factor * image, image)
        weights[arm] += change
        scale += change
        if was_absent:
            support = np.append(support, arm)
        elif weights[arm] == 0:
            support = support[support != arm]
    return np.bincount(rows, weights / scale, n_arms)


def largest_variance(arms, weights):
    return np.max(np.sum(arms @ np.linalg.inv((arms.T * weights) @ arms) * arms, axis=1))


@pytest.mark.parametrize(
    ("baseline", "eliminate", "target"),
    [("NumPy Frank–Wolfe, away steps", False, 50), ("the same, eliminating arms", True, None)],
)
def test_g_optimal_design(race, baseline, eliminate, target):
    arms = np.random.default_rng(0).standard_normal((50_000, 24))

    def ours():
        return lb.g_optimal_design(arms, tolerance=TOLERANCE).weights

    def theirs():
        return frank_wolfe(arms, eliminate=eliminate)

    for solve in ours, theirs:
        assert largest_variance(arms, solve()) <= 24 * (1 + TOLERANCE) + 1e-9
    race("G design, 50,000 × 24, to 0.1%", ours, {baseline: theirs}, target=target, rounds=5)


def multiplicative_steps(arms):
    """Multiplicative steps with momentum, in float32 on a shrinking set. Returns the weights.

    They are certified in float64, and any arm that then objects comes back.
    """
    n_arms, dim = arms.shape

    def variances(rows, support, weights):
        syrk, trmm = blas.get_blas_funcs(("syrk", "trmm"), (rows,))
        gram = syrk(1.0, (support * np.sqrt(weights, dtype=rows.dtype)[:, None]).T)
        whitener = lapack.dtrtri(lapack.dpotrf(gram.astype(float))[0])[0].astype(rows.dtype)
        whitened = trmm(1.0, whitener, rows.T, trans_a=1)
        return np.einsum("ji,ji->i", whitened, whitened).astype(float) / dim

    white = (arms @ np.linalg.inv(np.linalg.cholesky(arms.T @ arms / n_arms)).T).astype(np.float32)
    rows, pool, logs, speeds = np.arange(n_arms), white, np.zeros(n_arms), np.zeros(n_arms)
    for step in itertools.count():
        weights = np.exp(logs) / np.exp(logs).sum()
        ratios = variances(pool, pool, weights)
        if ratios.max() <= 1 + 0.9 * TOLERANCE:
            ratios = variances(arms, arms[rows], weights)
            if ratios.max() <= 1 + TOLERANCE:
                return np.bincount(rows, weights, n_arms)
            back = np.setdiff1d(np.flatnonzero(ratios > 0.995), rows)
            logs = np.log(np.r_[weights, np.full(len(back), 0.02 / len(rows))])
            rows, speeds = np.r_[rows, back], np.r_[speeds, np.zeros(len(back))]
            pool = white[rows]
            continue
        push = np.log(ratios)
        momentum = np.where(push * speeds < 0, 0.5, 0.9)
        speeds = np.minimum(push if step < 2 else momentum * speeds + 1.2 * push, 0.7)
        logs = np.log(weights) + speeds
        keep = (logs > np.log(0.01 / n_arms)) | (ratios > 0.99)
        logs = np.maximum(logs, np.log(0.005 / n_arms))
        if keep.mean() < 0.95:
            rows, logs, speeds, pool = rows[keep], logs[keep], speeds[keep], pool[keep]


def test_g_optimal_design_of_high_rank(race):
    arms, found = unit(table("GPT-2")[:10_000])[:, :500].astype(float), []
    baseline = {"float32 multiplicative steps": lambda: found.append(multiplicative_steps(arms))}

    def ours():
        found.append(lb.g_optimal_design(arms, tolerance=TOLERANCE).weights)

    race("G design, GPT-2 10,000 × 500, to 0.1%", ours, baseline, target=1, rounds=2, calls=1)
    for weights in found[:2]:
        assert largest_variance(arms, weights) <= 500 * (1 + TOLERANCE) + 1e-9


def on_sphere(n_arms, dim, seed):
    return unit(np.random.default_rng(seed).normal(size=(n_arms, dim)))


def test_a_lower_bound_whose_optimum_is_hard_to_reach(race):
    """Among these 200,000 arms, first-order steps alone take hundreds of times as long."""

    def bound(seed):
        arms, theta = on_sphere(200_000, 16, seed), on_sphere(1, 16, seed + 1)[0]
        return lambda: lb.lower_bound(arms, theta)

    race("lower_bound, 200,000 × 16", bound(0), {"another seed": bound(2)}, target=0.1, rounds=2)


@pytest.mark.parametrize(
    ("work", "solve"),
    [("XY design", lb.xy_optimal_design), ("RAGE's first batch", lambda x: lb.RAGE(x).select())],
)
def test_pairs_that_their_lengths_cannot_rule_out(race, work, solve):
    sphere = lb.problems.sphere(40_000, 8).arms
    gaussian = np.random.default_rng(0).normal(size=(40_000, 8))
    baseline = {"the same on Gaussian arms": lambda: solve(gaussian)}
    race(f"{work}, 40,000 × 8 on a sphere", lambda: solve(sphere), baseline, target=0.1, rounds=2)


MEASURE = """
import time
import numpy as np
import linbandit_fast as lb

def peak():
    return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])

rng = np.random.default_rng(0)
lb.g_optimal_design(rng.standard_normal((9, 3)))
empty = peak()
arms = rng.standard_normal({shape}, dtype="{dtype}")
start = time.perf_counter()
lb.{solver}(arms)
print(time.perf_counter() - start, peak() - empty, arms.nbytes)
"""


def measure(solver, shape, dtype):
    """Seconds, peak bytes with the arms included, and the arms' bytes, in a fresh process."""
    code = MEASURE.format(solver=solver, shape=shape, dtype=dtype)
    return map(float, subprocess.check_output([sys.executable, "-c", code]).split())


@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from /proc")
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_million_arms_fit_in_three_times_their_memory(note, dtype):
    seconds, peak, size = measure("g_optimal_design", (10**6, 32), dtype)
    note(f"G design, 10⁶ × 32 {dtype}: {seconds:.2f} s, peak {peak / size:.2f}× the arms' memory")
    assert peak <= 3 * size


@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from /proc")
def test_all_pairs_are_searched_but_not_stored(note):
    seconds, peak, _ = measure("xy_optimal_design", (5000, 16), "float64")
    pairs = 5000 * 4999 // 2
    note(f"XY design, 5,000 × 16, {pairs:,} pairs: {seconds:.2f} s, peak {peak / 1e6:.1f} MB")
    assert peak < pairs
