"""The stopping rule that pools batches. Its proof is in docs/methods/guarantees.md."""

import math
from functools import cache, partial

import numpy as np

from linbandit_fast._batch.noise import NoiseScale
from linbandit_fast._batch.pulls import Batch
from linbandit_fast._batch.records import History, Verdict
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

    It pulls `arms` and compares `choices`, at this `share` of the chance that `noise` leaves.
    Sums are remembered with the batches that they cover, and extended in order. So every result
    is a function of its arguments to the last bit, after a reload or an interrupted call too.
    """

    def __init__(
        self,
        arms: DistinctArms,
        choices: DistinctArms,
        noise: NoiseScale,
        epsilon: float,
        share: float = 1.0,
    ) -> None:
        self._arms, self._choices, self._noise = arms, choices, noise
        self._epsilon, self._share = epsilon, share
        tolerance = design_tolerance(arms.rank) / 2
        self.g_design = g_design = cache(
            partial(g_optimal_design, arms.points, tolerance=tolerance)
        )
        self.xy_design = cache(partial(xy_optimal_design, arms.points))
        self.g_fit = cache(lambda: _one_pull_per_dimension(arms, g_design().weights))
        self._sums: dict[int, tuple[tuple[Batch, ...], Floats, Floats]] = {}
        self._rivals = 0

    def __reduce__(self) -> tuple[type["GapRule"], tuple[object, ...]]:
        # A copy starts empty, since another thread may be adding to what is remembered.
        return GapRule, (self._arms, self._choices, self._noise, self._epsilon, self._share)

    def judge(self, history: History) -> Verdict:
        """Choose the leader, drop the arms that it has beaten, and bound its gap."""
        survivors, leader = history.verdict.survivors, self.leader(history)
        is_rival, beaten = survivors != leader, np.zeros(len(survivors), dtype=bool)
        low = self._low(history, leader, survivors[is_rival])
        beaten[is_rival] = low > 0
        return Verdict(survivors[~beaten], leader, max(0.0, -float(low.min(initial=0))))

    def leader(self, history: History) -> int:
        """Return the survivor that is best under least squares on all the data."""
        survivors, fit = history.verdict.survivors, self._arms.fit(history.evidence.pulls)
        return int(survivors[history.best(self._choices.at(survivors) @ fit.theta)])

    def batch_size(self, history: History, growth: float = GROWTH) -> int:
        """Return the size of the next batch, which adds this share to the pulls so far."""
        pulls = history.evidence.pulls.size
        # Some pulls of every batch serve only to span the arms, so a slower growth must not
        # make batches small beside the rank.
        least = min(GROWTH * pulls, 20 * self._arms.rank)
        return max(2 * self._arms.rank, math.ceil(max(least, growth * pulls)))

    def _low(self, history: History, leader: int, rivals: Ints) -> Floats:
        """Return a lower bound on how far `leader` is ahead of each rival."""
        directions = self._choices.at(leader) - self._choices.at(rivals)
        # The bound is proportional to the direction, so rescaling keeps tiny ones from underflow.
        scales = np.abs(directions).max(axis=1, initial=0)
        directions /= scales[:, None]

        # S, W and rho of the proof, each times sigma squared.
        s, w = self._gap_sums(history.batches, leader, directions)
        noise_sd = self._noise.sd(history.evidence)
        rho = self._rho(directions, scales, noise_sd)

        pairs = max(len(self._choices.rows) - 1, 1)
        log_odds = math.log(pairs) - math.log(self._noise.delta) - math.log(self._share)
        margin = s - noise_sd * radius(w, rho, log_odds)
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
        for fit in map(self._arms.fit, batches[len(covered) :]):
            precision = 1 / fit.variance(directions)
            s, w = s + precision * (directions @ fit.theta), w + precision
        self._sums[leader] = batches, s, w
        return s, w

    def _rho(self, directions: Floats, scales: Floats, noise_sd: float) -> Floats:
        """Return 1 / epsilon^2, the scale of the most that a pair can need, within limits."""
        unit = 1 / self.g_fit().variance(directions)
        with np.errstate(divide="ignore", over="ignore"):
            ideal = (scales / (self._epsilon / noise_sd)) ** 2
        return np.minimum(np.maximum(ideal, FEWEST_TUNING_PULLS * unit), MOST_TUNING_PULLS * unit)


def _one_pull_per_dimension(arms: DistinctArms, weights: Floats) -> LeastSquares:
    support = np.flatnonzero(weights)
    return LeastSquares(arms.points[support], arms.rank * weights[support], np.zeros(len(support)))
