"""What can be chosen."""

from __future__ import annotations

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast import _native
from linbandit_fast._saving import Saveable, Saved
from linbandit_fast._support import checks, names
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.settings import Setting


class ArmSet(Saveable):
    """A catalogue of arms, one row of `features` each, that finds the best for any θ.

    The features are copied: float32 stays float32, and all else becomes float64. Each must be at
    most 1e100 in size. A search reads as little as it can, but its answer is always that of
    scoring every arm in float64. The names of a data frame or a dict are kept in `feature_names`,
    and align later input.

    >>> arms = ArmSet([[1, 0], [0, 1], [1, 1]])
    >>> arms.argmax([2, -1])
    0
    >>> arms.retire([0])
    >>> arms.top_k([2, -1], 2)
    array([2, 1])
    """

    feature_names = Setting[names.Names]()

    def __init__(self, features: ArrayLike) -> None:
        self._fill(features, "features")

    def _fill(self, features: object, name: str, *, is_saved: bool = False) -> None:
        self._feature_names = known = names.names_of(features)
        clean = checks.features(names.aligned(features, known, name), name, finite=False)
        self._core = _native.ArmSet(clean, name, is_saved)
        self._dim: int = clean.shape[1]

    def __len__(self) -> int:
        """The number of rows ever added, retired ones included."""
        return len(self._core)

    @property
    def dim(self) -> int:
        """The number of features."""
        return self._dim

    @property
    def features(self) -> NDArray[Any]:
        """A read-only (K, `dim`) view, which later changes to the set do not affect."""
        return np.asarray(self._core.features())

    @property
    def active(self) -> NDArray[np.bool_]:
        """For each row, whether it has not been retired."""
        return self._core.active()

    def argmax(self, theta: ArrayLike, *, among: ArrayLike | None = None) -> Any:
        """The active row with the largest ⟨x, `theta`⟩, and the lowest of those that tie.

        An (m, `dim`) matrix gives an array of m rows. `among` is a list of rows or a mask.
        """
        if not checks.is_ready_vector(theta, self._dim):
            theta = self._directions(theta)
            if theta.ndim > 1:
                return self.top_k(theta, 1, among=among)[:, 0]
        return self._core.argmax(theta, checks.among(among, len(self._core)))

    def top_k(self, theta: ArrayLike, k: int, *, among: ArrayLike | None = None) -> Ints:
        """The `k` best active rows, best first. An (m, `dim`) matrix gives an (m, `k`) array."""
        thetas, n_rows = self._directions(theta), len(self._core)
        k = checks.count(k, "k", most=n_rows)
        out = np.empty((*thetas.shape[:-1], k), np.int64)
        self._core.top_k(thetas, k, checks.among(among, n_rows), out)
        return out

    def _directions(self, theta: ArrayLike) -> Floats:
        given = names.aligned(theta, self._feature_names, "theta")
        return checks.vectors(given, "theta", self._dim, finite=False)

    def add(self, features: ArrayLike) -> Ints:
        """Appends a matrix of arms, or one vector, in this set's precision; returns the new rows.

        This takes amortised constant time per arm, even while views or policies share the set.
        """
        given = checks.numbers(names.aligned(features, self._feature_names, "features"), "features")
        matrix = given[np.newaxis] if given.shape == (self._dim,) else given
        clean = checks.features(matrix, "features", dim=self._dim, least=0, finite=False)
        first = self._core.add(clean)
        return np.arange(first, first + len(clean), dtype=np.int64)

    def retire(self, rows: ArrayLike) -> None:
        """Takes one row or a list of rows out of every later choice. No row is renumbered."""
        listed = np.atleast_1d(checks.numbers(rows, "rows"))
        checks.refuse_numeric_mask(listed, "rows", len(self), "pass np.flatnonzero(mask)")
        self._core.retire(checks.rows(listed, "rows", len(self)))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,} arms with {self._dim} features>"

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        vars(twin).update(vars(self), _core=self._core.snapshot())
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = type(self).__new__(type(self))
        vars(twin).update(copy.deepcopy({**vars(self), "_core": None}, memo))
        twin._core = self._core.snapshot()
        return twin

    def _dump(self) -> dict[str, Any]:
        still = snapshot(self)
        retired, known = np.flatnonzero(~still.active), self._feature_names
        return {"features": still.features, "retired": retired, "feature_names": known and [*known]}

    def _restore(self, saved: Saved) -> None:
        features = saved.array("features", (None, None), np.float64, np.float32)
        self._fill(features, "features", is_saved=True)
        self._feature_names = names.restored(saved["feature_names"], self._dim)
        retired = saved.array("retired", (None,), np.int64)
        self._core.retire(checks.rows(retired, "retired", len(self)))


def snapshot(arms: ArmSet | ArrayLike) -> ArmSet:
    """A set of the caller's own. That of an `ArmSet` shares its memory, but not its changes."""
    own = ArmSet.__new__(ArmSet)
    if isinstance(arms, ArmSet):
        own._core, own._dim = arms._core.snapshot(), arms._dim
        own._feature_names = arms._feature_names
    else:
        own._fill(arms, "arms")
    return own
