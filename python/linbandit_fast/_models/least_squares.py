"""Least squares without a prior, which is what the batch methods' guarantees are about."""

import numpy as np

from linbandit_fast._support.checks import Floats, Ints

# A singular value this far under the largest is rounding error, not a measured direction.
_RANK_TOLERANCE = 1e-11
# A direction is in the span when no more than this share of its length lies outside.
_SPAN_TOLERANCE = 1e-8


class LeastSquares:
    """The fit to `counts[a]` pulls of each `points[a]`, whose rewards add up to `sums[a]`.

    The points should be well scaled, as `span_coordinates` makes them. They need not span.
    """

    def __init__(self, points: Floats, counts: Ints | Floats, sums: Floats) -> None:
        root = np.sqrt(counts)
        # Factoring the points, and not A = sum of x x^T, keeps the condition number unsquared.
        left, singular, right = np.linalg.svd(points * root[:, None], full_matrices=False)
        self.rank = int(np.count_nonzero(singular > _RANK_TOLERANCE * singular[:1]))
        self._singular = singular[: self.rank]
        self._basis = np.ascontiguousarray(right[: self.rank].T)
        self.theta: Floats = self._basis @ ((sums / root) @ left[:, : self.rank] / self._singular)

    def whiten(self, directions: Floats) -> Floats:
        """Map directions in the span to vectors whose length is their standard error over sigma."""
        whitened: Floats = directions @ self._basis / self._singular
        return whitened

    def variance(self, directions: Floats) -> Floats:
        """Return y^T A^+ y for each direction y, or infinity where y is outside the span."""
        along = directions @ self._basis
        variance = squared_norms(along / self._singular)
        if self.rank < directions.shape[1]:
            outside = squared_norms(directions - along @ self._basis.T)
            variance[outside > _SPAN_TOLERANCE**2 * squared_norms(directions)] = np.inf
        return variance


def squared_norms(vectors: Floats) -> Floats:
    """Return the squared length of each row."""
    norms: Floats = np.einsum("ij,ij->i", vectors, vectors)
    return norms
