"""OD-LinBAI: best-arm identification on a fixed budget."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._batch.phased_elimination import estimate_in_span
from linbandit_fast._batch.pulls import Batch
from linbandit_fast._batch.records import History, Verdict
from linbandit_fast._design import g_optimal_design, span_coordinates
from linbandit_fast._identifiers.batch_identifier import BatchIdentifier, checked_budget
from linbandit_fast._support import checks
from linbandit_fast._support.settings import Setting


class ODLinBAI(BatchIdentifier):
    """Spend a fixed budget in rounds that each halve the arms' dimension.

    From Yang and Tan (2022), "Minimax optimal fixed-budget best arm identification in linear
    bandits". For arms of rank r, `budget` is split evenly over ⌈log₂ r⌉ rounds, at least one.
    Round k pulls the G-optimal design of the survivors and keeps the best ⌈r / 2^k⌉, or one in
    the last. It makes no statement of confidence, and needs no noise scale.

    `arms` is an `ArmSet` or a (K, d) array, in which identical arms count as one. `budget` is the
    number of pulls, at least r for each round. `seed` orders the pulls and breaks ties.

    >>> import linbandit_fast as lb
    >>> means = np.array([0.0, 0.2, 1.0, 0.4])
    >>> rng = np.random.default_rng(0)
    >>> search = lb.ODLinBAI(np.eye(4), budget=400, seed=0)
    >>> while not search.done:
    ...     rows = search.select_many(400)
    ...     search.update_many(rows, rng.normal(means[rows]))
    >>> search.recommend()
    2
    """

    budget = Setting[int]()
    _budget: int

    def __init__(self, arms: ArmSet | ArrayLike, *, budget: int, seed: checks.Seed = None) -> None:
        super().__init__(arms, seed)
        rank = self._distinct.rank
        self._rounds = math.ceil(math.log2(max(rank, 2)))
        self._budget = checked_budget(budget, rank, self._rounds)

    def _plan(self, history: History) -> Batch:
        survivors = history.verdict.survivors
        size = self._left(history) // (self._rounds - len(history.batches))
        design = g_optimal_design(span_coordinates(self._arms.features[survivors]), tolerance=1e-2)
        return Batch.planned(survivors, design.round(size))

    def _judge(self, history: History) -> Verdict:
        round_, survivors = len(history.batches), history.verdict.survivors
        estimates, _ = estimate_in_span(self._arms.features, survivors, history.batches[-1])
        is_last = round_ >= self._rounds or self._left(history) <= 0
        keep = 1 if is_last else math.ceil(self._distinct.rank / 2**round_)
        best = survivors[history.ranking(estimates)[:keep]]
        return Verdict(np.sort(best), int(best[0]))

    def _left(self, history: History) -> int:
        return self._budget - history.evidence.pulls.size
