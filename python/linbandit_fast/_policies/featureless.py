"""What the policies that ignore features share."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast import _checks
from linbandit_fast._blocks.arms import ArmSet
from linbandit_fast._checks import Ints
from linbandit_fast._policies.per_round import Restrictable
from linbandit_fast._saving import Saved


class Featureless(Restrictable):
    """Keeps only how many arms there are, and which are retired."""

    def __init__(self, arms: ArmSet | ArrayLike | int) -> None:
        self._retired: Ints = np.empty(0, np.int64)
        if isinstance(arms, ArmSet):
            active = arms.active
            self._n_arms, self._retired = len(active), np.flatnonzero(~active)
        elif np.isscalar(arms):
            self._n_arms = _checks.count(arms, "arms", most=_checks.MAX_ARMS)
        else:
            self._n_arms = len(_checks.features(arms))

    def _count_arms(self) -> int:
        return self._n_arms

    def _dump(self) -> dict[str, Any]:
        return {"n_arms": self._n_arms, "retired": self._retired, **super()._dump()}

    def _restore(self, saved: Saved) -> None:
        self._n_arms = _checks.count(saved["n_arms"], "n_arms", most=_checks.MAX_ARMS)
        retired = saved.array("retired", (None,), np.int64)
        self._retired = _checks.rows(retired, "retired", self._n_arms)
        super()._restore(saved)
