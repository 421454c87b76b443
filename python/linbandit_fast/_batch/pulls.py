"""Pulls, summed by arm."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from linbandit_fast._models.least_squares import LeastSquares
from linbandit_fast._support.checks import Floats, Ints

# Counts stay exact as floats, and their totals fit an int64. No run gets this far.
MOST_PULLS = 2**53
# Leaves room for sums and least squares without overflow.
LARGEST_REWARD = 1e150
# Results with no more distinct values than this are taken for clicks or grades.
FEW_VALUES = 3


@dataclass(frozen=True, eq=False)
class Batch:
    """Increasing `rows`, how often each is pulled, its total reward, and its `scatter`.

    That is the sum of its rewards' squared deviations from their mean.
    """

    rows: Ints
    counts: Ints
    sums: Floats
    scatter: Floats

    @classmethod
    def empty(cls) -> Batch:
        """Return a batch of no pulls."""
        none = np.empty(0, dtype=np.int64)
        return cls.planned(none, none)

    @classmethod
    def planned(cls, rows: Ints, counts: Ints) -> Batch:
        """Return the batch that pulls each of the increasing `rows` `counts` times, maybe none."""
        pulled = counts.nonzero()[0]
        zeros = np.zeros(len(pulled))
        return cls(rows[pulled], counts[pulled], zeros, zeros)

    @classmethod
    def of_pulls(cls, rows: Ints, rewards: Floats) -> Batch:
        """Return the batch of one or more single pulls, which may come in any order."""
        counts, sums = np.bincount(rows), np.bincount(rows, rewards).astype(np.float64)
        deviations = rewards - (sums / np.maximum(counts, 1))[rows]
        scatter, pulled = np.bincount(rows, deviations**2).astype(np.float64), counts.nonzero()[0]
        return cls(pulled, counts[pulled], sums[pulled], scatter[pulled])

    @property
    def size(self) -> int:
        """The number of pulls."""
        return int(self.counts.sum())

    @property
    def means(self) -> Floats:
        """Each row's average reward."""
        return self.sums / self.counts

    def at(self, rows: Ints) -> tuple[Ints, Floats]:
        """Return the counts and sums of any rows, which are 0 for one that is not pulled."""
        if len(self.rows) == 0:
            return np.zeros(len(rows), dtype=np.int64), np.zeros(len(rows))
        places = np.searchsorted(self.rows[:-1], rows)
        pulled = self.rows[places] == rows
        return self.counts[places] * pulled, self.sums[places] * pulled

    def plus(self, later: Batch) -> Batch:
        """Return these pulls and the `later` ones as one batch."""
        if len(self.rows) == 0:
            return later
        if self.rows.tobytes() == later.rows.tobytes():
            scatter = self.scatter + later.scatter_added_to(self.counts, self.sums)
            return Batch(self.rows, self.counts + later.counts, self.sums + later.sums, scatter)
        rows = np.union1d(self.rows, later.rows)
        (counts, sums), scatter = self.at(rows), np.zeros(len(rows))
        scatter[np.searchsorted(rows, self.rows)] = self.scatter
        places = np.searchsorted(rows, later.rows)
        scatter[places] += later.scatter_added_to(counts[places], sums[places])
        counts[places] += later.counts
        sums[places] += later.sums
        return Batch(rows, counts, sums, scatter)

    def scatter_added_to(self, counts: Ints, sums: Floats) -> Floats:
        """Return what this batch adds to the scatter of earlier pulls of the same rows."""
        shift = self.means - sums / np.maximum(counts, 1)
        added: Floats = self.scatter + counts / (counts + self.counts) * self.counts * shift**2
        return added

    def fit(self, points: Floats) -> LeastSquares:
        """Return least squares on this batch alone, whose rows lie at `points`."""
        return LeastSquares(points, self.counts, self.sums)


def extremes(known: Floats, values: Floats) -> Floats:
    """Return the distinct values among these and those `known`, in order, while there are few.

    Once there are more, the least and the greatest stand twice each, and that is all that is kept.
    """
    # Measurements show at once that they are many, which saves sorting them all.
    for some in values[: 2 * FEW_VALUES], values:
        if len(known) <= FEW_VALUES:
            known = np.union1d(known, some)
    if len(known) <= FEW_VALUES:
        return known
    low, high = values.min(initial=known[0]), values.max(initial=known[-1])
    return np.array([low, low, high, high])
