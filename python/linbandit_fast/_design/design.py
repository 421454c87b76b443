"""A solved design, and the arms that it may use."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast import _native
from linbandit_fast._arms.arm_set import ArmSet, snapshot
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.names import Names, names_of

Arms: TypeAlias = ArmSet | ArrayLike
# A matrix of directions; the positions of the arms whose differences are meant; or, in a tuple of
# one, other points whose differences are.
Directions: TypeAlias = NDArray[Any] | tuple[Floats]


@dataclass(frozen=True)
class DesignArms:
    """The features of the active arms, which nothing changes, and their place among all rows."""

    features: NDArray[Any]
    active: NDArray[np.bool_]
    # Every row, retired or not.
    points: NDArray[Any]
    names: Names = None

    @classmethod
    def all(cls, features: NDArray[Any], names: Names = None) -> DesignArms:
        return cls(features, np.ones(len(features), dtype=bool), features, names)

    @classmethod
    def of(cls, arms: Arms) -> DesignArms:
        """The check for NaN and infinity is left to the native solvers."""
        if not isinstance(arms, ArmSet):
            return cls.all(checks.features(arms, finite=False).copy(), names_of(arms))
        # Another thread may add arms between two reads of the set itself.
        own = snapshot(arms)
        features, active = own.features, own.active
        if not active.any():
            raise ValueError("arms are all retired; add some")
        live = features if active.all() else features[active]
        return cls(live, active, features, own.feature_names)

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Values of the active arms as an array over all rows, with zeros for retired ones."""
        if len(values) == len(self.active):
            return values
        everywhere = np.zeros(len(self.active), dtype=values.dtype)
        everywhere[self.active] = values
        return everywhere


class Design:
    """Shares of the pulls for each arm, with a certificate of how good they are.

    Get one from `g_optimal_design`, `xy_optimal_design` or `oracle_design`. The certificate is
    `bound <= optimum <= value <= (1 + tolerance) * bound`. A design never changes, even if the
    arms that it came from do. On a space, the arms are the design's own `points`, and `value` is a
    proven bound for the whole space, which `tolerance` does not limit.

    >>> import numpy as np, linbandit_fast as lb
    >>> t = np.linspace(-1, 1, 21)
    >>> design = lb.g_optimal_design(np.vander(t, 3))
    >>> design.rank, round(design.value, 2), t[design.support]
    (3, 3.0, array([-1.,  0.,  1.]))
    >>> design.round(9)[design.support]
    array([3, 3, 3])
    """

    def __init__(
        self,
        candidates: DesignArms,
        directions: Directions,
        weights: Floats,
        rank: int,
        value: float,
        bound: float,
        *,
        of_space: bool = False,
    ) -> None:
        self._candidates, self._directions, self._weights = candidates, directions, weights
        self._rank, self._value, self._bound = rank, value, float(bound)
        # Whether the value also covers arms that are not among the candidates.
        self._of_space = of_space

    @property
    def points(self) -> NDArray[Any]:
        """The arm behind each weight: a read-only `(K, d)` array."""
        points = self._candidates.points.view()
        points.flags.writeable = False
        return points

    @property
    def weights(self) -> Floats:
        """The share of each arm: a read-only `(K,)` array that sums to 1. Most shares are 0."""
        weights = self._candidates.spread(self._weights).view()
        weights.flags.writeable = False
        return weights

    @property
    def support(self) -> Ints:
        """The rows with positive weight, in order. They always span the arms."""
        return np.flatnonzero(self.weights).astype(np.int64, copy=False)

    @property
    def rank(self) -> int:
        """The dimension of the span of the arms."""
        return self._rank

    @property
    def value(self) -> float:
        """The largest variance under `weights`, for one pull in all and unit noise."""
        return self._value

    @property
    def bound(self) -> float:
        """No weights have a smaller value than this."""
        return self._bound

    def round(self, n: int, *, repeats: bool = True) -> Ints:
        """Whole pulls: `(K,)` counts that sum to `n` and have the rank of the arms.

        `n` must be at least `rank`. With `repeats=False` no arm is pulled twice.

        With repeats and `n` above the size `s` of the support, the counts have a value of at
        most `value * n / (n - s)` (Pukelsheim and Rieder 1992). Otherwise they come from a search
        by exchange, which is a heuristic. The same call always gives the same counts.
        """
        n, repeats = checks.count(n, "n"), checks.flag(repeats, "repeats")
        features = self._candidates.features
        if n < self._rank:
            raise ValueError(
                f"n is {n:,}, but at least {self._rank:,} runs are needed to span the arms"
            )
        if not repeats and n > len(features):
            raise ValueError(
                f"n is {n:,}, but without repeats there are only {len(features):,} arms to run"
            )
        counts = _native.round_design(features, self._directions, self._weights, n, repeats)
        return self._candidates.spread(counts)

    def _value_of(self, counts: Ints) -> float:
        """The largest variance of any arm, or a bound on it, under counts from `round`."""
        # Converted first, since NumPy crashes if it is refused the buffer for a mixed division.
        pulls = counts[self._candidates.active].astype(np.float64)
        features, shares = self._candidates.features, pulls / pulls.sum()
        if not self._of_space:
            return _native.design_value(features, shares)
        # No variance rises by more than the information falls in the direction that loses most.
        if (kept := (shares / self._weights).min()) < 0.99:
            points = _native.span_coordinates(features * np.sqrt(self._weights)[:, None])
            information = points.T * (shares / self._weights) @ points / len(points)
            kept = np.linalg.eigvalsh(information).min(initial=1)
        return float(self._value / kept) if kept > 0 else np.inf

    def __repr__(self) -> str:
        return (
            f"<Design on {len(self.support):,} of {len(self._candidates.active):,} arms: "
            f"rank {self._rank}, value {self._value:.6g}, bound {self._bound:.6g}>"
        )
