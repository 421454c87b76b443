"""The arms as identifiers see them: active, distinct, and in coordinates of their span."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._batch.evidence import Evidence, Squares
from linbandit_fast._batch.noise import NoiseScale
from linbandit_fast._batch.pulls import Batch
from linbandit_fast._batch.refutation import Refutation, refute_model, refute_noise
from linbandit_fast._design import span_coordinates
from linbandit_fast._models.interactions.factors import first_of_each
from linbandit_fast._models.least_squares import LeastSquares
from linbandit_fast._support.checks import Floats, Ints


class DistinctArms:
    """Identical arms count as one, for which the lowest of their rows stands.

    `rows` holds those rows in increasing order, and `points` their coordinates, which `place`
    gave to the features of the rows `placed`.
    """

    def __init__(
        self,
        features: NDArray[Any],
        active: NDArray[np.bool_],
        place: Callable[[Floats], Floats] = span_coordinates,
    ) -> None:
        rows = np.flatnonzero(active)
        firsts, groups = _group(features[rows])
        self.placed: Ints = rows[firsts]
        points = place(features[self.placed])
        # Arms that differ only below the rank tolerance can land on one point.
        apart, merged = _group(points)
        self.rows: Ints = self.placed[apart]
        self.points: Floats = points[apart]
        self.rank: int = points.shape[1]
        self._places = np.full(len(active), -1)
        self._places[rows] = merged[groups]
        self._fits: WeakKeyDictionary[Batch, LeastSquares] = WeakKeyDictionary()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fits": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _fits=WeakKeyDictionary())

    def at(self, rows: Ints | int) -> Floats:
        """Return the coordinates of active rows."""
        points: Floats = self.points[self._places[rows]]
        return points

    def with_twins(self, rows: Ints) -> Ints:
        """Return every active row that is identical to one of `rows`."""
        return np.flatnonzero(np.isin(self._places, self._places[rows]))

    def fit(self, batch: Batch) -> LeastSquares:
        """Return least squares on `batch`, which is remembered for as long as the batch lives."""
        if (fit := self._fits.get(batch)) is None:
            fit = self._fits[batch] = batch.fit(self.at(batch.rows))
        return fit

    def misfit(self, batch: Batch) -> Squares:
        """Return what the linear model leaves of the averages of `batch`."""
        if (freedom := len(batch.rows) - (fit := self.fit(batch)).rank) == 0:
            return Squares()
        errors = batch.means - self.at(batch.rows) @ fit.theta
        return Squares(float(batch.counts @ errors**2), freedom)

    def refute(self, evidence: Evidence, noise: NoiseScale) -> Refutation | None:
        """Test the noise and then the linear model, since too much noise would fail both."""
        pulls = evidence.pulls
        return refute_noise(evidence, noise, len(self._places)) or refute_model(
            evidence, noise, self.at(pulls.rows), self.fit(pulls)
        )


def _group(vectors: Floats) -> tuple[Ints, Ints]:
    """Return the increasing places of the first of each distinct vector, and each one's group."""
    if vectors.shape[1] == 0:
        return np.zeros(1, dtype=np.int64), np.zeros(len(vectors), dtype=np.int64)
    # Comparing rows as bytes is quick; adding zero first turns -0.0 into 0.0.
    return first_of_each(np.ascontiguousarray(vectors + 0.0).view(f"V{vectors[0].nbytes}").ravel())
