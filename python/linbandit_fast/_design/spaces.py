"""The G-optimal design of a space: a few of its points, and a proof that covers all the others."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from linbandit_fast import _native
from linbandit_fast._arms.spaces import Space
from linbandit_fast._design.by_oracle import grown_design, proven_value
from linbandit_fast._design.design import Candidates, Design
from linbandit_fast._design.symmetric import corners, even_design
from linbandit_fast._support.checks import Floats, Ints


def space_design(space: Space, solve: Callable[[Floats], Design]) -> Design:
    """`solve` gives the G-optimal design of a list of points."""
    if (listed := corners(space)) is not None:
        solved = solve(listed)
        return _on_support(solved, partial(_value_on_list, listed, solved.support))
    if (even := even_design(space)) is not None:
        points, rank, value = even
        weights, proof = np.full(len(points), 1 / len(points)), partial(_spectral, points, value)
        return Design(Candidates.all(points), points, weights, rank, float(value), rank, proof)
    solved = grown_design(space, solve)
    return _on_support(
        solved, partial(proven_value, space, solved.points[solved.support], solved.rank)
    )


def _on_support(solved: Design, proof: Callable[[Floats], float]) -> Design:
    points, weights = solved.points[solved.support], solved.weights[solved.support]
    value = max(proof(weights), float(solved.rank))
    return Design(Candidates.all(points), points, weights, solved.rank, value, solved.rank, proof)


def _value_on_list(listed: Floats, rows: Ints, weights: Floats) -> float:
    """A variance is convex, so it is largest at a corner."""
    return _native.design_value(listed, np.bincount(rows, weights, len(listed)))


def _spectral(points: Floats, value: float, weights: Floats) -> float:
    """The `value` of equal weights, times the most by which `weights` can raise a variance."""
    if weights.min() >= 0.99 * weights.mean():
        return float(value * weights.mean() / weights.min())
    whitened = _native.span_coordinates(points)
    least = np.linalg.eigvalsh(whitened.T * (weights / weights.sum()) @ whitened)[0]
    return float(value / least) if least > 0 else np.inf
