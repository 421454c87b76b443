"""The settings of each way from a belief to a score. `rust/core/src/policies/rules/` runs them."""

from __future__ import annotations

from dataclasses import dataclass

from linbandit_fast import _native
from linbandit_fast._models.posterior import refuse_beside_auto
from linbandit_fast._support import checks


@dataclass
class Thompson:
    exploration: float

    def __post_init__(self) -> None:
        self.exploration = checks.non_negative(self.exploration, "exploration")

    def native(self) -> _native.Rule:
        return _native.Rule.thompson(self.exploration)


@dataclass
class Optimism:
    exploration: float | None
    delta: float
    theta_bound: float | None

    def __post_init__(self) -> None:
        self.delta = checks.probability(self.delta, "delta")
        if self.exploration is not None:
            self.exploration = checks.non_negative(self.exploration, "exploration")
        if self.theta_bound is not None:
            self.theta_bound = checks.non_negative(self.theta_bound, "theta_bound")

    def native(self) -> _native.Rule:
        return _native.Rule.optimism(self.exploration, self.delta, self.theta_bound)


def optimism(
    exploration: float | None, delta: float, theta_bound: float | None, auto: bool
) -> Optimism:
    """The rule for a new policy. A self-scaling model has no proven radius for a bound to enter."""
    refuse_beside_auto(theta_bound=auto and theta_bound is not None)
    return Optimism(exploration, delta, theta_bound)
