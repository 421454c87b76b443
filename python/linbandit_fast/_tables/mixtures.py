"""Shares of a mixture, whose sum is constant until they are rounded.

Three thirds written as 0.333 give a linear model a fourth dimension that is nothing but rounding,
and a design then spends runs on measuring it.
"""

from dataclasses import replace

import numpy as np

from linbandit_fast._support.checks import MAX_DIM, Floats
from linbandit_fast._support.text import listed
from linbandit_fast._tables.terms import Input

_COARSEST = 0.03  # of the widest share's range: a greater spread of the sum is taken as meant
_WEIGHING = 0.005  # shares of 1 or of 100 were often rounded before their last digits were made


def balance(factors: list[Input]) -> tuple[dict[Input, Input], list[str]]:
    """The shares among `factors`, scaled so that their sum is exact, and a note on each sum."""
    shares = [f for f in factors if f.is_numeric and 0 <= f.values.min() < f.values.max() < 1e100]
    if not 2 <= len(shares) <= MAX_DIM:
        return {}, []
    values = np.hstack([share.values for share in shares], dtype=np.float64)
    exact: dict[Input, Input] = {}
    notes = []
    for group in _groups(values):
        parts = values[:, group]
        if (total := _rounded_total(parts)) is not None:
            parts = parts * (total / parts.sum(axis=1, keepdims=True))
            exact |= {
                shares[j]: replace(shares[j], values=parts[:, [i]]) for i, j in enumerate(group)
            }
            names = listed([shares[j].name for j in group], 8)
            notes.append(f"{names} sum to a constant, {total:g}, up to rounding: taken as exact")
    return exact, notes


def _groups(values: Floats) -> list[list[int]]:
    """Sets of columns such that, by least squares, each is a constant less the others."""
    ranges = np.ptp(values, axis=0)
    covariance = np.cov(values / ranges, rowvar=False)
    precision = np.linalg.inv(covariance + 1e-12 * np.eye(len(ranges)))
    # Row j, over its diagonal entry, holds the coefficients that leave column j's residual.
    weights = precision / np.diag(precision)[:, None] * ranges[:, None] / ranges
    groups = np.unique(np.abs(weights - 1) < 0.25, axis=0)
    return [np.flatnonzero(group).tolist() for group in groups if group.sum() > 1]


def _rounded_total(parts: Floats) -> float | None:
    """The sum of each row, if rounding, and only rounding, makes them differ."""
    sums = parts.sum(axis=1)
    if np.ptp(sums) <= 1e-12 * sums.max():
        return None
    digits = next((d for d in range(12) if np.allclose(parts.round(d), parts, 1e-12, 1e-15)), 12)
    rounding = parts.shape[1] * 0.5 * 10.0**-digits
    # Small whole numbers that differ by one are counts, so the error must be small as well.
    small = _COARSEST * np.ptp(parts, axis=0).max()
    allowed = {
        total: max(min(_WEIGHING * total, 2 * small), rounding * (total * 10**digits >= 100))
        for total in (1.0, 100.0)
    }
    allowed.setdefault(median := float(np.median(sums)), 0)
    allowed[median] = max(allowed[median], min(rounding, small))
    return next((t for t in allowed if np.abs(sums - t).max() <= allowed[t] * (1 + 1e-9)), None)
