"""The design solvers: speed beside Frank–Wolfe in NumPy, and time and memory at scale."""

import math
import subprocess
import sys

import numpy as np
import pytest
from scipy.linalg.blas import daxpy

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
        daxpy(np.square(products, out=products), variances, a=-factor)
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
