"""ModelFreeSearch: a model chooses the pulls, and the guarantee does not depend on it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._batch.records import MOST_PULLS, Batch, History, Verdict, ranking
from linbandit_fast._identifiers.batch_identifier import BatchIdentifier
from linbandit_fast._identifiers.model_free.bounds import Bounds, draw_audit, top_count
from linbandit_fast._identifiers.model_free.guide import factors_of, promising_arms
from linbandit_fast._identifiers.model_free.planning import Planner
from linbandit_fast._identifiers.model_free.refutation import Refutation, refute
from linbandit_fast._identifiers.model_free.tally import Tally
from linbandit_fast._models.interactions.factors import Factor, Space
from linbandit_fast._saving import Saved
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.options import named
from linbandit_fast._support.settings import Setting

# A batch of the default size has at least this many pulls, and adds this share to those so far.
_SMALLEST_BATCH, _GROWTH = 12, 0.1


@dataclass(frozen=True, eq=False)
class Findings(Verdict):
    """A verdict with its grounds. No arm is ever dropped."""

    tally: Tally = field(kw_only=True)
    lower_bound: float = -np.inf
    refutation: Refutation | None = None


class ModelFreeSearch(BatchIdentifier):
    """Find a good arm at a given confidence, whatever the means are.

    A model of the features chooses what to try, but every bound rests on one arm's own rewards:
    a lower bound on the leader from its repeats, and upper bounds on a random audit of the arms.

    **Guarantee.** Suppose that the noise is independent and `noise_sd`-sub-Gaussian, that each
    batch was fixed before its rewards were seen, and that no reward is left out for its value.
    Then with probability 1 - `delta`, at all times, the recommendation is within `gap_bound` of the
    best arm or, with `top` above 0, of the last arm in that best share of them. The search is
    `done` when `gap_bound` is at most `epsilon`.

    `best_possible` is a bound that no mean passes, such as a yield of 100. Without it or `top`,
    every arm must be pulled. Rewards that refute it or `noise_sd` give a `MisfitWarning`.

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

    delta = Setting[float]()
    epsilon = Setting[float]()
    noise_sd = Setting[float]()
    best_possible = Setting[float | None]()
    top = Setting[float]()

    def __init__(
        self,
        arms: ArmSet | ArrayLike,
        *,
        delta: float = 0.05,
        epsilon: float = 0.0,
        noise_sd: float = 1.0,
        best_possible: float | None = None,
        top: float = 0.0,
        seed: checks.Seed = None,
    ) -> None:
        self._set_goal(delta, epsilon, noise_sd)
        if best_possible is not None:
            best_possible = checks.number(best_possible, "best_possible")
        self._best_possible, self._top = best_possible, checks.number(top, "top")
        if not 0 <= self._top < 1:
            limits = "at least 0 and under 1, as 0.05 is for 5%"
            raise ValueError(f"{named('top')} must be {limits}, not {top}")
        rng = checks.generator(seed)
        key = rng.bit_generator.random_raw(4).astype("<u8").tobytes()
        super().__init__(arms, rng)

        audit = draw_audit(key, self._candidates, self._top, self._delta)
        bound = np.inf if best_possible is None else best_possible
        audits_all = len(audit) == len(self._candidates)
        self._bounds = Bounds(self._delta, self._noise_sd, bound, audit, audits_all)
        start = Findings(**vars(self._history.verdict), tally=Tally.empty(len(self._arms)))
        self._history = replace(self._history, verdict=start)
        self._warns = True

    @property
    def gap_bound(self) -> float:
        """The recommendation is within this of the best arm, or of the `top` share's last."""
        return self._history.verdict.gap_bound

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
        self._add_batch(rows, rewards, warn=self._warns)

    def _find_candidates(self) -> Ints:
        return np.flatnonzero(self._arms.active)

    def _judge(self, history: History) -> Findings:
        return self._weigh(history, _findings(history).tally.after(history.batches[-1]))

    def _weigh(self, history: History, tally: Tally) -> Findings:
        """Lead with the largest lower bound or, until there is one, the best average."""
        lower, every = self._bounds.lower(tally), tally.every
        rows = np.flatnonzero(tally.nominations if tally.nominations.any() else every.counts)
        scores = lower if tally.nominations.any() else every.means
        leader = int(rows[ranking(scores[rows], history.ties())[0]])
        gap = self._bounds.gap(tally, leader, lower[leader]) if len(self._candidates) > 1 else 0.0
        refutation = _findings(history).refutation or refute(self._bounds, tally)
        return Findings(
            self._candidates,
            leader,
            float(gap),
            misfit=refutation is not None,
            tally=tally,
            lower_bound=float(lower[leader]),
            refutation=refutation,
        )

    def _misfit(self, history: History) -> str:
        return str(_findings(history).refutation)

    def _plan(self, history: History, size: int | None = None) -> Batch:
        every, rng = _findings(history).tally.every, history.ties()
        untried = self._candidates[every.counts[self._candidates] == 0]
        if size is None:
            size = max(_SMALLEST_BATCH, math.ceil(_GROWTH * every.counts.sum()))
            if self._bounds.audits_all and self._best_possible is None and len(untried) > size:
                size = len(untried)  # nothing can spare any arm its first pull

        shares = self._planner(history).share(size, len(untried), rng)
        counts = shares.counts
        new = untried[counts[untried] == 0] if shares.search < len(untried) else untried
        if 0 < shares.search < len(new):
            planned = np.flatnonzero(counts)
            new = promising_arms(self._space, every, new, planned, shares.search, rng)
        counts[new[: shares.search]] += 1
        batch = Batch.planned(np.arange(len(counts)), counts)
        return replace(batch, scatter=np.zeros(len(batch.rows)))

    def _planner(self, history: History) -> Planner:
        findings = _findings(history)
        return Planner(self._bounds, self._epsilon, findings.tally, findings.leader)

    @cached_property
    def _space(self) -> Space:
        return Space(factors_of(self._arms.features))

    def _dump(self) -> dict[str, Any]:
        with self._lock:
            fields, history = super()._dump(), self._history
        batches = [*history.batches, *([history.running.batch] if history.running else [])]
        scatter = np.concatenate([[], *(b.scatter for b in batches if b.scatter is not None)])
        return {**fields, "audit": self._bounds.audit, "scatter": scatter}

    def _restore(self, saved: Saved) -> None:
        super()._restore(saved)
        audit = saved.array("audit", self._bounds.audit.shape, np.int64)
        if not np.array_equal(audit, np.intersect1d(audit, self._candidates)):
            raise ValueError("audit must hold increasing, active arms")
        self._bounds = replace(self._bounds, audit=audit)

        loaded, running = self._history, self._history.running
        batches = [*loaded.batches, *([running.batch] if running else [])]
        ends = np.cumsum([0] + [len(batch.rows) for batch in batches])
        if ((scatter := saved.array("scatter", (int(ends[-1]),))) < 0).any():
            raise ValueError("scatter must not be negative")
        batches = [
            replace(b, scatter=scatter[ends[i] : ends[i + 1]]) for i, b in enumerate(batches)
        ]

        start = Findings(**vars(loaded.verdict), tally=Tally.empty(len(self._arms)))
        history = History(loaded.key, start)
        for batch in batches[: len(loaded.batches)]:
            history = self._completed(history, batch)
        # A tie for the lead may have been broken before a `reseed`, so the saved choice stands.
        verdict = replace(history.verdict, leader=start.leader, gap_bound=start.gap_bound)
        running = running and replace(running, batch=batches[-1])
        self._history = replace(history, verdict=verdict, running=running)

    # What follows is for `certify`, which replays its files and never saves a search.

    @classmethod
    def _for_table(
        cls, factors: Sequence[Factor], arms: Ints, rewards: Floats, **settings: Any
    ) -> ModelFreeSearch:
        """Return a search guided by `factors`, after results of unknown order. It never warns."""
        search = cls(np.zeros((len(factors[0]), 1)), **settings)
        search._space, search._warns = Space(factors), False
        if len(arms):
            history = search._history
            results = Batch.of_pulls(*search._checked(arms, rewards, "arms"))
            verdict = search._weigh(history, _findings(history).tally.with_unordered(results))
            search._history = replace(history, verdict=verdict)
        return search

    @property
    def _lower_bound(self) -> float:
        return _findings(self._history).lower_bound

    @property
    def _refutation(self) -> Refutation | None:
        return _findings(self._history).refutation

    @property
    def _audit_size(self) -> int:
        return len(self._bounds.audit)

    @property
    def _top_count(self) -> int:
        return top_count(self._top, len(self._candidates))

    def _runs_left(self) -> int:
        return 0 if self.done else self._planner(self._history).runs_left()


def _findings(history: History) -> Findings:
    assert isinstance(history.verdict, Findings)
    return history.verdict
