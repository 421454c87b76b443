"""Results pooled by row, and the changes of scale that a model needs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from linbandit_fast._support.checks import Floats, Ints

# Results more skewed than this are put on a log scale, with the first of these offsets, as shares
# of their range, that brings the skewness under it.
_MOST_SKEWNESS, _OFFSETS = 1.0, (0.3, 0.1, 0.03, 0.01)
# The skewness of fewer rows than this is mostly chance.
_FEWEST_FOR_SKEWNESS = 30
# Results far below the rest hide the differences near the best from the start, and little is lost
# by drawing them in wrongly, so that needs fewer.
_FEWEST_FOR_LOW_TAIL = 5


@dataclass(frozen=True, eq=False)
class Results:
    """Distinct `rows`, with the number of results on each, their mean and their scatter."""

    rows: Ints
    counts: Ints
    means: Floats
    scatter: Floats  # the sum of squared deviations from the row's mean

    @classmethod
    def pooled(cls, rows: Ints, results: Floats) -> Results:
        """Return single `results` on `rows`, which may repeat."""
        distinct, places, counts = np.unique(rows, return_inverse=True, return_counts=True)
        means = np.bincount(places, results) / counts
        scatter = np.bincount(places, (results - means[places]) ** 2)
        return cls(distinct, counts, means, scatter.astype(np.float64))

    def __getitem__(self, some: slice | Ints) -> Results:
        return Results(self.rows[some], self.counts[some], self.means[some], self.scatter[some])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def total(self) -> float:
        """The number of single results."""
        return float(self.counts.sum(dtype=float))

    def centre_and_scale(self) -> tuple[float, float]:
        """Return the mean and the standard deviation of the single results; 1 if they are equal."""
        centre = self.counts @ self.means / self.total
        squares = self.counts @ (self.means - centre) ** 2 + self.scatter.sum()
        return float(centre), float(np.sqrt(squares / self.total)) or 1.0

    def rescaled(self, centre: float, scale: float) -> Results:
        """Return the results less `centre`, over `scale`."""
        means, scatter = (self.means - centre) / scale, self.scatter / scale / scale
        return Results(self.rows, self.counts, means, scatter)

    def unskewed(self) -> Results:
        """Return these results on a log scale if a few lie far from the rest, or else themselves.

        Effects then tend to multiply, and the differences among the rest say which they are.
        """
        skewness = _skewness(self.means)
        if len(self) >= _FEWEST_FOR_LOW_TAIL and skewness < -_MOST_SKEWNESS:
            depths = self.means.max() - self.means
            # The floor keeps differences of rounding from being stretched, and squares in range.
            depths += max(np.quantile(depths[depths > 0], 0.25), 1e-9 * depths.max())
            return Results(self.rows, self.counts, -np.log(depths), self.scatter / depths**2)
        if len(self) < _FEWEST_FOR_SKEWNESS or skewness <= _MOST_SKEWNESS:
            return self
        heights = self.means - self.means.min()
        for offset in _OFFSETS:
            shifted = heights + offset * heights.max()
            if _skewness(np.log(shifted)) <= _MOST_SKEWNESS:
                break
        return Results(self.rows, self.counts, np.log(shifted), self.scatter / shifted**2)


def _skewness(values: Floats) -> float:
    deviations = (values - values.mean()) / (np.ptp(values) or 1.0)
    return float(np.mean(deviations**3) / (np.mean(deviations**2) or 1.0) ** 1.5)
