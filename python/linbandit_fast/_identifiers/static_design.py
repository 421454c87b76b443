"""Identification by a design that never adapts."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._batch.pulls import Batch
from linbandit_fast._batch.records import History, Verdict
from linbandit_fast._batch.refutation import Refutation
from linbandit_fast._identifiers.batch_identifier import FixedConfidence, checked_budget
from linbandit_fast._identifiers.gap_rule import GapRule
from linbandit_fast._support import checks
from linbandit_fast._support.settings import Setting


class StaticDesign(FixedConfidence):
    """Pull arms in the proportions of one optimal design, whatever the rewards.

    The G and XY allocations of Soare, Lazaric and Munos (2014), "Best-arm identification in linear
    bandits". `criterion` is `"g"`, which measures every mean evenly, or `"xy"`, which measures
    every difference evenly.

    With a `budget`, of at least the arms' rank, it makes that many pulls in one batch and
    recommends the best arm under least squares; `sample_size` says how many are enough. Without
    one it pulls growing batches until the stopping rule of `GapElimination` is met, and then
    `delta`, `epsilon` and `noise_sd` have the same meaning and guarantee as there.

    `arms` is an `ArmSet` or a (K, d) array, in which identical arms count as one. `seed` orders
    the pulls and breaks ties.

    >>> import linbandit_fast as lb
    >>> means = np.array([1.0, 0.0, 0.7])
    >>> search = lb.StaticDesign([[1, 0], [0, 1], [0.7, 0.7]], budget=500, seed=0)
    >>> rows = search.select_many(500)
    >>> search.update_many(rows, np.random.default_rng(0).normal(means[rows]))
    >>> search.done, search.recommend()
    (True, 0)
    """

    criterion = Setting[str]()
    budget = Setting[int | None]()

    def __init__(
        self,
        arms: ArmSet | ArrayLike,
        *,
        delta: float = 0.05,
        epsilon: float = 0.0,
        noise_sd: float | None = None,
        seed: checks.Seed = None,
        criterion: str = "g",
        budget: int | None = None,
    ) -> None:
        if not isinstance(criterion, str) or criterion not in ("g", "xy"):
            raise ValueError(f'criterion must be "g" or "xy", not {criterion!r}')
        self._criterion = criterion
        super().__init__(arms, delta, epsilon, noise_sd, seed)
        self._budget = None if budget is None else checked_budget(budget, self._distinct.rank)
        self._rule = GapRule(self._distinct, self._distinct, self._noise, self._epsilon)

    def _plan(self, history: History) -> Batch:
        design = self._rule.g_design() if self._criterion == "g" else self._rule.xy_design()
        size = self._budget or self._rule.batch_size(history)
        return Batch.planned(self._distinct.rows, design.round(size))

    def _judge(self, history: History) -> Verdict:
        if self._budget is None:
            return self._rule.judge(history)
        leader = self._rule.leader(history)
        return Verdict(np.array([leader]), leader)

    def _refute(self, history: History) -> Refutation | None:
        # A budget promises no confidence, so there is nothing to refute.
        return None if self._budget else super()._refute(history)
