"""Elimination by betting against each survivor. Its proof is in docs/identification.md."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from linbandit_fast._batch.records import History, Verdict
from linbandit_fast._identifiers.distinct_arms import DistinctArms
from linbandit_fast._identifiers.gap_rule import GapRule
from linbandit_fast._saving import Saved
from linbandit_fast._support.checks import Floats, Ints

# The share of delta that is left to the pairwise rule, which gives `gap_bound`.
PAIRWISE_SHARE = 0.05
# The guarantee holds for any values of these. Each stake suits twice the pulls of the one before,
# and those for up to some millions of pulls get equal shares of the wealth.
STAKES = 2.0 ** (-np.arange(64) / 2)
SHARES = np.maximum(np.arange(64.0) - 20, 1) ** -2
SHARES /= SHARES.sum()
# The least and the most that a batch adds, as a share of the pulls so far.
LEAST_GROWTH, MOST_GROWTH = 0.02, 0.25


@dataclass(frozen=True, eq=False)
class BettingVerdict(Verdict):
    """`bets` has S and W of the proof for each survivor, in two rows, times sigma squared."""

    bets: Floats = field(kw_only=True)


class Betting:
    """Drops an arm once betting that another beats it has multiplied a stake by about 1 / delta.

    Only the best arm must not be dropped, so there is no union bound over the arms.
    """

    def __init__(
        self, arms: DistinctArms, pairwise: GapRule, delta: float, noise_sd: float
    ) -> None:
        self._arms, self._pairwise, self._noise_sd = arms, pairwise, noise_sd
        self._log_goal = -math.log(delta) - math.log1p(-PAIRWISE_SHARE)

    def judge(self, history: History) -> BettingVerdict:
        """Settle the bets on the last batch, then apply the pairwise rule to the arms left."""
        bets = bets_of(history.verdict)
        if len(history.batches) > 1:
            bets = bets + self._last_bets(history)
        wealth = self._log_wealth(bets)
        kept = wealth < self._log_goal
        kept[wealth.argmin()] = True
        left = history.verdict.survivors[kept]
        verdict = self._pairwise.judge(replace(history, verdict=Verdict(left, int(left[0]))))
        places = np.searchsorted(history.verdict.survivors, verdict.survivors)
        return BettingVerdict(**vars(verdict), bets=bets[:, places])

    def growth(self, verdict: Verdict) -> float:
        """Return the share that the next batch adds: the less, the nearer the end seems.

        A small batch overshoots the end by less, and a large one saves rounds of planning.
        """
        s, w = self._at_unit_noise(_against_rivals(verdict))
        weakest = np.divide(s, np.sqrt(w), out=np.zeros(len(w)), where=w > 0).min()
        # A bet is won at about this z-score, and adding a share g moves that by about its root.
        shortfall = math.sqrt(2 * self._log_goal + 5) - weakest
        return float(np.clip(shortfall / 4, math.sqrt(LEAST_GROWTH), math.sqrt(MOST_GROWTH)) ** 2)

    def resolutions(self, verdict: Verdict, gaps: Floats, errors: Floats) -> Floats:
        """Return how finely to measure each rival's gap, so that all bets are won at about once.

        A bet gains in proportion to the squared gap, which is taken at its largest plausible.
        """
        to_win = self._log_goal - self._log_wealth(_against_rivals(verdict))
        return (gaps + 3 * errors) / np.sqrt(np.maximum(to_win, 0) + 0.3)

    def _challengers(self, history: History) -> Ints:
        """Return the arm that was backed against each survivor, before the last batch was seen."""
        survivors, leader = history.verdict.survivors, history.verdict.leader
        rivals = survivors[survivors != leader]
        _, fit = self._pairwise.pooled(history.batches[:-1])
        runner_up = rivals[np.argmax(self._arms.at(rivals) @ fit.theta)]
        return np.where(survivors == leader, runner_up, leader)

    def _last_bets(self, history: History) -> Floats:
        y = self._arms.at(self._challengers(history)) - self._arms.at(history.verdict.survivors)
        y /= np.abs(y).max(axis=1, keepdims=True)  # so that the square of a tiny one is not 0
        y /= np.sqrt(self._pairwise.g_fit().variance(y))[:, None]
        fit = self._pairwise.fit(history.batches[-1])
        precision = 1 / fit.variance(y)
        return np.array([precision * (y @ fit.theta), precision])

    def _log_wealth(self, bets: Floats) -> Floats:
        s, w = self._at_unit_noise(bets)
        logs = np.outer(s, STAKES) - np.outer(w, STAKES**2 / 2)
        top = logs.max(axis=1)
        wealth: Floats = top + np.log(np.exp(logs - top[:, None]) @ SHARES)
        return wealth

    def _at_unit_noise(self, bets: Floats) -> tuple[Floats, Floats]:
        largest = 1e150 * self._noise_sd  # keeps what follows finite
        return np.clip(bets[0], -largest, largest) / self._noise_sd, bets[1]


def _against_rivals(verdict: Verdict) -> Floats:
    return bets_of(verdict)[:, verdict.survivors != verdict.leader]


def bets_of(verdict: Verdict) -> Floats:
    """Return the bets of a verdict, which are all 0 before the first batch."""
    if isinstance(verdict, BettingVerdict):
        return verdict.bets
    return np.zeros((2, len(verdict.survivors)))


def restored(verdict: Verdict, saved: Saved) -> BettingVerdict:
    """Return `verdict` with the bets that were saved beside it."""
    bets = saved.array("bets", (2, len(verdict.survivors)))
    if (bets[1] < 0).any():
        raise ValueError("bets must not hold a negative precision")
    return BettingVerdict(**vars(verdict), bets=bets)
