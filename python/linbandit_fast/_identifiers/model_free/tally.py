"""Each arm's results so far, and which of them may count towards its lower bound."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from linbandit_fast._batch.pulls import Batch
from linbandit_fast._support.checks import Floats, Ints


@dataclass(frozen=True, eq=False)
class Pulls:
    """For every arm: its number of results, their sum, and their squared deviations' sum."""

    counts: Ints
    sums: Floats
    scatter: Floats

    @property
    def means(self) -> Floats:
        """Each arm's average, or 0 if it has no result."""
        return self.sums / np.maximum(self.counts, 1)

    def plus(self, batch: Batch, among: Ints | slice = slice(None)) -> Pulls:
        """Return these pulls with those at the places `among` in `batch`."""
        counts, sums, scatter = self.counts.copy(), self.sums.copy(), self.scatter.copy()
        rows = batch.rows[among]
        scatter[rows] += batch.scatter_added_to(counts[batch.rows], sums[batch.rows])[among]
        counts[rows] += batch.counts[among]
        sums[rows] += batch.sums[among]
        return Pulls(counts, sums, scatter)


@dataclass(frozen=True, eq=False)
class Tally:
    """`every` pull, and those `counted`: an arm's pulls from the batch that nominated it onwards.

    `nominations` is k for the k-th arm to be nominated, and 0 for the others.
    """

    every: Pulls
    counted: Pulls
    nominations: Ints

    @classmethod
    def empty(cls, arms: int) -> Tally:
        """Return the tally before any pull."""
        none = Pulls(np.zeros(arms, dtype=np.int64), np.zeros(arms), np.zeros(arms))
        return cls(none, none, none.counts)

    def after(self, batch: Batch) -> Tally:
        """Add a batch. It nominates, in row order, its arms that now have two pulls or more.

        That is known before the batch is run, so no result that led to a nomination is counted.
        """
        every, nominations = self.every.plus(batch), self.nominations.copy()
        repeated = np.flatnonzero(every.counts[batch.rows] >= 2)
        new = batch.rows[repeated][nominations[batch.rows[repeated]] == 0]
        nominations[new] = nominations.max() + 1 + np.arange(len(new))
        return Tally(every, self.counted.plus(batch, repeated), nominations)

    def with_unordered(self, results: Batch) -> Tally:
        """Add results of unknown order. Any may have led to another, so none is counted."""
        return Tally(self.every.plus(results), self.counted, self.nominations)
