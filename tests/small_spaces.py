"""Spaces that are small enough to list, each with its list, which is written out independently."""

import itertools

import numpy as np

import linbandit_fast as lb


def subsets(n, k):
    return np.array([x for x in itertools.product([0.0, 1.0], repeat=n) if sum(x) == k])


def product(sizes):
    return np.array([np.concatenate(parts) for parts in itertools.product(*map(np.eye, sizes))])


def box(low, high):
    return np.array([*itertools.product(*zip(low, high, strict=True))], dtype=float)


def vertices(A, b):
    """Each point at which `dim` constraints bind and none is broken."""
    A, b = np.array(A, float), np.array(b, float)
    bases = (list(rows) for rows in itertools.combinations(range(len(A)), A.shape[1]))
    found = [np.linalg.solve(A[rows], b[rows]) for rows in bases if np.linalg.det(A[rows])]
    return np.array([x for x in found if (A @ x <= b + 1e-9).all()])


def oracle(points):
    return lb.spaces.Oracle(lambda theta: points[np.argmax(points @ theta)], points.shape[1])


# Three shares from 0.1 to 0.6 that sum to 1, so the polytope is flat.
MIXTURE = np.r_[np.eye(3), -np.eye(3), [[1, 1, 1], [-1, -1, -1]]], [0.6] * 3 + [-0.1] * 3 + [1, -1]
WEDGE = [[-1, 0, 0], [0, -1, 0], [0, 0, -1], [1, 2, 1], [3, 1, 0]], [1, 0, 0.5, 4, 5]
CLOUD = np.random.default_rng(0).normal(size=(25, 4))

SMALL = {
    "centred box": (lb.spaces.Box([-1, -2, -3], [1, 2, 3]), box([-1, -2, -3], [1, 2, 3])),
    "flat box": (lb.spaces.Box([0, 2, -1], [1, 2, 3]), box([0, 2, -1], [1, 2, 3])),
    "subsets": (lb.spaces.Subsets(7, 3), subsets(7, 3)),
    "one subset": (lb.spaces.Subsets(3, 3), subsets(3, 3)),
    "product": (lb.spaces.Product([3, 1, 4, 2]), product([3, 1, 4, 2])),
    "mixture": (lb.spaces.Polytope(*MIXTURE), vertices(*MIXTURE)),
    "wedge": (lb.spaces.Polytope(*WEDGE), vertices(*WEDGE)),
    "oracle": (oracle(CLOUD), CLOUD),
    "oracle of lower rank": (oracle(product([2, 3])), product([2, 3])),
}
