"""The policies that ignore features."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast import _native
from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._policies.base import FixedArms
from linbandit_fast._saving import Saved
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Ints, Seed
from linbandit_fast._support.settings import Setting


@dataclass
class Even:
    """The rule of `Uniform`."""

    def native(self, arms: Featureless) -> _native.Policy:
        return _native.Uniform(arms.n_arms, arms.retired)


@dataclass
class Averages:
    """The rule of `GaussianTS`."""

    noise_sd: float | None

    def __post_init__(self) -> None:
        if self.noise_sd is not None:
            self.noise_sd = checks.positive(self.noise_sd, "noise_sd")

    def native(self, arms: Featureless) -> _native.Policy:
        return _native.GaussianTS(self.noise_sd, arms.n_arms, arms.retired)


class Featureless(NamedTuple):
    """The shape: how many arms there are, and which are retired."""

    n_arms: int
    retired: Ints

    @classmethod
    def fresh(cls, arms: ArmSet | ArrayLike | int) -> Featureless:
        if isinstance(arms, ArmSet):
            return cls(len(active := arms.active), np.flatnonzero(~active))
        n_arms = arms if np.isscalar(arms) else len(checks.features(arms))
        return cls(checks.count(n_arms, "arms", most=checks.MAX_ARMS), np.empty(0, np.int64))

    def native(self, rule: Even | Averages) -> _native.Policy:
        return rule.native(self)

    def fields(self) -> dict[str, Any]:
        return self._asdict()

    @classmethod
    def restored(cls, saved: Saved) -> Featureless:
        n_arms = checks.count(saved["n_arms"], "n_arms", most=checks.MAX_ARMS)
        return cls(
            n_arms, checks.rows(saved.array("retired", (None,), np.int64), "retired", n_arms)
        )


class Uniform(FixedArms):
    """Pulls every arm with equal probability and learns nothing: the baseline for regret.

    `arms` may be a count.

    >>> Uniform(4).probabilities(among=[0, 3])
    array([0.5, 0. , 0. , 0.5])
    """

    _RULE, _SHAPE = Even, Featureless

    def __init__(self, arms: ArmSet | ArrayLike | int, *, seed: Seed = None) -> None:
        self._hold(Even(), Featureless.fresh(arms), seed)


class GaussianTS(FixedArms):
    """Thompson sampling with a separate mean for each arm, and a flat prior.

    It pulls each arm once. Then it draws from N(mean, `noise_sd`² / pulls) for each arm and pulls
    the largest, so an arm is pulled with the posterior probability that it is best. `arms` may be
    a count. It assumes nothing about features, and so its regret grows with the number of arms.

    Without `noise_sd` it learns one noise for all the arms, and treats a lone absurd reward as a
    self-scaling `Posterior` does. Reading `noise_sd` gives the value in use.

    >>> policy = GaussianTS(3, seed=0)
    >>> policy.update_many([0, 2], [5.0, 7.0])
    >>> policy.select()
    1
    """

    _RULE, _SHAPE = Averages, Featureless
    _core: _native.GaussianTS
    noise_sd = Setting[float]("_core")

    def __init__(
        self, arms: ArmSet | ArrayLike | int, *, noise_sd: float | None = None, seed: Seed = None
    ) -> None:
        self._hold(Averages(noise_sd), Featureless.fresh(arms), seed)

    def _dump(self) -> dict[str, Any]:
        return {**super()._dump(), **self._core.state()}

    def _restore(self, saved: Saved) -> None:
        # Reading these first shows that the file holds as many arms as it says.
        shape = (checks.count(saved["n_arms"], "n_arms"),)
        counts, means = saved.array("counts", shape, np.int64), saved.array("means", shape)
        super()._restore(saved)
        self._core.restore(
            counts,
            means,
            checks.number(saved["squares"], "squares"),
            saved.array("span", (2,)),
            saved.array("held_arms", (None,), np.int64),
            saved.array("held", (None,)),
        )
