"""What a batch policy remembers. Records are never changed, only replaced."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from linbandit_fast._models.least_squares import LeastSquares
from linbandit_fast._support.checks import Floats, Ints

# Counts stay exact as floats, and their totals fit an int64. No run gets this far.
MOST_PULLS = 2**53
# Leaves room for sums and least squares without overflow.
LARGEST_REWARD = 1e150
KEY_LENGTH = 4


@dataclass(frozen=True, eq=False)
class Batch:
    """Pulls by arm: increasing `rows`, how often each is pulled, and its total reward.

    `scatter` is each row's sum of squared deviations from its mean, if that is being kept.
    """

    rows: Ints
    counts: Ints
    sums: Floats
    scatter: Floats | None = None

    @classmethod
    def planned(cls, rows: Ints, counts: Ints) -> "Batch":
        """Return the batch that pulls each of the increasing `rows` `counts` times, maybe none."""
        pulled = np.flatnonzero(counts)
        return cls(rows[pulled], counts[pulled], np.zeros(len(pulled)))

    @classmethod
    def tallied(cls, rows: Ints, counts: Ints, sums: Floats) -> "Batch":
        """Return the batch of these entries, which may come in any order and repeat rows."""
        distinct, places = np.unique(rows, return_inverse=True)
        totals = np.zeros(len(distinct), dtype=np.int64)
        np.add.at(totals, places, counts)
        return cls(distinct, totals, np.bincount(places, sums).astype(np.float64))

    @classmethod
    def of_pulls(cls, rows: Ints, rewards: Floats) -> "Batch":
        """Return the batch of these single pulls, with their scatter."""
        batch = cls.tallied(rows, np.ones_like(rows), rewards)
        places = np.searchsorted(batch.rows, rows)
        deviations = rewards - (batch.sums / batch.counts)[places]
        return replace(batch, scatter=np.bincount(places, deviations**2).astype(np.float64))

    @classmethod
    def pooled(cls, batches: Sequence["Batch"]) -> "Batch":
        """Return all the pulls of one or more batches as one."""
        return cls.tallied(
            np.concatenate([batch.rows for batch in batches]),
            np.concatenate([batch.counts for batch in batches]),
            np.concatenate([batch.sums for batch in batches]),
        )

    @property
    def size(self) -> int:
        """The number of pulls."""
        return int(self.counts.sum())

    def scatter_added_to(self, counts: Ints, sums: Floats) -> Floats:
        """Return what this batch adds to the scatter of earlier pulls of the same rows."""
        assert self.scatter is not None
        shift = self.sums / self.counts - sums / np.maximum(counts, 1)
        added: Floats = self.scatter + counts / (counts + self.counts) * self.counts * shift**2
        return added

    def fit(self, points: Floats) -> LeastSquares:
        """Return least squares on this batch alone, whose rows lie at `points`."""
        return LeastSquares(points, self.counts, self.sums)


@dataclass(frozen=True, eq=False)
class Verdict:
    """What the complete batches have decided. The leader is one of the increasing survivors."""

    survivors: Ints
    leader: int
    gap_bound: float = np.inf
    misfit: bool = False


@dataclass(frozen=True, eq=False)
class Running:
    """A batch under way: its plan with the rewards so far, and what is `owed` on each row."""

    batch: Batch
    owed: Ints
    order: Ints

    def upcoming(self, n: int) -> Ints:
        """Return the first `n` pulls still owed, or all of them if there are fewer."""
        ends = np.minimum(np.cumsum(self.owed[self.order]), min(n, MOST_PULLS))
        ends[1:] -= ends[:-1].copy()
        return np.repeat(self.batch.rows[self.order], ends)

    def paid(self, rows: Ints, rewards: Floats, name: str) -> "Running":
        """Return this batch with more feedback. Errors call the rows `name`."""
        places = np.searchsorted(self.batch.rows[:-1], rows)
        planned = self.batch.rows[places] == rows
        owed = self.owed - np.bincount(places, minlength=len(self.owed))
        if not planned.all() or owed.min() < 0:
            raise ValueError(self._not_owed(rows, name))
        sums = self.batch.sums.copy()
        # One addition per pull, in order, so the sums do not depend on how feedback was grouped.
        np.add.at(sums, places, rewards)
        if (scatter := self.batch.scatter) is not None:
            new, scatter = Batch.of_pulls(places, rewards), scatter.copy()
            earlier = (self.batch.counts - self.owed)[new.rows], self.batch.sums[new.rows]
            scatter[new.rows] += new.scatter_added_to(*earlier)
        return Running(Batch(self.batch.rows, self.batch.counts, sums, scatter), owed, self.order)

    def _not_owed(self, rows: Ints, name: str) -> str:
        owed = dict(zip(self.batch.rows.tolist(), self.owed.tolist(), strict=True))
        for place, row in enumerate(rows.tolist()):
            owed[row] = owed.get(row, 0) - 1
            if owed[row] < 0:
                where = "" if name == "arm" else f"row {place}: "
                break
        return (
            f"{where}{name} must be owed, but this batch owes no further pull of arm {row}; "
            "report each pull that select() or select_many() asks for once, and no others"
        )


@dataclass(frozen=True, eq=False)
class History:
    """All that changes in a batch policy, so that one assignment applies a call or none of it.

    Random draws come from `key` and the batch number, so there is no generator to roll back.
    """

    key: tuple[int, ...]
    verdict: Verdict
    batches: tuple[Batch, ...] = ()
    running: Running | None = None

    @classmethod
    def fresh(cls, candidates: Ints, rng: np.random.Generator) -> "History":
        """Return the history before any pull, led by a random candidate."""
        key, leader = _key(rng), int(rng.choice(candidates))
        return cls(key, Verdict(candidates, leader, np.inf if len(candidates) > 1 else 0.0))

    def ties(self) -> np.random.Generator:
        """Return the generator that breaks ties after these batches."""
        return np.random.default_rng([*self.key, len(self.batches), 0])

    def start(self, batch: Batch, owed: Ints) -> Running:
        """Return `batch` as the next one under way, with its arms in random order."""
        rng = np.random.default_rng([*self.key, len(self.batches), 1])
        return Running(batch, owed, rng.permutation(len(owed)))

    def reseeded(self, rng: np.random.Generator) -> "History":
        """Return this history with a new key, and the owed pulls in a new order."""
        history = replace(self, key=_key(rng))
        if self.running is None:
            return history
        return replace(history, running=history.start(self.running.batch, self.running.owed))


def _key(rng: np.random.Generator) -> tuple[int, ...]:
    return tuple(rng.integers(2**32, size=KEY_LENGTH).tolist())


def ranking(scores: Floats, ties: np.random.Generator) -> Ints:
    """Return the places of `scores` from best to worst, equal ones in random order."""
    return np.lexsort((ties.random(len(scores)), -scores))
