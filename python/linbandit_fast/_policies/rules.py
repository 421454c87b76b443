"""The two ways from a posterior to a choice, and the policies that hold one of them."""

from __future__ import annotations

import copy
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, NamedTuple

from numpy.typing import ArrayLike

from linbandit_fast import _checks, _native, _posterior
from linbandit_fast._policies.per_round import PerRound
from linbandit_fast._posterior import Posterior
from linbandit_fast._saving import Saved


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


class Ruled(PerRound):
    """A policy that chooses by one of the rules."""

    _rule_type: ClassVar[type[Thompson | Optimism]]
    _rule: Thompson | Optimism

    def _dump(self) -> dict[str, Any]:
        return {**asdict(self._rule), **super()._dump()}

    def _restore(self, saved: Saved) -> None:
        self._rule = self._rule_type(
            **saved.values(*(field.name for field in fields(self._rule_type)))
        )
        super()._restore(saved)


class OnePosterior(Ruled):
    """A policy whose arms share one θ."""

    _posterior: Posterior

    @property
    def posterior(self) -> Posterior:
        """What the policy knows. It is live, and assigning a `Posterior` installs a copy of it."""
        return self._posterior

    @posterior.setter
    def posterior(self, posterior: Posterior) -> None:
        self._posterior = copy.copy(_posterior.checked(posterior, "posterior", self._posterior.dim))
        self._start(self._core.random_state())

    def _dump(self) -> dict[str, Any]:
        return {"posterior": self._posterior, **super()._dump()}

    def _restore(self, saved: Saved) -> None:
        self._posterior = saved.object("posterior", Posterior)
        super()._restore(saved)
