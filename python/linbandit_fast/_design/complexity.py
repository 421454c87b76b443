"""How many pulls it takes to find the best arm: no fewer than, and no more than."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast import _native
from linbandit_fast._design.design import Arms, Candidates, Design
from linbandit_fast._design.solvers import design_value, g_optimal_design, solve
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats
from linbandit_fast._support.names import aligned

# A matrix times a vector. `@` calls OpenBLAS, which ends the process if it is refused memory.
_dots = partial(np.einsum, "ij,j->i")


def oracle_design(
    arms: Arms, theta: ArrayLike, *, noise_sd: float = 1.0, tolerance: float = 1e-3
) -> Design:
    """The design that would confirm the best arm fastest, if `theta` were known.

    Its value is the complexity T* of the problem (Soare, Lazaric and Munos 2014; Fiez, Jain,
    Jamieson and Ratliff 2019): the largest, over rivals of the best arm, of twice the variance of
    their estimated gap over the squared gap, under noise of standard deviation `noise_sd`.
    Identical arms count as one. If distinct arms tie for best, `value` and `bound` are `inf` and
    the weights are those that best compare the tied arms.

    >>> import linbandit_fast as lb
    >>> round(lb.oracle_design([[1, 0], [0, 1]], [1, 0]).value, 1)
    8.0
    """
    given = Candidates.of(arms)
    theta = checks.array(aligned(theta, given.names, "theta"), "theta", (given.features.shape[1],))
    noise_sd = checks.positive(noise_sd, "noise_sd")
    # In these coordinates no rounding can put a difference outside the span of the arms.
    points = _native.span_coordinates(given.features)
    best, rivals, gaps = _rivals(given.features, theta)
    if not rivals.any() or not points.size:
        return solve(given, np.array([best], dtype=np.uintp), tolerance)
    nearest = float(gaps.min())
    urgencies = nearest / gaps if nearest > 0 else gaps == 0
    scale = noise_sd / nearest if nearest > 0 else math.inf
    directions = (points[best] - points[rivals]) * urgencies[:, None]
    return solve(Candidates(points, given.active), directions, tolerance, 2 * scale * scale)


def lower_bound(
    arms: Arms, theta: ArrayLike, *, delta: float = 0.05, noise_sd: float = 1.0
) -> float:
    """The fewest pulls, on average, in which any method can name the best arm under `theta`.

    This is T* · kl(`delta`, 1 − `delta`), from the `bound` of `oracle_design`. It holds for every
    method that errs at most `delta` on all linear problems with these arms, under Gaussian noise
    of standard deviation `noise_sd`, when only the best arm itself counts as right (Garivier and
    Kaufmann 2016). It is `inf` if distinct arms tie for best, and 0 for a `delta` of ½ or more.

    >>> import linbandit_fast as lb
    >>> round(lb.lower_bound([[1, 0], [0, 1]], [1, 0]))
    21
    """
    delta = checks.probability(delta, "delta")
    complexity = oracle_design(arms, theta, noise_sd=noise_sd).bound
    divergence = (1 - 2 * delta) * (math.log1p(-delta) - math.log(delta))
    return complexity * divergence if delta < 0.5 else 0.0


def sample_size(
    arms: Arms, *, epsilon: float, gap: float = 0.0, delta: float = 0.05, noise_sd: float = 1.0
) -> int:
    """A number of pulls `n` that is enough to find an arm within `epsilon` of the best.

    Pull the arms as `g_optimal_design(arms).round(n)` says, fit least squares, and take the arm
    with the highest fit. With probability at least 1 − `delta` it is within `epsilon` of the best,
    provided that the means are linear and the noise is independent and `noise_sd`-sub-Gaussian.
    If every arm that is not best is known to trail by at least `gap`, fewer pulls may do.

    >>> import numpy as np, linbandit_fast as lb
    >>> lb.sample_size(np.eye(3), epsilon=0.5)
    396
    """
    margin = max(checks.non_negative(epsilon, "epsilon"), checks.non_negative(gap, "gap"))
    if margin == 0:
        raise ValueError("epsilon or gap must be positive: no number of pulls can settle a tie")
    level = -math.log(checks.probability(delta, "delta"))
    noise_to_margin = checks.positive(noise_sd, "noise_sd") / margin
    features = Candidates.of(arms).features
    design = g_optimal_design(features)
    rank = design.rank
    # A union bound over the arms, or a bound on the whole error vector: whichever asks for less.
    by_arms = 8 * (math.log(len(features)) + level)
    by_rank = 4 * (rank + 2 * math.sqrt(rank * level) + 2 * level)
    ideal = rank * min(by_arms, by_rank) * noise_to_margin * noise_to_margin
    if not ideal < checks.MAX_COUNT / 2:
        raise ValueError(f"epsilon={epsilon} would need {ideal:.2g} pulls; ask for a larger one")
    # Grow until the rounded design is as precise as `ideal` pulls of a perfect one.
    ideal = math.ceil(ideal)
    size = max(ideal, rank, 1)
    while rank and size < (needed := ideal * design_value(features, design.round(size)) / rank):
        # Rounding costs less as the size grows, so a leap to `needed` could overshoot by far.
        size = min(math.ceil(needed), size + 1 + size // 20)
    return size


def _rivals(features: NDArray[Any], theta: Floats) -> tuple[int, NDArray[np.bool_], Floats]:
    """The best row, a mask of the rows that differ from it, and their gaps: 0 for a tie."""
    with np.errstate(over="ignore", invalid="ignore"):
        # Differences come first, since the means of close arms would cancel.
        leader = features[np.argmax(_dots(features, theta))].astype(np.float64)
        best = int(np.argmax(_dots(features - leader, theta)))
        differences = features[best].astype(np.float64) - features
        gaps, magnitudes = _dots(differences, theta), _dots(np.abs(differences), np.abs(theta))
    if not np.isfinite(magnitudes).all():
        raise ValueError("theta is so large that the gaps between arms overflow; scale it down")
    gaps[gaps <= 4 * np.finfo(np.float64).eps * magnitudes] = 0
    rivals: NDArray[np.bool_] = np.any(differences != 0, axis=1)
    return best, rivals, gaps[rivals]
