"""What a batch policy remembers. Records are never changed, only replaced."""

from dataclasses import dataclass, field, replace

import numpy as np

from linbandit_fast._batch.evidence import Evidence
from linbandit_fast._batch.pulls import MOST_PULLS, Batch, extremes
from linbandit_fast._support.checks import Floats, Ints

KEY_LENGTH = 4


@dataclass(frozen=True, eq=False)
class Verdict:
    """What the complete batches have decided. The leader is one of the increasing survivors."""

    survivors: Ints
    leader: int
    gap_bound: float = np.inf
    rejected: str | None = None


@dataclass(frozen=True, eq=False)
class Running:
    """A batch under way: its plan with the rewards so far, and what is `owed` on each row.

    Until it is `finished`, a row's scatter is taken about its origin, which is its first reward.
    `extremes` are those of all results so far.
    """

    batch: Batch
    owed: Ints
    origins: Floats
    extremes: Floats
    order: Ints

    def upcoming(self, n: int) -> Ints:
        """Return the first `n` pulls still owed, or all of them if there are fewer."""
        ends = np.minimum(np.cumsum(self.owed[self.order]), min(n, MOST_PULLS))
        ends[1:] -= ends[:-1].copy()
        return np.repeat(self.batch.rows[self.order], ends)

    def paid(self, rows: Ints, rewards: Floats, name: str) -> "Running":
        """Return this batch with more feedback. Errors call the rows `name`."""
        # An arm's pulls usually come together, so each run of them is looked up once.
        edges = np.concatenate([[True], rows[1:] != rows[:-1], [True]]).nonzero()[0]
        starts, lengths = edges[:-1], edges[1:] - edges[:-1]
        found = np.searchsorted(self.batch.rows[:-1], rows[starts])
        owed = self.owed.copy()
        np.subtract.at(owed, found, lengths)
        if (self.batch.rows[found] != rows[starts]).any() or owed.min() < 0:
            raise ValueError(self._not_owed(rows, name))
        places, origins = found.repeat(lengths), self.origins.copy()
        origins[found[::-1]] = rewards[starts[::-1]]
        origins = np.where(self.owed < self.batch.counts, self.origins, origins)
        sums, scatter = self.batch.sums.copy(), self.batch.scatter.copy()
        # One addition per pull, in order, so the sums do not depend on how feedback was grouped.
        np.add.at(sums, places, rewards)
        errors = origins[found].repeat(lengths)
        errors -= rewards
        np.add.at(scatter, places, np.square(errors, out=errors))
        batch = Batch(self.batch.rows, self.batch.counts, sums, scatter)
        return Running(batch, owed, origins, extremes(self.extremes, rewards), self.order)

    def finished(self) -> Batch:
        """Return the batch, once nothing is owed."""
        batch = self.batch
        scatter = batch.scatter - batch.counts * (batch.means - self.origins) ** 2
        return Batch(batch.rows, batch.counts, batch.sums, np.maximum(scatter, 0))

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
    evidence: Evidence = field(default_factory=Evidence)

    @classmethod
    def fresh(cls, candidates: Ints, rng: np.random.Generator) -> "History":
        """Return the history before any pull, led by a random candidate."""
        key, leader = _key(rng), int(rng.choice(candidates))
        return cls(key, Verdict(candidates, leader, np.inf if len(candidates) > 1 else 0.0))

    def ties(self) -> np.random.Generator:
        """Return the generator that breaks ties after these batches."""
        return np.random.default_rng([*self.key, len(self.batches), 0])

    def ranking(self, scores: Floats) -> Ints:
        """Return the places of `scores` from best to worst, equal ones in random order."""
        return np.lexsort((self.ties().random(len(scores)), -scores))

    def best(self, scores: Floats) -> int:
        """Return the first place in the `ranking`, which seldom needs a generator."""
        tied = (scores == scores[scores.argmax()]).nonzero()[0]
        return int(tied[0] if len(tied) == 1 else self.ranking(scores)[0])

    def start(self, batch: Batch) -> Running:
        """Return `batch` as the next one under way, with all of its pulls owed."""
        origins = np.zeros(len(batch.rows))
        return Running(batch, batch.counts, origins, self.evidence.extremes, self.order(batch))

    def order(self, batch: Batch) -> Ints:
        """Return a random order for the rows of the next batch."""
        rng = np.random.default_rng([*self.key, len(self.batches), 1])
        return rng.permutation(len(batch.rows))

    def reseeded(self, rng: np.random.Generator) -> "History":
        """Return this history with a new key, and the owed pulls in a new order."""
        history = replace(self, key=_key(rng))
        if self.running is None:
            return history
        return replace(
            history, running=replace(self.running, order=history.order(self.running.batch))
        )


def _key(rng: np.random.Generator) -> tuple[int, ...]:
    return tuple(rng.integers(2**32, size=KEY_LENGTH).tolist())
