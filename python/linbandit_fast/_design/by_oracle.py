"""Designs on a space of which only `argmax` is known. docs/methods/designs.md has the proof."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from linbandit_fast._arms.oracles import require_best
from linbandit_fast._arms.spaces import Space
from linbandit_fast._design.design import Design
from linbandit_fast._support.checks import Floats

# A direction in which the space is thinner than this, in units of each feature's size, is flat.
_FLAT = 1e-9
# The search for points of high variance ends when it gains less than this share, or runs out.
_LEAST_GAIN, _MOST_ROUNDS, _CLIMBS = 0.02, 12, 3


def grown_design(space: Space, solve: Callable[[Floats], Design]) -> Design:
    """The design that `solve` gives on all the points that a search for high variances finds."""
    points = _spanning_points(space)
    for _ in range(_MOST_ROUNDS):
        design = solve(points)
        whitener = _whitener(points, design.weights, design.rank)
        found = _axis_ends(space, whitener, points)
        for _ in range(_CLIMBS if design.rank else 0):
            # A variance is convex, so the best point along its gradient has no less.
            found = np.unique(found, axis=0)
            found = space.argmax(found @ whitener @ whitener.T)
        higher = np.square(found @ whitener).sum(axis=1) > (1 + _LEAST_GAIN) * design.value
        if not higher.any():
            break
        points = np.unique(np.vstack([points, found[higher]]), axis=0)
    return design


def proven_value(space: Space, points: Floats, rank: int, weights: Floats) -> float:
    """A bound on every point's variance: the sum of its largest squared whitened coordinates."""
    whitener = _whitener(points, weights, rank)
    # Any rotation will do. The second is nearest the features' own axes, and is exact for a box.
    left, _, right = np.linalg.svd(whitener, full_matrices=False)
    rotations = [np.eye(rank), right.T @ left.T] if rank == space.dim else [np.eye(rank)]
    ends = ((axes, _axis_ends(space, axes, points)) for axes in map(whitener.dot, rotations))
    return min(float(np.square(found @ axes).max(axis=0, initial=0).sum()) for axes, found in ends)


def _spanning_points(space: Space) -> Floats:
    """Points that span the space, as a barycentric spanner begins (Awerbuch and Kleinberg 2004).

    Each direction at right angles to those settled either finds a point, or is flat.
    """
    sizes = np.abs(space._ranges).max(axis=0)
    sizes[sizes == 0] = 1
    found, unsettled = [], np.eye(space.dim)
    while len(unsettled):
        thetas = np.array([unsettled[0], -unsettled[0]]) / sizes
        found.extend(ends := space.argmax(thetas))
        require_best(thetas, ends, np.array(found))
        reaches = ends / sizes @ unsettled.T
        reach = reaches[np.abs(reaches[:, 0]).argmax()]
        if abs(reach[0]) <= _FLAT:
            unsettled = unsettled[1:]
        else:
            # A reflection that takes the first direction to the point leaves the rest square to it.
            reach[0] += np.copysign(np.linalg.norm(reach), reach[0])
            unsettled = (unsettled - np.outer(reach, reach @ unsettled * 2 / (reach @ reach)))[1:]
    return np.unique(found, axis=0)


def _whitener(points: Floats, weights: Floats, rank: int) -> Floats:
    """The (dim, rank) matrix W for which the variance of x is ‖x W‖²."""
    sizes = np.abs(points).max(axis=0)
    sizes[sizes == 0] = 1
    weighted = points / sizes * np.sqrt(weights / weights.sum())[:, None]
    _, spreads, axes = np.linalg.svd(weighted, full_matrices=False)
    return np.asarray(axes[:rank].T / spreads[:rank] / sizes[:, None])


def _axis_ends(space: Space, axes: Floats, known: Floats) -> Floats:
    """The furthest points each way along each column of `axes`."""
    thetas = np.vstack([axes.T, -axes.T])
    ends = space.argmax(thetas)
    require_best(thetas, ends, np.vstack([known, ends]))
    return ends
