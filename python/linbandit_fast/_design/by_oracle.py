"""Designs on a space of which only `argmax` is known. docs/methods/designs.md has the proof."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np

from linbandit_fast._arms.oracles import require_best
from linbandit_fast._arms.spaces import Space
from linbandit_fast._design.design import Design
from linbandit_fast._support.checks import Floats, Ints

# A direction in which the space is thinner than this, in units of each feature's size, is flat.
_FLAT = 1e-9
# The search for points of high variance ends when it gains less than this share, or runs out.
_LEAST_GAIN, _MOST_ROUNDS, _CLIMBS = 0.002, 12, 3
# An enclosing polytope is cut closer up to this rank, within limits on calls and arithmetic.
_MOST_RANK, _MOST_CUTS, _MOST_WORK = 10, 500, 10**7


def grown_design(space: Space, solve: Callable[[Floats], Design]) -> Design:
    """The design that `solve` gives on all the points that a search for high variances finds."""
    points = _spanning_points(space)
    for _ in range(_MOST_ROUNDS):
        design = solve(points)
        whitener = _whitener(design)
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


def proven_value(space: Space, design: Design) -> float:
    """A bound on every variance, which is a squared length once the design is whitened.

    No point is longer than the furthest corner of a box, or any polytope, that encloses the space.
    """
    whitener, rank = _whitener(design), design.rank
    frames = [whitener]
    if rank == space.dim:
        # Any rotation will do. This one is nearest the features' own axes, and is exact for a box.
        left, _, right = np.linalg.svd(whitener)
        frames.append(whitener @ right.T @ left.T)
    boxes = [(axes, _axis_ends(space, axes, design.points) @ axes) for axes in frames]
    values = [float(np.square(ends).max(axis=0, initial=0).sum()) for _, ends in boxes]
    if 1 < rank <= _MOST_RANK:
        values.append(_cut_closer(space, *boxes[np.argmin(values)], design))
    return min(values)


def _cut_closer(space: Space, axes: Floats, ends: Floats, design: Design) -> float:
    """Starts from the box around `ends`, and keeps cutting off its furthest corner."""
    rank, rng = design.rank, np.random.default_rng(0)
    # Each face is moved out by its own tiny amount, so that just `rank` of them meet in a corner.
    slack = partial(rng.uniform, 1e-7, 1e-6)
    sides = np.array([*itertools.product([0, 1], repeat=rank)])
    corners = np.where(sides, ends.max(axis=0) + slack(rank), ends.min(axis=0) - slack(rank))
    # Faces have random numbers, so the sum of those along an edge names that edge.
    faces = rng.integers(2**59, size=(2, rank))[sides, np.arange(rank)]
    longest, work = design.value, 0
    for _ in range(_MOST_CUTS):
        lengths = np.square(corners).sum(axis=1)
        if lengths.max() <= 1.001 * longest or (work := work + faces.size) > _MOST_WORK:
            break
        normal = corners[lengths.argmax()] / np.sqrt(lengths.max())
        point = space.argmax(theta := axes @ normal)
        require_best(theta[None], point[None], design.points)
        longest = max(longest, np.square(point @ axes).sum())
        beyond = corners @ normal - (point @ theta + slack())
        corners, faces = _cut(corners, faces, beyond, rng.integers(2**59))
    return float(np.square(corners).sum(axis=1).max())


def _cut(corners: Floats, faces: Ints, beyond: Floats, face: np.int64) -> tuple[Floats, Ints]:
    """A polytope less what is `beyond` a new face. Each edge that crosses it gives a new corner."""
    rank, is_lost = faces.shape[1], beyond > 0
    lost, kept = np.flatnonzero(is_lost), np.flatnonzero(~is_lost)
    edges = faces.sum(axis=1, keepdims=True) - faces
    _, outer, inner = np.intersect1d(edges[lost], edges[kept], return_indices=True)
    start, end = lost[outer // rank], kept[inner // rank]
    share = (beyond[start] / (beyond[start] - beyond[end]))[:, None]
    new_faces = faces[start]
    new_faces[np.arange(len(start)), outer % rank] = face
    new_corners = corners[start] + share * (corners[end] - corners[start])
    return np.vstack([corners[kept], new_corners]), np.vstack([faces[kept], new_faces])


def _spanning_points(space: Space) -> Floats:
    """Points that span the space, as a barycentric spanner begins (Awerbuch and Kleinberg 2004).

    Each direction at right angles to those settled either finds a point, or is flat.
    """
    sizes = np.abs(space._ranges).max(axis=0)
    sizes[sizes == 0] = 1
    found: list[Floats] = []
    unsettled = np.eye(space.dim)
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


def _whitener(design: Design) -> Floats:
    """The (dim, rank) matrix W for which the variance of x is ‖x W‖²."""
    points, weights, rank = design.points, design.weights, design.rank
    sizes = np.abs(points).max(axis=0)
    sizes[sizes == 0] = 1
    weighted = points / sizes * np.sqrt(weights)[:, None]
    _, spreads, axes = np.linalg.svd(weighted, full_matrices=False)
    return np.asarray(axes[:rank].T / spreads[:rank] / sizes[:, None])


def _axis_ends(space: Space, axes: Floats, known: Floats) -> Floats:
    """The furthest points each way along each column of `axes`."""
    thetas = np.vstack([axes.T, -axes.T])
    ends = space.argmax(thetas)
    require_best(thetas, ends, np.vstack([known, ends]))
    return ends
