"""GapElimination, the default way to find the best arm."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._batch.records import Batch, History, Verdict
from linbandit_fast._design import Design, xy_optimal_design
from linbandit_fast._identifiers.batch_identifier import BatchIdentifier
from linbandit_fast._identifiers.betting import PAIRWISE_SHARE, Betting, bets_of, restored
from linbandit_fast._identifiers.gap_rule import GROWTH, GapRule, design_tolerance
from linbandit_fast._saving import Saved
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Ints
from linbandit_fast._support.settings import Setting

_MISFIT_LEVEL = 0.001


class GapElimination(BatchIdentifier):
    """Find the best arm at a given confidence, in batches aimed at the gaps still in doubt.

    After each batch it takes the leader under least squares, drops the arms that the leader has
    provably beaten, and plans an XY design on the remaining gaps. Every batch counts towards the
    stopping rule, which is a mixture-martingale bound with no factor of the dimension. With
    `epsilon=0` it drops arms by betting, which needs no union bound over the arms either.

    **Guarantee.** Suppose that the means are linear in the features, that the noise is
    independent and `noise_sd`-sub-Gaussian, and that each batch was fixed before its rewards were
    seen. Then with probability 1 - `delta`, at all times, the best arm survives and the
    recommendation is within `gap_bound` of it. The search is `done` when `gap_bound` is at most
    `epsilon`; with `epsilon=0` that needs a single best arm.

    `arms` is an `ArmSet` or a (K, d) array, in which identical arms count as one. `seed` orders
    the pulls and breaks ties. Drive it with `select` and `update` or their batch forms, or by the
    plate with `next_batch` and `add_batch`.

    >>> import linbandit_fast as lb
    >>> means = np.array([1.0, 0.0, 0.7])
    >>> rng = np.random.default_rng(0)
    >>> search = lb.GapElimination([[1, 0], [0, 1], [0.7, 0.7]], noise_sd=0.5, seed=0)
    >>> while not search.done:
    ...     rows = search.next_batch(24)
    ...     search.add_batch(rows, rng.normal(means[rows], 0.5))
    >>> search.recommend(), search.gap_bound
    (0, 0.0)
    """

    delta = Setting[float]()
    epsilon = Setting[float]()
    noise_sd = Setting[float]()

    def __init__(
        self,
        arms: ArmSet | ArrayLike,
        *,
        delta: float = 0.05,
        epsilon: float = 0.0,
        noise_sd: float = 1.0,
        seed: checks.Seed = None,
    ) -> None:
        self._set_goal(delta, epsilon, noise_sd)
        super().__init__(arms, seed)
        # Two arms leave no union bound to save, and betting could then cost a sixth more.
        self._choose_rule(betting=self._epsilon == 0 and len(self._candidates) > 2)

    def _choose_rule(self, *, betting: bool) -> None:
        """Set the stopping rule, which must not change once a reward has been seen."""
        arms, delta, noise_sd = self._distinct, self._delta, self._noise_sd
        self._rule = GapRule(arms, delta, self._epsilon, noise_sd, PAIRWISE_SHARE if betting else 1)
        self._betting = Betting(arms, self._rule, delta, noise_sd) if betting else None

    @property
    def survivors(self) -> Ints:
        """The rows that may still be best, in increasing order, with every copy of each."""
        return self._distinct.with_twins(self._history.verdict.survivors)

    @property
    def gap_bound(self) -> float:
        """The recommendation is within this of the best arm, at confidence 1 - `delta`."""
        return self._history.verdict.gap_bound

    @property
    def lack_of_fit(self) -> float:
        """The p-value of a chi-squared test against the linear model with noise `noise_sd`.

        It is nan until more rows have been pulled than their rank. The first time that it falls
        under 0.001 there is a `MisfitWarning`. A large value does not prove the model.
        """
        return self._lack_of_fit(self._history)

    def next_batch(self, size: int | None = None) -> Ints:
        """Return the rows to pull next, in increasing order and with repeats. Changes nothing.

        `size` must be at least the arms' rank, and by default grows with the pulls so far.
        The plan is empty once the search is `done`.
        """
        history, rank = self._history, self._distinct.rank
        if size is not None and (size := checks.count(size, "size")) < rank:
            raise ValueError(f"size must be at least {rank}, the rank of the arms, not {size}")
        if self._stopped(history):
            return np.empty(0, dtype=np.int64)
        batch = self._plan(history, size)
        return np.repeat(batch.rows, batch.counts)

    def add_batch(self, rows: ArrayLike, rewards: ArrayLike) -> None:
        """Enter one whole batch: any `rows` that were fixed before their `rewards` were seen.

        Enter each batch once, in the order in which they were planned. A batch informs a gap only
        if its rows span the difference of the two arms, as those of `next_batch` do. It takes the
        place of any pulls that are owed, and is refused while some of those have been reported.
        """
        self._add_batch(rows, rewards)

    def _plan(self, history: History, size: int | None = None) -> Batch:
        growth, tolerance = GROWTH, design_tolerance(self._distinct.rank)
        if self._betting:
            growth = self._betting.growth(history.verdict)
            tolerance = max(tolerance, growth / 5)  # far from the end, a rougher plan will do
        size = size or self._rule.batch_size(history, growth)
        return Batch.planned(self._distinct.rows, self._design(history, tolerance).round(size))

    def _design(self, history: History, tolerance: float) -> Design:
        verdict, arms = history.verdict, self._distinct
        if not history.batches:
            return self._rule.g_design()
        _, fit = self._rule.pooled(history.batches)
        rivals = verdict.survivors[verdict.survivors != verdict.leader]
        directions = arms.at(verdict.leader) - arms.at(rivals)
        errors = self._noise_sd * np.sqrt(fit.variance(directions))
        if np.isinf(errors).any():
            return self._rule.g_design()
        gaps = np.maximum(directions @ fit.theta, 0)
        if self._betting:
            to_resolve = self._betting.resolutions(verdict, gaps, errors)
        else:
            to_resolve = gaps + self._epsilon + errors
        directions *= (to_resolve.min() / to_resolve)[:, None]
        return xy_optimal_design(arms.points, directions, tolerance=tolerance)

    def _judge(self, history: History) -> Verdict:
        verdict = (self._betting or self._rule).judge(history)
        misfit = history.verdict.misfit or self._lack_of_fit(history) < _MISFIT_LEVEL
        return replace(verdict, misfit=misfit)

    def _misfit(self, history: History) -> str:
        return (
            f"the data reject the linear model (p = {self._lack_of_fit(history):.2g}), so the "
            "guarantee does not hold. Add features such as interactions, or check that "
            "noise_sd is not too small"
        )

    def _lack_of_fit(self, history: History) -> float:
        if not history.batches:
            return math.nan
        pulls, fit = self._rule.pooled(history.batches)
        if (freedom := len(pulls.rows) - fit.rank) == 0:
            return math.nan
        residuals = pulls.sums / pulls.counts - self._distinct.at(pulls.rows) @ fit.theta
        distance = math.hypot(*(np.sqrt(pulls.counts) * residuals)) / self._noise_sd
        return chi_squared_tail(distance * distance, freedom)

    def _dump(self) -> dict[str, Any]:
        with self._lock:
            bets = {"bets": bets_of(self._history.verdict)} if self._betting else {}
            return {**super()._dump(), "betting": self._betting is not None, **bets}

    def _restore(self, saved: Saved) -> None:
        super()._restore(saved)
        if saved["betting"] is False:
            self._choose_rule(betting=False)
        elif saved["betting"] is True and self._betting:
            self._history = replace(self._history, verdict=restored(self._history.verdict, saved))
        else:
            raise ValueError("betting must be false, or true with epsilon 0 and over two arms")


def chi_squared_tail(statistic: float, freedom: int) -> float:
    """Return P(X > statistic), by the finite series that whole degrees of freedom allow."""
    half = statistic / 2
    if half == 0 or math.isinf(half):
        return float(half == 0)
    powers = (freedom / 2 - step for step in range(1, freedom // 2 + 1))
    series = sum(math.exp(p * math.log(half) - half - math.lgamma(p + 1)) for p in powers)
    return min(1.0, series + (math.erfc(math.sqrt(half)) if freedom % 2 else 0.0))
