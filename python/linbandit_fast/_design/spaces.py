"""The G-optimal design of a space: a few of its points, and a value that covers all the others."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from linbandit_fast._arms.spaces import Space
from linbandit_fast._design.by_oracle import grown_design, proven_value
from linbandit_fast._design.design import Design, DesignArms
from linbandit_fast._design.symmetric import corners, even_design
from linbandit_fast._support.checks import Floats


def space_design(space: Space, solve: Callable[[Floats], Design]) -> Design:
    """`solve` gives the G-optimal design of a list of points."""
    # A variance is convex, so it is largest at a corner.
    if (listed := corners(space)) is not None:
        solved = solve(listed)
        return _design(solved.points, solved.weights, solved.rank, solved.value)
    if (even := even_design(space)) is not None:
        return _design(even.points, np.full(len(even.points), 1 / len(even.points)), *even[1:])
    solved = grown_design(space, solve)
    return _design(solved.points, solved.weights, solved.rank, proven_value(space, solved))


def _design(points: Floats, weights: Floats, rank: int, value: float) -> Design:
    if not weights.all():
        points, weights = points[weights > 0], weights[weights > 0]
    value = float(max(value, rank))
    return Design(DesignArms.all(points), points, weights, rank, value, rank, of_space=True)
