"""What the identifiers that work in batches have in common."""

from __future__ import annotations

from typing import Any

import numpy as np

from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._batch.engine import BatchPolicy, checked_noise_sd
from linbandit_fast._batch.records import MOST_PULLS, History
from linbandit_fast._design import Design
from linbandit_fast._identifiers.distinct_arms import DistinctArms
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Ints


class BatchIdentifier(BatchPolicy):
    """A batch policy that stops at one survivor, or once its leader is within epsilon of all."""

    _epsilon = 0.0

    @property
    def done(self) -> bool:
        """Whether the search has stopped. From then on, feedback is ignored."""
        return self._stopped(self._history)

    def recommend(self) -> int:
        """Return the leader after the last complete batch; before the first, a random arm."""
        return self._history.verdict.leader

    def _set_goal(self, delta: float, epsilon: float, noise_sd: float) -> None:
        self._delta = checks.probability(delta, "delta")
        self._epsilon = checks.non_negative(epsilon, "epsilon")
        self._noise_sd = checked_noise_sd(noise_sd)

    def _find_candidates(self) -> Ints:
        self._distinct = DistinctArms(self._arms)
        return self._distinct.rows

    def _stopped(self, history: History) -> bool:
        return len(history.verdict.survivors) == 1 or history.verdict.gap_bound <= self._epsilon

    def _rebuild(self, arms: ArmSet, settings: dict[str, Any]) -> None:
        if (budget := settings.get("budget")) is None:
            super()._rebuild(arms, settings)
        else:
            # Release 0.1 found a lower rank in some float32 arms, and so allowed a smaller budget.
            super()._rebuild(arms, settings | {"budget": MOST_PULLS})
            self._budget: int | None = checked_budget(budget, 1)


def pulls_of(design: Design, size: int) -> Ints:
    """Round `design`. A saved budget that cannot span it goes to the arms with most weight."""
    if size >= design.rank:
        return design.round(size)
    return np.bincount(np.argsort(-design.weights)[:size], minlength=len(design.weights))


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
