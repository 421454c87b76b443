"""Identification by a design that never adapts."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._arms.spaces import Space
from linbandit_fast._batch.noise import NoiseScale
from linbandit_fast._batch.pulls import Batch
from linbandit_fast._batch.records import History, Verdict
from linbandit_fast._batch.refutation import Refutation
from linbandit_fast._identifiers.batch_identifier import FixedConfidence, checked_budget
from linbandit_fast._identifiers.gap_rule import GapRule
from linbandit_fast._identifiers.on_space import SpaceSearch
from linbandit_fast._saving import Saved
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
    `delta`, `epsilon` and `noise_sd` have the same meaning and guarantee as there. Without
    `noise_sd` it then also tests its fit in the same way.

    `arms` is an `ArmSet` or a (K, d) array, in which identical arms count as one. `seed` orders
    the pulls and breaks ties.

    `arms` may also be a space, on which an arm is its vector. It then needs a `budget` or a
    positive `epsilon`, and makes the pulls that `sample_size` calls for: in one batch, or in a few
    if the noise is left out.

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
        arms: ArmSet | Space | ArrayLike,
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
        self._on_space: SpaceSearch | None = None
        if isinstance(arms, Space):
            if criterion == "xy":
                arms._refuse_listing('criterion="xy"')
            noise = NoiseScale(noise_sd, checks.probability(delta, "delta"))
            margin = checks.non_negative(epsilon, "epsilon")
            self._on_space = SpaceSearch.planned(arms, margin, noise, budget)
            arms = self._on_space.points
        super().__init__(arms, delta, epsilon, noise_sd, seed)
        self._budget = None if budget is None else checked_budget(budget, self._distinct.rank)
        self._rule = GapRule(self._distinct, self._distinct, self._noise, self._epsilon)
        self._tests_fit = self._learns_noise and not (budget or self._on_space)
        if self._on_space and self._distinct.rank:  # even one point may stand for many arms
            verdict = replace(self._history.verdict, gap_bound=math.inf)
            self._history = replace(self._history, verdict=verdict)

    def recommend(self) -> Any:
        """Return the leader after the last complete batch; before the first, a random arm."""
        history, on_space = self._history, self._on_space
        if on_space is None:
            return history.verdict.leader
        if not history.batches:
            return on_space.points[history.verdict.leader].copy()
        return on_space.best(history.evidence.pulls)

    def select(self) -> Any:
        """Return the next pull that is owed, the same until it is reported."""
        return super().select() if self._on_space is None else self.select_many(1)[0]

    def select_many(self, n: int) -> Any:
        """Return up to `n` pulls still owed in this batch, or `n` recommendations once `done`."""
        with self._lock:
            rows = super().select_many(n)
            if self._on_space is None:
                return rows
            if self.done:
                return np.tile(self.recommend(), (len(rows), 1))
            return self._on_space.points[rows]

    def update(self, arm: Any, reward: float) -> None:
        """Report the reward of one pull. Feedback that is not owed is a `ValueError`."""
        if self._on_space is None:
            super().update(arm, reward)
        elif not self.done:
            vector = checks.array(arm, "arm", (self._arms.dim,))
            super().update(self._on_space.rows_of(vector[np.newaxis], "arm")[0], reward)

    def update_many(self, arms: ArrayLike, rewards: ArrayLike) -> None:
        """Report owed pulls, in any order. If one is bad or not owed, none is applied."""
        if self._on_space is None:
            super().update_many(arms, rewards)
        elif not self.done:
            vectors = checks.array(arms, "arms", (None, self._arms.dim))
            super().update_many(self._on_space.rows_of(vectors, "arms"), rewards)

    def _is_settled(self, history: History) -> bool:
        if self._on_space is None:
            return super()._is_settled(history)
        return bool(self._budget and history.batches) or history.verdict.gap_bound <= self._epsilon

    def _plan(self, history: History) -> Batch:
        if self._on_space:
            return self._on_space.plan(history.evidence.pulls, self._noise_to_margin(history))
        if probe := self._probe(history):
            return probe
        design = self._rule.g_design() if self._criterion == "g" else self._rule.xy_design()
        size = self._budget or self._rule.batch_size(history)
        return Batch.planned(self._distinct.rows, design.round(size))

    def _judge(self, history: History) -> Verdict:
        if self._on_space:
            pulls, ratio = history.evidence.pulls, self._noise_to_margin(history)
            is_enough = self._noise.given or self._on_space.is_enough(pulls, ratio)
            bound = self._epsilon if is_enough and not self._budget else math.inf
            return replace(history.verdict, gap_bound=bound)
        if self._budget is None:
            return self._rule.judge(history)
        leader = self._rule.leader(history)
        return Verdict(np.array([leader]), leader)

    def _noise_to_margin(self, history: History) -> float:
        return self._noise.sd(history.evidence) / self._epsilon if self._epsilon else math.inf

    def _refute(self, history: History) -> Refutation | None:
        # A budget promises no confidence, so there is nothing to refute.
        return None if self._budget else super()._refute(history)

    def _dump(self) -> dict[str, Any]:
        return super()._dump() | (self._on_space.fields() if self._on_space else {"space": None})

    def _restore(self, saved: Saved) -> None:
        super()._restore(saved)
        if saved["space"] is not None:
            if not (self._budget or self._epsilon):
                raise ValueError("epsilon must be positive on a space, unless there is a budget")
            self._on_space, self._tests_fit = (
                SpaceSearch.restored(saved, self._arms.features),
                False,
            )
