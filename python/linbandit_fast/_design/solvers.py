"""G- and XY-optimal designs, and the value of any weights."""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast import _native
from linbandit_fast._arms.spaces import Space
from linbandit_fast._design.design import Arms, Design, DesignArms, Directions
from linbandit_fast._design.spaces import space_design
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats
from linbandit_fast._support.names import aligned
from linbandit_fast._support.warnings import warn

# The solvers aim no finer than rounding allows, and no coarser than a factor of two.
_FINEST, _COARSEST = 1e-11, 1.0


def g_optimal_design(arms: Arms | Space, *, tolerance: float = 1e-3) -> Design:
    """The design that minimises the largest variance of any arm's estimated mean.

    It is also D-optimal, and its least value is the rank of the arms (Kiefer and Wolfowitz 1960).
    `arms` is an `ArmSet` or a `(K, d)` array of any rank, in any units. The value is within the
    share `tolerance` of the least; if rounding error prevents that, a `RuntimeWarning` says so.

    `arms` may also be a space. The design then has `points` of its own, and a proven value that is
    within 10% of the rank for a ball, `Subsets`, `Product` and a centred box.

    >>> import linbandit_fast as lb
    >>> design = lb.g_optimal_design([[1, -1], [1, 0], [1, 1]])
    >>> design.weights.round(2), round(design.value, 2)
    (array([0.5, 0. , 0.5]), 2.0)
    """
    if isinstance(arms, Space):
        tolerance = checks.positive(tolerance, "tolerance")
        return space_design(arms, partial(g_optimal_design, tolerance=tolerance))
    return solve(DesignArms.of(arms), None, tolerance)


def xy_optimal_design(
    arms: Arms, directions: ArrayLike | None = None, *, tolerance: float = 1e-2
) -> Design:
    """The design that minimises the largest variance along any of some directions.

    This is the XY allocation of Soare, Lazaric and Munos (2014). `directions` is an `(m, d)` array
    within the span of the arms. By default they are all differences of two arms, which are
    searched without being stored. `tolerance` is as for `g_optimal_design`. Where the optimum
    would leave part of the span unmeasured, a few arms keep a tiny weight so that the rank is kept.

    >>> import linbandit_fast as lb
    >>> design = lb.xy_optimal_design([[1, 0], [0, 1]], [[3, 1]], tolerance=1e-6)
    >>> design.weights.round(2), round(design.value, 2)
    (array([0.75, 0.25]), 16.0)
    """
    candidates = DesignArms.of(arms)
    n_arms, dim = candidates.features.shape
    if directions is None:
        return solve(candidates, np.arange(n_arms, dtype=np.uintp), tolerance)
    directions = aligned(directions, candidates.names, "directions")
    return solve(candidates, checks.features(directions, "directions", dim=dim).copy(), tolerance)


def differences_design(
    arms: ArrayLike, rows: ArrayLike, *, targets: Floats | None = None, tolerance: float = 1e-2
) -> Design:
    """The XY design on all differences among `rows` of the arms, or else of `targets`.

    Its weight is on any of the arms.
    """
    candidates = DesignArms.of(arms)
    if targets is None:
        ends = checks.rows(rows, "rows", len(candidates.features))
        return solve(candidates, ends.astype(np.uintp), tolerance)
    return solve(
        candidates, (_offsets(targets[checks.rows(rows, "rows", len(targets))]),), tolerance
    )


def design_value(arms: Arms, weights: ArrayLike) -> float:
    """The largest variance of any arm under `weights`: the G criterion, whose least is the rank.

    `weights` has an entry for each row of `arms`, and may be shares or counts: it is scaled to sum
    to 1. The result is `inf` if the arms with weight do not span the others. The rank divided by
    this value is the G-efficiency.

    >>> import linbandit_fast as lb
    >>> round(lb.design_value([[1, -1], [1, 0], [1, 1]], [5, 5, 0]), 6)
    10.0
    """
    candidates = DesignArms.of(arms)
    shares = checks.array(weights, "weights", (len(candidates.active),))
    if (negative := np.flatnonzero(shares < 0)).size:
        row = negative[0]
        raise ValueError(f"weights must be at least 0, but row {row} holds {shares[row]}")
    if (retired := np.flatnonzero((shares > 0) & ~candidates.active)).size:
        raise ValueError(f"weights must be 0 on retired arms, but row {retired[0]} has weight")
    return _native.design_value(candidates.features, shares[candidates.active])


def span_coordinates(features: ArrayLike) -> Floats:
    """The rows as a `(K, rank)` array, in a basis of their span in which `mean(x xᵀ) = I`."""
    return _native.span_coordinates(checks.features(features, "features", finite=False))


def target_coordinates(features: ArrayLike, targets: Floats) -> Floats:
    """Each target less the first, in the basis of `span_coordinates(features)`."""
    clean = checks.features(features, "features", finite=False)
    return _native.span_coordinates(clean, _offsets(targets))


def checked_targets(targets: ArrayLike, arms: Arms) -> Floats:
    """A copy of `targets`, whose differences the active arms must be able to measure."""
    candidates = DesignArms.of(arms)
    dim = candidates.features.shape[1]
    own = checks.features(aligned(targets, candidates.names, "targets"), "targets", dim=dim)
    own = own.astype(np.float64)
    target_coordinates(candidates.features, own)
    return own


def _offsets(targets: Floats) -> Floats:
    """What all targets share need not be in the span of the arms, since it decides nothing."""
    return np.asarray(targets - targets[0])


def solve(
    candidates: DesignArms, directions: Directions | None, tolerance: float, unit: float = 1.0
) -> Design:
    """The XY design, or the G design if `directions` is None, with variances times `unit`."""
    tolerance = checks.positive(tolerance, "tolerance")
    features, aim = candidates.features, min(max(tolerance, _FINEST), _COARSEST)
    if directions is None:
        directions, solved = features, _native.g_optimal(features, aim)
    else:
        solved = _native.xy_optimal(features, directions, aim)
    rows, shares, rank, value, bound = solved
    if value > (1 + tolerance) * bound:
        warn(
            f"the design did not reach tolerance={tolerance:g}: its value is {value:.15g} and its "
            f"bound {bound:.15g}. Both are true; ask for a larger tolerance",
            RuntimeWarning,
        )
    weights = np.zeros(len(features))
    weights[rows] = shares
    return Design(candidates, directions, weights, rank, unit * value, unit * bound)
