import itertools

import numpy as np
import pytest


@pytest.fixture
def quadratic():
    """quadratic(levels, factors): the full second-order model on a grid."""

    def build(levels, factors):
        grid = np.array(list(itertools.product(levels, repeat=factors)), dtype=float).T
        products = [a * b for a, b in itertools.combinations_with_replacement(grid, 2)]
        return np.column_stack([np.ones(grid.shape[1]), *grid, *products])

    return build


@pytest.fixture
def one_hot():
    """one_hot(*levels): a full factorial with an intercept, so of less than full rank."""

    def build(*levels):
        runs = np.array(list(itertools.product(*map(range, levels)))).T
        codes = [np.eye(count)[run] for count, run in zip(levels, runs, strict=True)]
        return np.column_stack([np.ones(runs.shape[1]), *codes])

    return build


@pytest.fixture
def largest_variance():
    """largest_variance(arms, weights, directions), by NumPy's pseudo-inverse."""

    def rate(arms, weights, directions):
        root = np.asarray(arms) * np.sqrt(weights / np.sum(weights))[:, None]
        root = np.linalg.qr(root, mode="r")
        return np.max(np.sum((directions @ np.linalg.pinv(root, 1e-13)) ** 2, axis=1))

    return rate


def _shapes(rng):
    gaussian = rng.normal(size=(600, 7))
    return {
        "gaussian": gaussian,
        "sphere": gaussian / np.linalg.norm(gaussian, axis=1, keepdims=True),
        "heavy tails": rng.standard_cauchy(size=(600, 7)),
        "far from the origin": gaussian + 1e3,
        "clustered": np.repeat(gaussian[:12], 50, axis=0) + 1e-2 * gaussian,
        "repeated": np.tile(gaussian[:15], (40, 1)),
        "low rank": gaussian[:, :3] @ rng.normal(size=(3, 11)),
        "fine grid": np.vander(np.linspace(-1, 1, 601), 6),
        "sparse": (rng.random((600, 9)) < 0.15).astype(float),
        "wide": rng.normal(size=(5, 20)),
        "one feature": gaussian[:, :1],
    }


SHAPES = _shapes(np.random.default_rng(0))


@pytest.fixture(params=SHAPES)
def arms(request):
    """Arms of each shape that is hard for some solver."""
    return SHAPES[request.param].copy()
