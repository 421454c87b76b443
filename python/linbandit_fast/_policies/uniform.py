"""Choosing at random."""

from __future__ import annotations

from numpy.typing import ArrayLike

from linbandit_fast import _checks, _native
from linbandit_fast._blocks.arms import ArmSet
from linbandit_fast._checks import Seed
from linbandit_fast._policies.featureless import Featureless


class Uniform(Featureless):
    """Pulls every arm with equal probability and learns nothing: the baseline for regret.

    `arms` may be a count.

    >>> Uniform(4).probabilities(among=[0, 3])
    array([0.5, 0. , 0. , 0.5])
    """

    def __init__(self, arms: ArmSet | ArrayLike | int, *, seed: Seed = None) -> None:
        super().__init__(arms)
        self._start(_checks.random_state(seed))

    def _assemble(self) -> _native.Policy:
        return _native.Policy.uniform(self._n_arms, self._retired)
