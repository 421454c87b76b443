"""Thompson sampling that ignores features."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast import _checks, _native
from linbandit_fast._blocks.arms import ArmSet
from linbandit_fast._checks import Seed
from linbandit_fast._policies.featureless import Featureless
from linbandit_fast._saving import Saved


class GaussianTS(Featureless):
    """Thompson sampling with a separate mean for each arm, and a flat prior.

    It pulls each arm once. Then it draws from N(mean, `noise_sd`² / pulls) for each arm and pulls
    the largest, so an arm is pulled with the posterior probability that it is best. `arms` may be
    a count. It assumes nothing about features, and so its regret grows with the number of arms.

    >>> policy = GaussianTS(3, seed=0)
    >>> policy.update_many([0, 2], [5.0, 7.0])
    >>> policy.select()
    1
    """

    def __init__(
        self, arms: ArmSet | ArrayLike | int, *, noise_sd: float = 1.0, seed: Seed = None
    ) -> None:
        super().__init__(arms)
        self._noise_sd = _checks.positive(noise_sd, "noise_sd")
        self._averages = np.zeros(self._n_arms, np.int64), np.zeros(self._n_arms)
        self._start(_checks.random_state(seed))

    def _assemble(self) -> _native.Policy:
        # The core keeps the counts and means from here on.
        counts, means = vars(self).pop("_averages")
        return _native.Policy.gaussian(self._noise_sd, self._retired, counts, means)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_averages": self._core.averages()}

    def _dump(self) -> dict[str, Any]:
        counts, means = self._core.averages()
        return {"noise_sd": self._noise_sd, "counts": counts, "means": means, **super()._dump()}

    def _restore(self, saved: Saved) -> None:
        self._noise_sd = _checks.positive(saved["noise_sd"], "noise_sd")
        shape = (_checks.count(saved["n_arms"], "n_arms"),)
        self._averages = saved.array("counts", shape, np.int64), saved.array("means", shape)
        super()._restore(saved)
