"""Sums over all complete batches, extended rather than redone when a batch is added."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linbandit_fast._batch.records import Batch
from linbandit_fast._blocks.least_squares import LeastSquares
from linbandit_fast._checks import Floats
from linbandit_fast._identifiers.distinct_arms import DistinctArms


class Reach(NamedTuple):
    """How many batches a remembered result covers, and the last of them."""

    length: int = 0
    last: Batch | None = None

    def begins(self, batches: Sequence[Batch]) -> bool:
        """Whether `batches` begin with those. They may not, after an interrupted call."""
        return 0 < self.length <= len(batches) and batches[self.length - 1] is self.last


class Evidence:
    """Every result is a function of its arguments, to the last bit, whatever is remembered.

    Each sum adds the batches in order, so a reloaded search makes the same plans as the original.
    """

    def __init__(self, arms: DistinctArms) -> None:
        self._arms = arms
        self._fits: dict[Batch, LeastSquares] = {}
        self._pooled: tuple[Reach, Batch, LeastSquares] | None = None
        self._sums: dict[int, tuple[Reach, Floats, Floats]] = {}
        self._rivals = 0

    def __reduce__(self) -> tuple[type["Evidence"], tuple[DistinctArms]]:
        # A copy starts empty, since another thread may be adding to what is remembered.
        return Evidence, (self._arms,)

    def pooled(self, batches: Sequence[Batch]) -> tuple[Batch, LeastSquares]:
        """Return all the pulls of one or more batches, and least squares on them."""
        parts = batches
        if (known := self._pooled) and known[0].begins(batches):
            if known[0].length == len(batches):
                return known[1:]
            parts = [known[1], *batches[known[0].length :]]
        pulls = Batch.pooled(parts)
        fit = pulls.fit(self._arms.at(pulls.rows))
        self._pooled = Reach(len(batches), batches[-1]), pulls, fit
        return pulls, fit

    def gap_sums(
        self, batches: Sequence[Batch], leader: int, directions: Floats
    ) -> tuple[Floats, Floats]:
        """Return S and W, times sigma squared, for the directions from the survivors to `leader`.

        Survivors are only ever dropped, so the same number of them means the same ones.
        """
        if len(directions) != self._rivals:
            self._sums, self._rivals = {}, len(directions)
        known = self._sums.get(leader)
        if known is None or not known[0].begins(batches):
            known = Reach(), np.zeros(len(directions)), np.zeros(len(directions))
        reach, s, w = known
        for batch in batches[reach.length :]:
            if batch not in self._fits:
                self._fits[batch] = batch.fit(self._arms.at(batch.rows))
            fit = self._fits[batch]
            precision = 1 / fit.variance(directions)
            s, w = s + precision * (directions @ fit.theta), w + precision
        self._sums[leader] = Reach(len(batches), batches[-1]), s, w
        return s, w
