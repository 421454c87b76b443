"""The settings of each way from a belief to a score. `rust/core/src/policies/rules/` runs them."""

from __future__ import annotations

from dataclasses import dataclass

from linbandit_fast import _native
from linbandit_fast._models.posterior import Model, refuse_beside_auto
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
    exploration: float | None, delta: float | None, theta_bound: float | None, model: Model
) -> tuple[Optimism, Model]:
    """The rule for a new policy, and its model, which a bound on θ makes the textbook one."""
    rule = Optimism(exploration, 0.05 if delta is None else delta, theta_bound)
    if model.auto is None and theta_bound is not None:
        return rule, model._replace(auto=False)
    if model.is_self_scaling:
        refuse_beside_auto(theta_bound=theta_bound)
        if model.auto is None and delta is not None:
            raise ValueError(
                "delta asks for a guarantee, which needs noise_sd, and prior_sd or theta_bound; "
                "give them, or leave delta out to have the scales learnt"
            )
    return rule, model
