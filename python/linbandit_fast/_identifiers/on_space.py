"""A static design on a space, whose few points stand for all of its arms.

The proof is in docs/methods/guarantees.md.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linbandit_fast._arms.spaces import SLACK, Space
from linbandit_fast._batch.noise import NoiseScale
from linbandit_fast._batch.phased_elimination import whole_pulls
from linbandit_fast._batch.pulls import Batch
from linbandit_fast._design import g_optimal_design, size_for
from linbandit_fast._identifiers.batch_identifier import checked_budget
from linbandit_fast._saving import Saved
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints

# While the noise is unknown, the first batch has about this many repeats, and each later one
# multiplies the pulls by at most this.
_FIRST_REPEATS, _GROWTH = 30, 4


@dataclass(frozen=True, eq=False)
class SpaceSearch:
    """The design's `points` and `weights`, and the counts of the `first` batch.

    `unit` pulls in those proportions find an arm within one standard deviation of the best.
    """

    space: Space
    points: Floats
    weights: Floats
    first: Ints
    unit: float

    @classmethod
    def planned(
        cls, space: Space, epsilon: float, noise: NoiseScale, budget: int | None
    ) -> SpaceSearch:
        """Solve the design. With a budget or a given noise, the first batch is the only one."""
        if budget is None and epsilon == 0:
            raise ValueError("on a space, give a positive epsilon or a budget")
        design = g_optimal_design(space)
        if budget is not None:
            first = design.round(checked_budget(budget, design.rank))
        elif noise.given:
            first = design.round(size_for(design, epsilon, noise.delta, noise.given))
        else:
            first = _at_least_twice(whole_pulls((design.rank + _FIRST_REPEATS) * design.weights))
        # So many pulls lose nothing to rounding.
        unit = size_for(design, 0.01, noise.delta, 1.0) * 0.01**2
        return cls(space, design.points, design.weights, first, unit)

    @classmethod
    def restored(cls, saved: Saved, points: Floats) -> SpaceSearch:
        """Return what `fields` gave. The design is not solved again, as it might differ."""
        space, shape = saved.object("space", Space), (len(points),)
        weights, first = saved.array("weights", shape), saved.array("first", shape, np.int64)
        if space.dim != points.shape[1] or weights.min() <= 0 or first.min() < 0 or not first.any():
            raise ValueError("space, weights and first must be those of a design on the arms")
        return cls(space, points, weights, first, checks.positive(saved["unit"], "unit"))

    def fields(self) -> dict[str, Any]:
        """Return what is saved, besides the points."""
        return {name: getattr(self, name) for name in ("space", "weights", "first", "unit")}

    def plan(self, pulls: Batch, noise_to_margin: float) -> Batch:
        """Return the next batch, towards the pulls that the noise in use calls for."""
        rows = np.arange(len(self.points))
        if pulls.size == 0:
            return Batch.planned(rows, self.first)
        size = min(self._needed(noise_to_margin), _GROWTH * pulls.size)
        wanted = whole_pulls(size * self.weights) - pulls.at(rows)[0]
        return Batch.planned(rows, _at_least_twice(wanted))

    def is_enough(self, pulls: Batch, noise_to_margin: float) -> bool:
        """Whether every point has had its share of the pulls that the noise in use calls for."""
        counts, _ = pulls.at(np.arange(len(self.points)))
        return bool((counts >= self._needed(noise_to_margin) * self.weights).all())

    def best(self, pulls: Batch) -> Floats:
        """Return the point of the space that is best under least squares."""
        theta = pulls.fit(self.points[pulls.rows] / self._scales).theta / self._scales
        return self.space.argmax(theta)

    def rows_of(self, vectors: Floats, name: str) -> Ints:
        """Return the row of each vector among the points, allowing for rounding."""
        axis = np.random.default_rng(0).normal(size=self.space.dim) / self._scales
        order = np.argsort(places := self.points @ axis)
        between = (places[order[1:]] + places[order[:-1]]) / 2
        rows: Ints = order[np.searchsorted(between, vectors @ axis)]
        if (far := np.abs(vectors - self.points[rows]) > SLACK * self._scales).any():
            where = "" if name == "arm" else f"row {far.any(axis=1).argmax()}: "
            raise ValueError(f"{where}{name} must be a vector that select() or select_many() gave")
        return rows

    def _needed(self, noise_to_margin: float) -> float:
        return self.unit * noise_to_margin * noise_to_margin

    @cached_property
    def _scales(self) -> Floats:
        sizes = np.abs(self.points).max(axis=0)
        return np.where(sizes > 0, sizes, 1.0)


def _at_least_twice(counts: Ints) -> Ints:
    """Only repeats may then bound the noise, and they are independent of the estimate."""
    return np.where(counts > 0, np.maximum(counts, 2), 0)
