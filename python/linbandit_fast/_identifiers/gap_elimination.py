"""GapElimination, the default way to find the best arm."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._batch.pulls import Batch
from linbandit_fast._batch.records import History, Verdict
from linbandit_fast._design import Design, xy_optimal_design
from linbandit_fast._identifiers import lack_of_fit
from linbandit_fast._identifiers.batch_identifier import FixedConfidence
from linbandit_fast._identifiers.betting import PAIRWISE_SHARE, Betting, bets_of
from linbandit_fast._identifiers.gap_rule import GROWTH, GapRule, design_tolerance
from linbandit_fast._saving import Saved
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.settings import Setting


class GapElimination(FixedConfidence):
    """Find the best arm at a given confidence, in batches aimed at the gaps still in doubt.

    After each batch it takes the leader under least squares, drops the arms that the leader has
    provably beaten, and plans an XY design on the remaining gaps. Every batch counts towards the
    stopping rule, which is a mixture-martingale bound with no factor of the dimension. With
    `epsilon=0` it drops arms by betting, which needs no union bound over the arms either.

    **Guarantee.** Suppose that the means are linear in the features, that each batch was fixed
    before its rewards were seen, and that the noise is independent, and either normal of one
    unknown size or `noise_sd`-sub-Gaussian. Then with probability 1 - `delta`, at all times, the
    best arm survives and the recommendation is within `gap_bound` of it.

    The search is `done` when `gap_bound` is at most `epsilon` and the fit has been tested, for
    which it may pull up to three more arms twice each. With `epsilon=0` that needs a single best
    arm. It is also `done` if the results refute the model or `noise_sd`: `rejected` then says why.

    `arms` is an `ArmSet` or a (K, d) array, in which identical arms count as one. `seed` orders
    the pulls and breaks ties. Drive it with `select` and `update` or their batch forms, or by the
    plate with `next_batch` and `add_batch`.

    With `targets`, an (m, d) array whose differences lie in the span of the arms, it pulls arms
    and recommends a row of `targets`.

    >>> import linbandit_fast as lb
    >>> means = np.array([1.0, 0.0, 0.7])
    >>> rng = np.random.default_rng(0)
    >>> search = lb.GapElimination([[1, 0], [0, 1], [0.7, 0.7]], seed=0)
    >>> while not search.done:
    ...     rows = search.next_batch(24)
    ...     search.add_batch(rows, rng.normal(means[rows], 0.5))
    >>> search.recommend(), search.gap_bound
    (0, 0.0)
    """

    targets = Setting[Floats | None]()
    _tests_fit = True

    def __init__(
        self,
        arms: ArmSet | ArrayLike,
        *,
        delta: float = 0.05,
        epsilon: float = 0.0,
        noise_sd: float | None = None,
        seed: checks.Seed = None,
        targets: ArrayLike | None = None,
    ) -> None:
        super().__init__(arms, delta, epsilon, noise_sd, seed, targets)
        # Two arms leave no union bound to save, and betting could then cost a sixth more.
        self._choose_rule(betting=self._epsilon == 0 and len(self._candidates) > 2)

    def _choose_rule(self, *, betting: bool) -> None:
        """Set the stopping rule, which must not change once a reward has been seen."""
        arms, choices, noise = self._distinct, self._choices, self._noise
        self._rule = GapRule(arms, choices, noise, self._epsilon, PAIRWISE_SHARE if betting else 1)
        self._betting = Betting(arms, choices, self._rule, noise) if betting else None

    @property
    def survivors(self) -> Ints:
        """The rows that may still be best, in increasing order, with every copy of each."""
        verdict = self._history.verdict
        return self._choices.with_twins(self._candidates if verdict.rejected else verdict.survivors)

    @property
    def lack_of_fit(self) -> float:
        """The p-value of the usual test of the linear model, against `noise_sd` or the repeats.

        It is nan until more rows have been pulled than their rank, and the noise is given or
        repeats differ. A large value does not prove the model, and `rejected` has a stricter test.
        """
        return lack_of_fit.p_value(self._distinct, self._history.evidence.pulls, self._noise.given)

    def next_batch(self, size: int | None = None) -> Ints:
        """Return the rows to pull next, in increasing order and with repeats. Changes nothing.

        `size` must be at least the arms' rank, and by default grows with the pulls so far.
        A batch that only tests the fit may be smaller. The plan is empty once the search is `done`.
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
        if probe := self._probe(history, size):
            return probe
        growth, tolerance = GROWTH, design_tolerance(self._distinct.rank)
        if self._betting:
            growth = self._betting.growth(history)
            tolerance = max(tolerance, growth / 5)  # far from the end, a rougher plan will do
        size = size or self._rule.batch_size(history, growth)
        return Batch.planned(self._distinct.rows, self._design(history, tolerance).round(size))

    def _design(self, history: History, tolerance: float) -> Design:
        verdict, arms, choices = history.verdict, self._distinct, self._choices
        if not history.batches:
            return self._rule.g_design()
        fit = arms.fit(history.evidence.pulls)
        rivals = verdict.survivors[verdict.survivors != verdict.leader]
        directions = choices.at(verdict.leader) - choices.at(rivals)
        errors = self._noise.sd(history.evidence) * np.sqrt(fit.variance(directions))
        if not np.isfinite(errors).all():
            return self._rule.g_design()
        gaps = np.maximum(directions @ fit.theta, 0)
        if self._betting:
            to_resolve = self._betting.resolutions(history, gaps, errors)
        else:
            to_resolve = gaps + self._epsilon + errors
        directions *= (to_resolve.min() / to_resolve)[:, None]
        return xy_optimal_design(arms.points, directions, tolerance=tolerance)

    def _judge(self, history: History) -> Verdict:
        return (self._betting or self._rule).judge(history)

    def _dump(self) -> dict[str, Any]:
        with self._lock:
            bets = {"bets": bets_of(self._history.verdict)} if self._betting else {}
            rule = {"betting": self._betting is not None, "tests_fit": self._tests_fit}
            return {**super()._dump(), **rule, **bets}

    def _restore(self, saved: Saved) -> None:
        super()._restore(saved)
        self._tests_fit = checks.flag(saved["tests_fit"], "tests_fit")
        if saved["betting"] is False:
            self._choose_rule(betting=False)
        elif saved["betting"] is True and self._betting:
            self._history = self._betting.restored(self._history, saved)
        else:
            raise ValueError("betting must be false, or true with epsilon 0 and over two arms")
