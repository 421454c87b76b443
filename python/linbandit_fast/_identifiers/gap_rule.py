"""The stopping rule that pools batches. Its proof is in docs/identification.md."""

import math

import numpy as np

from linbandit_fast._batch.records import History, Verdict, ranking
from linbandit_fast._blocks.design import g_optimal_design
from linbandit_fast._blocks.least_squares import LeastSquares
from linbandit_fast._checks import Floats, Ints
from linbandit_fast._identifiers.distinct_arms import DistinctArms
from linbandit_fast._identifiers.evidence import Evidence

# The guarantee holds for any values of these; they were tuned for cost on a range of problems.
# Rho is the precision that G-optimal pulls would give a pair, from this few to this many per
# dimension. A bound is tightest where W is about ten times rho.
FEWEST_TUNING_PULLS, MOST_TUNING_PULLS = 0.5, 50.0
# Each batch adds this share to the pulls so far.
GROWTH = 0.15


def design_tolerance(rank: int) -> float:
    """Return how exactly to solve a design. Any batch is valid, and large designs are slow."""
    return min(max(0.01, rank / 1000), 0.5)


class GapRule:
    """Anytime lower bounds on the leader's gaps, and the verdict that follows from them."""

    def __init__(self, arms: DistinctArms, delta: float, epsilon: float, noise_sd: float) -> None:
        self._arms = arms
        self._epsilon, self._noise_sd = epsilon, noise_sd
        self._log_odds = math.log(len(arms.rows) - 1) - math.log(delta)
        self.g_design = g_optimal_design(arms.points, tolerance=design_tolerance(arms.rank) / 2)
        support = self.g_design.support
        pulls = arms.rank * self.g_design.weights[support]
        self._one_pull_each = LeastSquares(arms.points[support], pulls, np.zeros(len(support)))
        self.evidence = Evidence(arms)

    def judge(self, history: History) -> Verdict:
        """Choose the leader, drop the arms that it has beaten, and bound its gap."""
        survivors, leader = history.verdict.survivors, self.leader(history)
        rivals = survivors[survivors != leader]
        low = self._low(history, leader, rivals)
        beaten = np.isin(survivors, rivals[low > 0])
        return Verdict(survivors[~beaten], leader, max(0.0, -float(low.min())))

    def leader(self, history: History) -> int:
        """Return the survivor that is best under least squares on all the data."""
        survivors = history.verdict.survivors
        _, fit = self.evidence.pooled(history.batches)
        return int(survivors[ranking(self._arms.at(survivors) @ fit.theta, history.ties())[0]])

    def _low(self, history: History, leader: int, rivals: Ints) -> Floats:
        """Return a lower bound on how far `leader` is ahead of each rival."""
        directions = self._arms.at(leader) - self._arms.at(rivals)
        # The bound is proportional to the direction, so rescaling keeps tiny ones from underflow.
        scales = np.abs(directions).max(axis=1)
        directions /= scales[:, None]

        # S, W and rho of the proof, each times sigma squared.
        s, w = self.evidence.gap_sums(history.batches, leader, directions)
        rho = self._rho(directions, scales)

        level = np.logaddexp(0, np.log1p(w / rho) / 2 + self._log_odds) - math.log(2)
        margin = s - self._noise_sd * np.sqrt(2 * (w + rho) * level)
        low: Floats = np.divide(scales * margin, w, out=np.full(len(w), -np.inf), where=w > 0)
        return low

    def batch_size(self, history: History) -> int:
        """Return the size of the next batch."""
        pulls = self.evidence.pooled(history.batches)[0].size if history.batches else 0
        return max(2 * self._arms.rank, math.ceil(GROWTH * pulls))

    def _rho(self, directions: Floats, scales: Floats) -> Floats:
        """Return 1 / epsilon^2, the scale of the most that a pair can need, within limits."""
        unit = 1 / self._one_pull_each.variance(directions)
        with np.errstate(divide="ignore", over="ignore"):
            ideal = (scales / (self._epsilon / self._noise_sd)) ** 2
        return np.clip(ideal, FEWEST_TUNING_PULLS * unit, MOST_TUNING_PULLS * unit)
