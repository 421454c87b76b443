"""The searches as `certify` drives them: it replays its files, and reports rather than warns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from linbandit_fast._batch.pulls import Batch
from linbandit_fast._batch.records import History
from linbandit_fast._batch.refutation import Refutation
from linbandit_fast._identifiers.batch_identifier import FixedConfidence
from linbandit_fast._identifiers.gap_elimination import GapElimination
from linbandit_fast._identifiers.model_free.bounds import top_count
from linbandit_fast._identifiers.model_free.search import ModelFreeSearch, tally_of
from linbandit_fast._models.interactions.factors import Factor, FactorSpace
from linbandit_fast._support.checks import Floats, Ints


class Replay(FixedConfidence):
    """What a report needs to know of any search."""

    @property
    def has_batches(self) -> bool:
        """Whether a batch has been entered."""
        return bool(self._history.batches)

    @property
    def learns_noise(self) -> bool:
        """Whether `noise_sd` is a bound from the results."""
        return self._learns_noise

    @property
    def refutation(self) -> Refutation | None:
        """What `rejected` puts in words. A rejected search takes in nothing more."""
        return self._refute(self._history) if self.rejected else None

    def _warn(self, before: History, after: History) -> None:
        pass


class LinearReplay(GapElimination, Replay):
    """`GapElimination` under the pairwise rule, since batch files cannot say that they bet."""

    def __init__(self, features: Floats, **settings: Any) -> None:
        super().__init__(features, **settings)
        self._choose_rule(betting=False)

    @property
    def rank(self) -> int:
        """The dimension of the model."""
        return self._distinct.rank


class ModelFreeReplay(ModelFreeSearch, Replay):
    """`ModelFreeSearch`, guided by a table's `factors`, after results of unknown order."""

    def __init__(
        self, factors: Sequence[Factor], arms: Ints, rewards: Floats, **settings: Any
    ) -> None:
        super().__init__(np.zeros((len(factors[0]), 1)), **settings)
        self._space = FactorSpace(factors)
        if len(arms):
            arms, rewards = self._checked(arms, rewards, "arms")
            start, results = self._history, Batch.of_pulls(arms, rewards)
            history = replace(start, evidence=start.evidence.after_unordered(results, rewards))
            verdict = self._weigh(history, tally_of(start).with_unordered(results))
            self._history = self._tested(replace(history, verdict=verdict), start)

    @property
    def lower_bound(self) -> float:
        """The least that the leader's mean can be."""
        history = self._history
        return float(self._bounds_after(history).lower(tally_of(history))[history.verdict.leader])

    @property
    def audit_size(self) -> int:
        """How many arms must each be pulled, unless one proves close to `best_possible`."""
        return len(self._bounds.audit)

    @property
    def top_count(self) -> int:
        """How many arms the `top` share holds."""
        return top_count(self._top, len(self._candidates))

    def runs_left(self) -> int:
        """Estimate the pulls that remain if no better arm turns up."""
        return 0 if self.done else self._planner(self._history).runs_left()
