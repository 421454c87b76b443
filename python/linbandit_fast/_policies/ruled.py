"""The policies that hold a rule and choose by it."""

from __future__ import annotations

import copy
from dataclasses import asdict, fields
from typing import Any, ClassVar

from linbandit_fast._blocks import posterior as _posterior
from linbandit_fast._blocks.posterior import Posterior
from linbandit_fast._policies.per_round import PerRound
from linbandit_fast._policies.rules import Optimism, Thompson
from linbandit_fast._saving import Saved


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
        """What the policy knows.

        It is live, and assigning a `Posterior` installs a copy of it, with its settings.
        """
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
