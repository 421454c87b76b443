"""The stopping rule that pools batches. Its proof is in docs/identification.md."""

import math

import numpy as np

from linbandit_fast._checks import Floats, Ints
from linbandit_fast._design import g_optimal_design
from linbandit_fast._identifiers.distinct_arms import DistinctArms
from linbandit_fast._least_squares import LeastSquares
from linbandit_fast._policies.batch_records import Batch, History, Verdict, ranking

# A pair's bound is tightest after about ten times this many G-optimal pulls per dimension.
TUNING_PULLS = 100
# Each batch adds this share to the pulls so far.
GROWTH = 0.25


class GapRule:
    """Anytime lower bounds on the leader's gaps, and the verdict that follows from them."""

    def __init__(self, arms: DistinctArms, delta: float, noise_sd: float) -> None:
        self._arms = arms
        self._noise_sd = noise_sd
        self._log_odds = math.log(len(arms.rows) - 1) - math.log(delta)
        self.g_design = g_optimal_design(arms.points, tolerance=1e-2)
        support = self.g_design.support
        pulls = TUNING_PULLS * arms.rank * self.g_design.weights[support]
        self._tuning = LeastSquares(arms.points[support], pulls, np.zeros(len(support)))
        self._fits: dict[Batch, LeastSquares] = {}
        self._pooled: tuple[Batch, Batch, LeastSquares] | None = None

    def __getstate__(self) -> dict[str, object]:
        # The fits follow from the batches, and another thread may be adding to them.
        return {**vars(self), "_fits": {}, "_pooled": None}

    def judge(self, history: History) -> Verdict:
        """Choose the leader, drop the arms that it has beaten, and bound its gap."""
        survivors, leader = history.verdict.survivors, self.leader(history)
        rivals = survivors[survivors != leader]
        low = self.low(history, leader, rivals)
        beaten = np.isin(survivors, rivals[low > 0])
        return Verdict(survivors[~beaten], leader, max(0.0, -float(low.min())))

    def leader(self, history: History) -> int:
        """Return the survivor that is best under least squares on all the data."""
        survivors = history.verdict.survivors
        _, fit = self.pooled(history)
        return int(survivors[ranking(self._arms.at(survivors) @ fit.theta, history.ties())[0]])

    def low(self, history: History, leader: int, rivals: Ints) -> Floats:
        """Return a lower bound on how far `leader` is ahead of each rival."""
        directions = self._arms.at(leader) - self._arms.at(rivals)
        # The bound is proportional to the direction, so rescaling keeps tiny ones from underflow.
        scales = np.abs(directions).max(axis=1)
        directions /= scales[:, None]

        # S, W and rho of the proof, each times sigma squared.
        s, w = np.zeros((2, len(rivals)))
        for batch in history.batches:
            fit = self._fit(batch)
            precision = 1 / fit.variance(directions)
            s += precision * (directions @ fit.theta)
            w += precision
        rho = 1 / self._tuning.variance(directions)

        level = np.logaddexp(0, np.log1p(w / rho) / 2 + self._log_odds) - math.log(2)
        margin = s - self._noise_sd * np.sqrt(2 * (w + rho) * level)
        return np.divide(scales * margin, w, out=np.full(len(w), -np.inf), where=w > 0)

    def batch_size(self, history: History) -> int:
        """Return the size of the next batch."""
        return max(2 * self._arms.rank, math.ceil(GROWTH * history.pulls))

    def pooled(self, history: History) -> tuple[Batch, LeastSquares]:
        """Return all the pulls of one or more batches, and least squares on them."""
        known = self._pooled
        if known is None or known[0] is not history.batches[-1]:
            pulls = Batch.pooled(history.batches)
            known = self._pooled = history.batches[-1], pulls, pulls.fit(self._arms.at(pulls.rows))
        return known[1:]

    def _fit(self, batch: Batch) -> LeastSquares:
        if batch not in self._fits:
            self._fits[batch] = batch.fit(self._arms.at(batch.rows))
        return self._fits[batch]
