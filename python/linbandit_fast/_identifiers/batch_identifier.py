"""What the identifiers that work in batches have in common."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast._arms.arm_set import ArmSet, snapshot
from linbandit_fast._batch.engine import BatchPolicy
from linbandit_fast._batch.evidence import Squares
from linbandit_fast._batch.noise import ENOUGH_REPEATS, NoiseScale
from linbandit_fast._batch.pulls import MOST_PULLS, Batch
from linbandit_fast._batch.records import History
from linbandit_fast._batch.refutation import Refutation
from linbandit_fast._design import checked_targets, target_coordinates
from linbandit_fast._identifiers import lack_of_fit
from linbandit_fast._identifiers.distinct_arms import DistinctArms
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Ints
from linbandit_fast._support.settings import Setting


class BatchIdentifier(BatchPolicy):
    """A batch policy that stops at one survivor."""

    @property
    def done(self) -> bool:
        """Whether the search has finished or is `rejected`. From then on, feedback is ignored."""
        return self._stopped(self._history)

    def recommend(self) -> int:
        """Return the leader after the last complete batch; before the first, a random arm."""
        return self._history.verdict.leader

    def _find_candidates(self) -> Ints:
        self._distinct = DistinctArms(self._arms.features, self._arms.active)
        return self._distinct.rows

    def _stopped(self, history: History) -> bool:
        return len(history.verdict.survivors) == 1

    def _rebuild(self, arms: ArmSet, settings: dict[str, Any]) -> None:
        if (budget := settings.get("budget")) is None:
            super()._rebuild(arms, settings)
        else:
            # Only a new search must be able to afford every round.
            super()._rebuild(arms, settings | {"budget": MOST_PULLS})
            self._budget: int | None = checked_budget(budget, 1)


class FixedConfidence(BatchIdentifier):
    """An identifier that stops once its leader is within epsilon of all, or it is rejected.

    It pulls from `_distinct` and recommends from `_choices`, which differ only with `targets`.
    If it `_tests_fit`, it does not stop on pulls that any means would have fitted.
    """

    delta = Setting[float]()
    epsilon = Setting[float]()
    _tests_fit = False

    def __init__(
        self,
        arms: ArmSet | ArrayLike,
        delta: float,
        epsilon: float,
        noise_sd: float | None,
        seed: checks.Seed,
        targets: ArrayLike | None = None,
    ) -> None:
        arms = snapshot(arms)
        self._targets = None if targets is None else checked_targets(targets, arms)
        self._delta = checks.probability(delta, "delta")
        self._epsilon = checks.non_negative(epsilon, "epsilon")
        self._noise = NoiseScale(noise_sd, self._delta)
        self._noise_sd, self._learns_noise = self._noise.given, noise_sd is None
        super().__init__(arms, seed)

    @property
    def noise_sd(self) -> float:
        """The noise scale in use: the one given, or a bound on it, which is at first infinite."""
        return self._noise.sd(self._history.evidence)

    @property
    def gap_bound(self) -> float:
        """How far the recommendation may be behind, at confidence 1 - `delta`."""
        return self._history.verdict.gap_bound

    def _find_candidates(self) -> Ints:
        super()._find_candidates()
        self._choices = self._distinct
        if self._targets is not None:
            self._targets.flags.writeable = False
            place = partial(target_coordinates, self._arms.features[self._distinct.placed])
            self._choices = DistinctArms(self._targets, np.ones(len(self._targets), bool), place)
        return self._choices.rows

    def _answer(self, history: History) -> int:
        if self._targets is None:
            return history.verdict.leader
        # A target cannot be pulled, so the arm that looks best stands in.
        arms = self._distinct
        theta = arms.fit(history.evidence.pulls).theta if history.batches else np.zeros(arms.rank)
        return int(arms.rows[np.argmax(arms.points @ theta)])

    def _stopped(self, history: History) -> bool:
        is_rejected = history.verdict.rejected is not None
        return is_rejected or (self._is_settled(history) and not self._is_untested(history))

    def _is_settled(self, history: History) -> bool:
        return len(history.verdict.survivors) == 1 or history.verdict.gap_bound <= self._epsilon

    def _is_untested(self, history: History) -> bool:
        evidence = history.evidence
        return self._tests_fit and lack_of_fit.is_untested(self._distinct, evidence, self._noise)

    def _probe(self, history: History, size: int | None = None) -> Batch | None:
        """Return the batch that tests the fit, if it is time for one."""
        evidence = history.evidence
        # While all results are equal they bound nothing, and other arms may differ.
        is_stuck = evidence.ties >= ENOUGH_REPEATS and math.isinf(self._noise.sd(evidence))
        if (is_stuck or self._is_settled(history)) and self._is_untested(history):
            return lack_of_fit.probe(self._distinct, evidence, self._noise, size)
        return None

    def _misfit(self, batch: Batch) -> Squares:
        return self._distinct.misfit(batch)

    def _refute(self, history: History) -> Refutation | None:
        return self._distinct.refute(history.evidence, self._noise)


def checked_budget(budget: int, rank: int, rounds: int = 1) -> int:
    """Return `budget`, if it lets each of `rounds` equal rounds span arms of this rank."""
    budget = checks.count(budget, "budget", most=MOST_PULLS)
    if budget < rank * rounds:
        each = f" in each of {rounds} rounds" if rounds > 1 else ""
        raise ValueError(
            f"budget must be at least {rank * rounds:,} to span {rank} dimensions{each}, "
            f"not {budget:,}"
        )
    return budget
