"""ModelFreeSearch: a model chooses the pulls, and the guarantee does not depend on it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._batch.evidence import Squares
from linbandit_fast._batch.pulls import MOST_PULLS, Batch
from linbandit_fast._batch.records import History, Verdict
from linbandit_fast._batch.refutation import Refutation
from linbandit_fast._identifiers.batch_identifier import FixedConfidence
from linbandit_fast._identifiers.model_free.bounds import Bounds, draw_audit
from linbandit_fast._identifiers.model_free.guide import factors_of, promising_arms
from linbandit_fast._identifiers.model_free.planning import Planner
from linbandit_fast._identifiers.model_free.refutation import refute
from linbandit_fast._identifiers.model_free.tally import Tally
from linbandit_fast._models.interactions.factors import FactorSpace
from linbandit_fast._saving import Saved
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Ints
from linbandit_fast._support.options import named
from linbandit_fast._support.settings import Setting

# A batch of the default size has at least this many pulls, and adds this share to those so far.
_SMALLEST_BATCH, _GROWTH = 12, 0.1


@dataclass(frozen=True, eq=False)
class Findings(Verdict):
    """A verdict with its grounds. No arm is ever dropped."""

    tally: Tally = field(kw_only=True)


class ModelFreeSearch(FixedConfidence):
    """Find a good arm at a given confidence, whatever the means are.

    A model of the features chooses what to try, but every bound rests on one arm's own rewards:
    a lower bound on the leader from its repeats, and upper bounds on a random audit of the arms.

    **Guarantee.** Suppose that each batch was fixed before its rewards were seen, that no reward is
    left out for its value, and that the noise is independent, and either normal of one unknown size
    or `noise_sd`-sub-Gaussian. Then with probability 1 - `delta`, at all times, the recommendation
    is within `gap_bound` of the best arm or, with `top` above 0, of the last arm in that best share
    of them. The search is `done` when `gap_bound` is at most `epsilon`.

    `best_possible` is a bound that no mean passes, such as a yield of 100. Without it or `top`,
    every arm must be pulled. Rewards that refute it or `noise_sd` make the search `rejected`.

    `arms` is an `ArmSet` or a (K, d) array, in which equal rows are different arms. `seed` draws
    the audit, so fix it, `top` and `delta` before the first reward. Drive it with `select` and
    `update` or their batch forms, or by the plate with `next_batch` and `add_batch`.

    >>> import linbandit_fast as lb
    >>> doses = np.linspace(0, 1, 200)
    >>> means = 100 * np.sin(3 * doses) ** 8
    >>> rng = np.random.default_rng(0)
    >>> search = lb.ModelFreeSearch(doses[:, None], epsilon=5, best_possible=100, seed=0)
    >>> while not search.done:
    ...     rows = search.next_batch(8)
    ...     search.add_batch(rows, rng.normal(means[rows]))
    >>> bool(100 - means[search.recommend()] <= search.gap_bound <= 5)
    True
    """

    best_possible = Setting[float | None]()
    top = Setting[float]()

    def __init__(
        self,
        arms: ArmSet | ArrayLike,
        *,
        delta: float = 0.05,
        epsilon: float = 0.0,
        noise_sd: float | None = None,
        best_possible: float | None = None,
        top: float = 0.0,
        seed: checks.Seed = None,
    ) -> None:
        if best_possible is not None:
            best_possible = checks.number(best_possible, "best_possible")
        self._best_possible, self._top = best_possible, checks.number(top, "top")
        if not 0 <= self._top < 1:
            limits = "at least 0 and under 1, as 0.05 is for 5%"
            raise ValueError(f"{named('top')} must be {limits}, not {top}")
        rng = checks.generator(seed)
        key = rng.bit_generator.random_raw(4).astype("<u8").tobytes()
        super().__init__(arms, delta, epsilon, noise_sd, rng)

        audit = draw_audit(key, self._candidates, self._top, self._noise.delta)
        bound = np.inf if best_possible is None else best_possible
        audits_all = len(audit) == len(self._candidates)
        self._bounds = Bounds(self._noise.delta, self.noise_sd, bound, audit, audits_all)
        start = Findings(**vars(self._history.verdict), tally=Tally.empty(len(self._arms)))
        self._history = replace(self._history, verdict=start)

    def next_batch(self, size: int | None = None) -> Ints:
        """Return the rows to pull next, in increasing order and with repeats. Changes nothing.

        Any `size` will do, and by default it grows with the pulls so far. The plan is empty once
        the search is `done`.
        """
        size = None if size is None else checks.count(size, "size", most=MOST_PULLS)
        if self._stopped(history := self._history):
            return np.empty(0, dtype=np.int64)
        batch = self._plan(history, size)
        return np.repeat(batch.rows, batch.counts)

    def add_batch(self, rows: ArrayLike, rewards: ArrayLike) -> None:
        """Enter one whole batch: any `rows` that were fixed before their `rewards` were seen.

        Enter each batch once, in the order in which they were planned. It takes the place of any
        pulls that are owed, and is refused while some of those have been reported.
        """
        self._add_batch(rows, rewards)

    def _find_candidates(self) -> Ints:
        return np.flatnonzero(self._arms.active)

    def _bounds_after(self, history: History) -> Bounds:
        return replace(self._bounds, noise_sd=self._noise.sd(history.evidence))

    def _judge(self, history: History) -> Findings:
        return self._weigh(history, tally_of(history).after(history.batches[-1]))

    def _weigh(self, history: History, tally: Tally) -> Findings:
        """Lead with the largest lower bound or, until there is one, the best average."""
        bounds = self._bounds_after(history)
        lower = bounds.lower(tally)
        rows = np.flatnonzero(bounded if (bounded := lower > -np.inf).any() else tally.every.counts)
        scores = lower if bounded.any() else tally.every.means
        leader = int(rows[history.best(scores[rows])])
        gap = bounds.gap(tally, leader, lower[leader]) if len(self._candidates) > 1 else 0.0
        return Findings(self._candidates, leader, float(gap), tally=tally)

    def _misfit(self, batch: Batch) -> Squares:
        return Squares()

    def _refute(self, history: History) -> Refutation | None:
        return refute(self._bounds_after(history), tally_of(history), history.evidence, self._noise)

    def _plan(self, history: History, size: int | None = None) -> Batch:
        every, rng = tally_of(history).every, history.ties()
        untried = self._candidates[every.counts[self._candidates] == 0]
        if size is None:
            size = max(_SMALLEST_BATCH, math.ceil(_GROWTH * every.counts.sum()))
            if self._bounds.audits_all and self._best_possible is None and len(untried) > size:
                size = len(untried)  # nothing can spare any arm its first pull

        counts, search = self._planner(history).share(size, len(untried), rng)
        new = untried[counts[untried] == 0] if search < len(untried) else untried
        if 0 < search < len(new):
            planned = np.flatnonzero(counts)
            new = promising_arms(self._space, every, new, planned, search, rng)
        counts[new[:search]] += 1
        return Batch.planned(np.arange(len(counts)), counts)

    def _planner(self, history: History) -> Planner:
        bounds, leader = self._bounds_after(history), history.verdict.leader
        tally, evidence = tally_of(history), history.evidence
        return Planner(bounds, self._epsilon, tally, leader, self._noise, evidence)

    @cached_property
    def _space(self) -> FactorSpace:
        return FactorSpace(factors_of(self._arms.features))

    def _dump(self) -> dict[str, Any]:
        return {**super()._dump(), "audit": self._bounds.audit}

    def _restore(self, saved: Saved) -> None:
        super()._restore(saved)
        audit = saved.array("audit", self._bounds.audit.shape, np.int64)
        if not np.array_equal(audit, np.intersect1d(audit, self._candidates)):
            raise ValueError("audit must hold increasing, active arms")
        self._bounds = replace(self._bounds, audit=audit)
        tally = reduce(Tally.after, self._history.batches, Tally.empty(len(self._arms)))
        verdict = Findings(**vars(self._history.verdict), tally=tally)
        self._history = replace(self._history, verdict=verdict)


def tally_of(history: History) -> Tally:
    """Return each arm's results in the history of a `ModelFreeSearch`."""
    assert isinstance(history.verdict, Findings)
    return history.verdict.tally
