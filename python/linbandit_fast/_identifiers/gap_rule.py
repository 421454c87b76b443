"""The stopping rule that pools batches. Its proof is in docs/identification.md."""

import math
from functools import cache, partial

import numpy as np

from linbandit_fast._batch.records import Batch, History, Verdict, ranking
from linbandit_fast._design import g_optimal_design, xy_optimal_design
from linbandit_fast._identifiers.distinct_arms import DistinctArms
from linbandit_fast._models.least_squares import LeastSquares
from linbandit_fast._support.checks import Floats, Ints

# The guarantee holds for any values of these; they were tuned for cost on a range of problems.
# Rho is the precision that G-optimal pulls would give a pair, from this few to this many per
# dimension. A bound is tightest where W is about ten times rho.
FEWEST_TUNING_PULLS, MOST_TUNING_PULLS = 0.5, 50.0
GROWTH = 0.15


def radius(w: Floats, rho: Floats | float, log_odds: Floats | float) -> Floats:
    """Return what a sum of unit noise, of variance `w`, ever passes with chance exp(-log_odds)."""
    level = np.logaddexp(0, np.log1p(w / rho) / 2 + log_odds) - math.log(2)
    return np.sqrt(2 * (w + rho) * level)


def design_tolerance(rank: int) -> float:
    """Return how exactly to solve a design. Any batch is valid, and large designs are slow."""
    return min(max(0.01, rank / 1000), 0.5)


class GapRule:
    """Anytime lower bounds on the leader's gaps, and the verdict that follows from them.

    Sums are remembered with the batches that they cover, and extended in order. So every result
    is a function of its arguments to the last bit, after a reload or an interrupted call too.
    """

    def __init__(
        self, arms: DistinctArms, delta: float, epsilon: float, noise_sd: float, share: float = 1.0
    ) -> None:
        self._arms, self._epsilon, self._noise_sd = arms, epsilon, noise_sd
        self._delta, self._share = delta, share
        tolerance = design_tolerance(arms.rank) / 2
        self.g_design = g_design = cache(
            partial(g_optimal_design, arms.points, tolerance=tolerance)
        )
        self.xy_design = cache(partial(xy_optimal_design, arms.points))
        self.g_fit = cache(lambda: _one_pull_per_dimension(arms, g_design().weights))
        self.fit = cache(lambda batch: batch.fit(arms.at(batch.rows)))
        self._pooled: tuple[tuple[Batch, ...], Batch, LeastSquares] | None = None
        self._sums: dict[int, tuple[tuple[Batch, ...], Floats, Floats]] = {}
        self._rivals = 0

    def __reduce__(self) -> tuple[type["GapRule"], tuple[object, ...]]:
        # A copy starts empty, since another thread may be adding to what is remembered.
        return GapRule, (self._arms, self._delta, self._epsilon, self._noise_sd, self._share)

    def judge(self, history: History) -> Verdict:
        """Choose the leader, drop the arms that it has beaten, and bound its gap."""
        survivors, leader = history.verdict.survivors, self.leader(history)
        rivals = survivors[survivors != leader]
        low = self._low(history.batches, leader, rivals)
        beaten = np.isin(survivors, rivals[low > 0])
        return Verdict(survivors[~beaten], leader, max(0.0, -float(low.min(initial=0))))

    def leader(self, history: History) -> int:
        """Return the survivor that is best under least squares on all the data."""
        survivors, (_, fit) = history.verdict.survivors, self.pooled(history.batches)
        return int(survivors[ranking(self._arms.at(survivors) @ fit.theta, history.ties())[0]])

    def batch_size(self, history: History, growth: float = GROWTH) -> int:
        """Return the size of the next batch, which adds this share to the pulls so far."""
        pulls = self.pooled(history.batches)[0].size if history.batches else 0
        # Some pulls of every batch serve only to span the arms, so a slower growth must not
        # make batches small beside the rank.
        least = min(GROWTH * pulls, 20 * self._arms.rank)
        return max(2 * self._arms.rank, math.ceil(max(least, growth * pulls)))

    def pooled(self, batches: tuple[Batch, ...]) -> tuple[Batch, LeastSquares]:
        """Return all the pulls of one or more batches, and least squares on them."""
        known, parts = self._pooled, batches
        if known and known[0] == batches[: len(known[0])]:
            if len(known[0]) == len(batches):
                return known[1:]
            parts = (known[1], *batches[len(known[0]) :])
        pulls = Batch.pooled(parts)
        self._pooled = known = batches, pulls, pulls.fit(self._arms.at(pulls.rows))
        return known[1:]

    def _low(self, batches: tuple[Batch, ...], leader: int, rivals: Ints) -> Floats:
        """Return a lower bound on how far `leader` is ahead of each rival."""
        directions = self._arms.at(leader) - self._arms.at(rivals)
        # The bound is proportional to the direction, so rescaling keeps tiny ones from underflow.
        scales = np.abs(directions).max(axis=1)
        directions /= scales[:, None]

        # S, W and rho of the proof, each times sigma squared.
        s, w = self._gap_sums(batches, leader, directions)
        rho = self._rho(directions, scales)

        log_odds = (
            math.log(len(self._arms.rows) - 1) - math.log(self._delta) - math.log(self._share)
        )
        margin = s - self._noise_sd * radius(w, rho, log_odds)
        low: Floats = np.divide(scales * margin, w, out=np.full(len(w), -np.inf), where=w > 0)
        return low

    def _gap_sums(
        self, batches: tuple[Batch, ...], leader: int, directions: Floats
    ) -> tuple[Floats, Floats]:
        # Survivors are only ever dropped, so the same number of them means the same ones.
        if len(directions) != self._rivals:
            self._sums, self._rivals = {}, len(directions)
        known = self._sums.get(leader)
        if known is None or known[0] != batches[: len(known[0])]:
            known = (), np.zeros(len(directions)), np.zeros(len(directions))
        covered, s, w = known
        for fit in map(self.fit, batches[len(covered) :]):
            precision = 1 / fit.variance(directions)
            s, w = s + precision * (directions @ fit.theta), w + precision
        self._sums[leader] = batches, s, w
        return s, w

    def _rho(self, directions: Floats, scales: Floats) -> Floats:
        """Return 1 / epsilon^2, the scale of the most that a pair can need, within limits."""
        unit = 1 / self.g_fit().variance(directions)
        with np.errstate(divide="ignore", over="ignore"):
            ideal = (scales / (self._epsilon / self._noise_sd)) ** 2
        return np.clip(ideal, FEWEST_TUNING_PULLS * unit, MOST_TUNING_PULLS * unit)


def _one_pull_per_dimension(arms: DistinctArms, weights: Floats) -> LeastSquares:
    support = np.flatnonzero(weights)
    return LeastSquares(arms.points[support], arms.rank * weights[support], np.zeros(len(support)))
