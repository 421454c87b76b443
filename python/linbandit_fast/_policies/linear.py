"""What LinTS and LinUCB share."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from linbandit_fast import _checks, _native
from linbandit_fast._blocks import posterior as _posterior
from linbandit_fast._blocks.arms import ArmSet, snapshot
from linbandit_fast._checks import Seed
from linbandit_fast._policies.per_round import Restrictable
from linbandit_fast._policies.ruled import OnePosterior
from linbandit_fast._policies.rules import Model, Optimism, Thompson
from linbandit_fast._saving import Saved


class Linear(OnePosterior, Restrictable):
    """A rule, one posterior, and arms that last."""

    def __init__(
        self, arms: ArmSet | ArrayLike, model: Model, rule: Thompson | Optimism, seed: Seed
    ) -> None:
        self._rule, self._arms = rule, snapshot(arms)
        self._posterior = model.prior(self._arms.dim)
        self._start(_checks.random_state(seed))

    @property
    def arms(self) -> ArmSet:
        """The policy's own arms. They are live, so `add` and `retire` take effect at once."""
        return self._arms

    def _count_arms(self) -> int:
        return len(self._arms)

    def _assemble(self) -> _native.Policy:
        return _native.Policy.linear(self._rule.native(), self._posterior._core, self._arms._core)

    def _dump(self) -> dict[str, Any]:
        return {"arms": self._arms, **super()._dump()}

    def _restore(self, saved: Saved) -> None:
        self._arms = saved.object("arms", ArmSet)
        super()._restore(saved)
        _posterior.checked(self._posterior, "posterior", self._arms.dim)
