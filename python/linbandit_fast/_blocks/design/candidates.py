"""The arms that a design may use."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast import _checks
from linbandit_fast._blocks.arms import ArmSet, snapshot

Arms: TypeAlias = ArmSet | ArrayLike


@dataclass(frozen=True)
class Candidates:
    """The features of the active arms, which nothing changes, and their place among all rows."""

    features: NDArray[Any]
    active: NDArray[np.bool_]

    @classmethod
    def of(cls, arms: Arms, *, finite: bool = True) -> Candidates:
        """Without `finite`, the check for NaN and infinity is left to a native solver."""
        if not isinstance(arms, ArmSet):
            features = _checks.features(arms, finite=finite).copy()
            return cls(features, np.ones(len(features), dtype=bool))
        # Another thread may add arms between two reads of the set itself.
        own = snapshot(arms)
        features, active = own.features, own.active
        if not active.any():
            raise ValueError("arms are all retired; add some")
        return cls(features if active.all() else features[active], active)

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Values of the active arms as an array over all rows, with zeros for retired ones."""
        if len(values) == len(self.active):
            return values
        everywhere = np.zeros(len(self.active), dtype=values.dtype)
        everywhere[self.active] = values
        return everywhere
