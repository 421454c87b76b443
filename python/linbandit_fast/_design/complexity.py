"""How many pulls it takes to find the best arm: no fewer than, and no more than."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast import _native
from linbandit_fast._arms.spaces import Space
from linbandit_fast._design.design import Arms, Design, DesignArms
from linbandit_fast._design.solvers import (
    checked_targets,
    g_optimal_design,
    solve,
    target_coordinates,
)
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats
from linbandit_fast._support.names import aligned

_TOLERANCE = 1e-3
# A matrix times a vector. `@` calls OpenBLAS, which ends the process if it is refused memory.
_dots = partial(np.einsum, "ij,j->i")


def oracle_design(
    arms: Arms, theta: ArrayLike, *, noise_sd: float = 1.0, tolerance: float = _TOLERANCE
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
    return _oracle_design(arms, theta, None, noise_sd, tolerance)


def _oracle_design(
    arms: Arms, theta: ArrayLike, targets: ArrayLike | None, noise_sd: float, tolerance: float
) -> Design:
    given = DesignArms.of(arms)
    theta = checks.array(aligned(theta, given.names, "theta"), "theta", (given.features.shape[1],))
    noise_sd = checks.positive(noise_sd, "noise_sd")
    # In these coordinates no rounding can put a difference outside the span of the arms.
    points = _native.span_coordinates(given.features)
    choices, ends = given.features, points
    if targets is not None:
        choices = checked_targets(targets, arms)
        ends = target_coordinates(given.features, choices)
    best, rivals, gaps = _rivals(choices, theta)
    if not rivals.any() or not points.size:
        return solve(given, np.zeros(1, dtype=np.uintp), tolerance)
    nearest = float(gaps.min())
    urgencies = nearest / gaps if nearest > 0 else gaps == 0
    scale = noise_sd / nearest if nearest > 0 else math.inf
    directions = (ends[best] - ends[rivals]) * urgencies[:, None]
    return solve(replace(given, features=points), directions, tolerance, 2 * scale * scale)


def lower_bound(
    arms: Arms,
    theta: ArrayLike,
    *,
    delta: float = 0.05,
    noise_sd: float = 1.0,
    targets: ArrayLike | None = None,
) -> float:
    """The fewest pulls, on average, in which any method can name the best arm under `theta`.

    This is T* · kl(`delta`, 1 − `delta`), from the `bound` of `oracle_design`. It holds for every
    method that errs at most `delta` on all linear problems with these arms, under Gaussian noise
    of standard deviation `noise_sd`, when only the best arm itself counts as right (Garivier and
    Kaufmann 2016). It is `inf` if distinct arms tie for best, and 0 for a `delta` of ½ or more.

    With `targets`, the arms are pulled in order to name the best row of `targets`.

    >>> import linbandit_fast as lb
    >>> round(lb.lower_bound([[1, 0], [0, 1]], [1, 0]))
    21
    """
    delta = checks.probability(delta, "delta")
    complexity = _oracle_design(arms, theta, targets, noise_sd, _TOLERANCE).bound
    divergence = (1 - 2 * delta) * (math.log1p(-delta) - math.log(delta))
    return complexity * divergence if delta < 0.5 else 0.0


def sample_size(
    arms: Arms | Space,
    *,
    epsilon: float,
    gap: float = 0.0,
    delta: float = 0.05,
    noise_sd: float = 1.0,
) -> int:
    """A number of pulls `n` that is enough to find an arm within `epsilon` of the best.

    Pull the arms as `g_optimal_design(arms).round(n)` says, fit least squares, and take the arm
    with the highest fit. With probability at least 1 − `delta` it is within `epsilon` of the best,
    provided that the means are linear and the noise is independent and `noise_sd`-sub-Gaussian.
    If every arm that is not best is known to trail by at least `gap`, fewer pulls may do.
    `arms` may be a space.

    >>> import numpy as np, linbandit_fast as lb
    >>> lb.sample_size(np.eye(3), epsilon=0.5)
    396
    """
    margin = max(checks.non_negative(epsilon, "epsilon"), checks.non_negative(gap, "gap"))
    if margin == 0:
        raise ValueError("epsilon or gap must be positive: no number of pulls can settle a tie")
    delta, noise_sd = checks.probability(delta, "delta"), checks.positive(noise_sd, "noise_sd")
    return size_for(g_optimal_design(arms), margin, delta, noise_sd)


def size_for(design: Design, epsilon: float, delta: float, noise_sd: float) -> int:
    """`sample_size`, from the G-optimal design and settings that have been checked."""
    rank, level, noise_to_margin = design.rank, -math.log(delta), noise_sd / epsilon
    n_arms = math.inf if design._of_space else len(design._candidates.features)
    # A union bound over the arms, or a bound on the whole error vector: whichever asks for less.
    by_arms = 8 * (math.log(n_arms) + level)
    by_rank = 4 * (rank + 2 * math.sqrt(rank * level) + 2 * level)
    ideal = rank * min(by_arms, by_rank) * noise_to_margin * noise_to_margin
    # What a space's design loses before any rounding.
    loss = design.value / rank if design._of_space and rank else 1
    if not (least := ideal * loss) < checks.MAX_COUNT / 2:
        raise ValueError(f"epsilon={epsilon} would need {least:.2g} pulls; ask for a larger one")
    # Grow until the rounded design is as precise as `ideal` pulls of a perfect one.
    ideal = math.ceil(ideal)
    size = max(math.ceil(least), rank, 1)
    while rank and size < (needed := ideal * design._value_of(design.round(size)) / rank):
        # Rounding costs less as the size grows, so a leap to `needed` could overshoot by far.
        size = math.ceil(min(needed, size + 1 + size // 20))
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
