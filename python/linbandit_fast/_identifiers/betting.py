"""Elimination by betting against each survivor. Its proof is in docs/methods/guarantees.md."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from linbandit_fast._batch.noise import NoiseScale
from linbandit_fast._batch.records import History, Verdict
from linbandit_fast._identifiers.distinct_arms import DistinctArms
from linbandit_fast._identifiers.gap_rule import GapRule
from linbandit_fast._saving import Saved
from linbandit_fast._support.checks import Floats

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
    """`bets` has S and W of the proof for each survivor, in two rows, times sigma squared.

    In the next batch the leader is backed against each rival, and `runner_up` against the leader.
    """

    bets: Floats = field(kw_only=True)
    runner_up: int = field(kw_only=True)


class Betting:
    """Drops an arm once betting that another beats it has multiplied a stake by about 1 / delta.

    Only the best arm must not be dropped, so there is no union bound over the arms.
    """

    def __init__(
        self, arms: DistinctArms, choices: DistinctArms, pairwise: GapRule, noise: NoiseScale
    ) -> None:
        self._arms, self._choices, self._pairwise, self._noise = arms, choices, pairwise, noise
        self._log_goal = -math.log(noise.delta) - math.log1p(-PAIRWISE_SHARE)

    def judge(self, history: History) -> Verdict:
        """Settle the bets on the last batch, then apply the pairwise rule to the arms left."""
        bets = bets_of(before := history.verdict)
        if isinstance(before, BettingVerdict) and len(before.survivors) > 1:
            bets = bets + self._last_bets(before, history)
        wealth = _log_wealth(*self._at_unit_noise(bets, history))
        kept = wealth < self._log_goal
        kept[wealth.argmin()] = True
        left = history.verdict.survivors[kept]
        verdict = self._pairwise.judge(replace(history, verdict=Verdict(left, int(left[0]))))
        places = np.searchsorted(history.verdict.survivors, verdict.survivors)
        return self._with_bets(replace(history, verdict=verdict), bets[:, places])

    def restored(self, history: History, saved: Saved) -> History:
        """Return `history` with the bets that were saved beside it."""
        bets = saved.array("bets", (2, len(history.verdict.survivors)))
        if (bets[1] < 0).any():
            raise ValueError("bets must not hold a negative precision")
        return (
            replace(history, verdict=self._with_bets(history, bets)) if history.batches else history
        )

    def growth(self, history: History) -> float:
        """Return the share that the next batch adds: the less, the nearer the end seems.

        A small batch overshoots the end by less, and a large one saves rounds of planning.
        """
        s, w = self._against_rivals(history)
        weakest = np.divide(s, np.sqrt(w), out=np.zeros(len(w)), where=w > 0).min()
        # A bet is won at about this z-score, and adding a share g moves that by about its root.
        shortfall = math.sqrt(2 * self._log_goal + 5) - weakest
        return float(np.clip(shortfall / 4, math.sqrt(LEAST_GROWTH), math.sqrt(MOST_GROWTH)) ** 2)

    def resolutions(self, history: History, gaps: Floats, errors: Floats) -> Floats:
        """Return how finely to measure each rival's gap, so that all bets are won at about once.

        A bet gains in proportion to the squared gap, which is taken at its largest plausible.
        """
        to_win = self._log_goal - _log_wealth(*self._against_rivals(history))
        return (gaps + 3 * errors) / np.sqrt(np.maximum(to_win, 0) + 0.3)

    def _with_bets(self, history: History, bets: Floats) -> BettingVerdict:
        verdict, fit = history.verdict, self._arms.fit(history.evidence.pulls)
        means = self._choices.at(verdict.survivors) @ fit.theta
        means[verdict.survivors == verdict.leader] = -np.inf
        runner_up = int(verdict.survivors[means.argmax()])
        return BettingVerdict(**vars(verdict), bets=bets, runner_up=runner_up)

    def _last_bets(self, before: BettingVerdict, history: History) -> Floats:
        challengers = np.where(before.survivors == before.leader, before.runner_up, before.leader)
        y = self._choices.at(challengers) - self._choices.at(before.survivors)
        y /= np.abs(y).max(axis=1, keepdims=True)  # so that the square of a tiny one is not 0
        y /= np.sqrt(self._pairwise.g_fit().variance(y))[:, None]
        fit = self._arms.fit(history.batches[-1])
        precision = 1 / fit.variance(y)
        return np.array([precision * (y @ fit.theta), precision])

    def _against_rivals(self, history: History) -> tuple[Floats, Floats]:
        verdict = history.verdict
        return self._at_unit_noise(
            bets_of(verdict)[:, verdict.survivors != verdict.leader], history
        )

    def _at_unit_noise(self, bets: Floats, history: History) -> tuple[Floats, Floats]:
        noise_sd = self._noise.sd(history.evidence)
        largest = 1e150 * noise_sd  # keeps what follows finite
        return np.clip(bets[0], -largest, largest) / noise_sd, bets[1]


def _log_wealth(s: Floats, w: Floats) -> Floats:
    logs = np.outer(s, STAKES) - np.outer(w, STAKES**2 / 2)
    top = logs.max(axis=1)
    wealth: Floats = top + np.log(np.exp(logs - top[:, None]) @ SHARES)
    return wealth


def bets_of(verdict: Verdict) -> Floats:
    """Return the bets of a verdict, which are all 0 before the first batch."""
    if isinstance(verdict, BettingVerdict):
        return verdict.bets
    return np.zeros((2, len(verdict.survivors)))
