"""The arms as identifiers see them: active, distinct, and in coordinates of their span."""

import numpy as np

from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._design import span_coordinates
from linbandit_fast._models.interactions.factors import first_of_each
from linbandit_fast._support.checks import Floats, Ints


class DistinctArms:
    """Identical arms count as one, for which the lowest of their rows stands.

    `rows` holds those rows in increasing order, and `points` their coordinates.
    """

    def __init__(self, arms: ArmSet) -> None:
        active = np.flatnonzero(arms.active)
        firsts, groups = _group(arms.features[active])
        points = span_coordinates(arms.features[active[firsts]])
        # Arms that differ only below the rank tolerance can land on one point.
        apart, merged = _group(points)
        self.rows: Ints = active[firsts[apart]]
        self.points: Floats = points[apart]
        self.rank: int = points.shape[1]
        self._places = np.full(len(arms), -1)
        self._places[active] = merged[groups]

    def at(self, rows: Ints | int) -> Floats:
        """Return the coordinates of active rows."""
        points: Floats = self.points[self._places[rows]]
        return points

    def with_twins(self, rows: Ints) -> Ints:
        """Return every active row that is identical to one of `rows`."""
        return np.flatnonzero(np.isin(self._places, self._places[rows]))


def _group(vectors: Floats) -> tuple[Ints, Ints]:
    """Return the increasing places of the first of each distinct vector, and each one's group."""
    if vectors.shape[1] == 0:
        return np.zeros(1, dtype=np.int64), np.zeros(len(vectors), dtype=np.int64)
    # Comparing rows as bytes is quick; adding zero first turns -0.0 into 0.0.
    return first_of_each(np.ascontiguousarray(vectors + 0.0).view(f"V{vectors[0].nbytes}").ravel())
