"""The shape of `LinTS` on a space, where an arm is its vector."""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast import _native
from linbandit_fast._arms.spaces import Space
from linbandit_fast._models.posterior import Features, Posterior, checked
from linbandit_fast._policies.rules import Thompson
from linbandit_fast._saving import Saved
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats


class OnSpace(NamedTuple):
    """A space and one posterior. Each method of a round takes the core that `native` made.

    For a built-in space and the usual arguments, `select` and `update` stay in Rust.
    """

    arms: Space
    posterior: Posterior

    def holding(self, posterior: Posterior) -> Self:
        return self._replace(posterior=posterior)

    @property
    def n_arms(self) -> NoReturn:
        self.arms._refuse_listing("this method")

    def native(self, rule: Thompson) -> _native.SpacePolicy:
        # Only a self-scaling model has a use for the ranges, which take 2 * dim searches.
        low, high = self.arms._ranges if self.posterior.auto else np.empty((2, 0))
        return _native.SpacePolicy(
            self.posterior._core, rule.native(), self.arms._core, [*low], [*high]
        )

    def select(self, core: Any, among: object) -> Floats:
        if among is not None:
            self.arms._refuse_listing("among")
        return np.asarray(self.select_many(core, 1)[0])

    def select_many(self, core: Any, n: int) -> Floats:
        out = np.empty((checks.count(n, "n", least=0), self.arms.dim))
        if self.arms._core is not None:
            core.select_many(out)
            return out
        before = core.random_state()
        core.select_many(out)
        try:
            return self.arms.argmax(out)
        except BaseException:
            core.set_random_state(before)  # so that a solver's failure changes nothing
            raise

    def update(self, core: Any, arm: ArrayLike, reward: float) -> None:
        point = checks.array(arm, "arm", (self.arms.dim,))
        core.update(point, checks.number(reward, "reward"))

    def update_many(self, core: Any, arms: ArrayLike, rewards: ArrayLike) -> None:
        points = checks.features(arms, "arms", dim=self.arms.dim, least=0)
        core.update_many(points, checks.array(rewards, "rewards", (len(points),)))

    def play(self, core: Any, theta: Floats, variates: Floats, bernoulli: bool) -> Floats:
        """Simulates a round for each variate, on a space with a core, and returns the pulls."""
        points = np.empty((len(variates), self.arms.dim))
        core.play(theta, variates, bernoulli, points)
        return points

    def fields(self) -> dict[str, Any]:
        return self._asdict()

    @classmethod
    def restored(cls, saved: Saved) -> OnSpace:
        space, posterior = saved.object("arms", Space), saved.object("posterior", Posterior)
        return cls(space, checked(posterior, "posterior", Features(space.dim, None)))
