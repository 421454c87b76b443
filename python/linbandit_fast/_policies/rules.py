"""The settings of a linear policy: its model, and its way from a posterior to a choice."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from numpy.typing import ArrayLike

from linbandit_fast import _checks, _native
from linbandit_fast._blocks.posterior import Posterior


class Model(NamedTuple):
    """The settings that a policy passes on to its posteriors, which check them."""

    noise_sd: float
    prior_sd: float
    prior_mean: ArrayLike | None
    forgetting: float

    def prior(self, dim: int) -> Posterior:
        return Posterior(dim, **self._asdict())


@dataclass
class Thompson:
    exploration: float

    def __post_init__(self) -> None:
        self.exploration = _checks.non_negative(self.exploration, "exploration")

    def native(self) -> _native.Rule:
        return _native.Rule.thompson(self.exploration)


@dataclass
class Optimism:
    exploration: float | None
    delta: float
    theta_bound: float | None

    def __post_init__(self) -> None:
        self.delta = _checks.probability(self.delta, "delta")
        if self.exploration is not None:
            self.exploration = _checks.non_negative(self.exploration, "exploration")
        if self.theta_bound is not None:
            self.theta_bound = _checks.non_negative(self.theta_bound, "theta_bound")

    def native(self) -> _native.Rule:
        return _native.Rule.optimism(self.exploration, self.delta, self.theta_bound)
