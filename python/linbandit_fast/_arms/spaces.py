"""What every space offers, and the spaces whose best point has a formula."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast import _native
from linbandit_fast._saving import Saveable, Saved
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats
from linbandit_fast._support.settings import Setting, built_in_class

# How far rounding may put a point outside a space, as a share of the space's size.
SLACK = 1e-6


class Space(Saveable):
    """A bounded set of vectors that can name its best point for any θ. It never changes."""

    # The constructor's arguments, which are all that is saved.
    _ARGUMENTS: ClassVar[tuple[str, ...]]
    # None where only Python can search the space.
    _core: _native.Space | None = None
    dim = Setting[int]()
    _dim: int

    def argmax(self, theta: ArrayLike) -> Floats:
        """A point x with the largest ⟨x, `theta`⟩. An (m, `dim`) matrix gives m points."""
        thetas = checks.vectors(theta, "theta", self._dim)
        points = np.empty(thetas.shape)
        if self._core is not None:
            self._core.argmax(thetas, points)
        else:
            for one, point in zip(np.atleast_2d(thetas), np.atleast_2d(points), strict=True):
                point[:] = self._search(one)
        return points

    def _search(self, theta: Floats) -> Floats:
        raise NotImplementedError

    def _holds(self, points: Floats) -> NDArray[np.bool_]:
        """For each row, whether it may be a point of the space."""
        return np.ones(len(points), bool)

    @cached_property
    def _ranges(self) -> tuple[Floats, Floats]:
        """Each feature's least and greatest value."""
        low, high = np.empty((2, self._dim))
        for j in range(self._dim):
            axis = np.eye(1, self._dim, j)[0]
            low[j], high[j] = self.argmax(-axis)[j], self.argmax(axis)[j]
        return low, high

    def _refuse_listing(self, subject: str = "this") -> NoReturn:
        raise TypeError(
            f"{subject} needs a list of arms, and {self!r} is a space. LinTS, OnlineToBatch, "
            "StaticDesign, g_optimal_design, sample_size and Problem.linear take a space"
        )

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        # Whatever lists its arms makes an array of them, so this one refusal serves all.
        self._refuse_listing()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} in {self._dim} dimensions>"

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def _dump(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._ARGUMENTS}

    def _restore(self, saved: Saved) -> None:
        built_in_class(self).__init__(self, **saved.values(*self._ARGUMENTS))


class Ball(Space):
    """The vectors of `dim` features whose length is at most `radius`.

    >>> Ball(2, radius=5).argmax([3, -4])
    array([ 3., -4.])
    """

    _ARGUMENTS = ("dim", "radius")
    radius = Setting[float]()

    def __init__(self, dim: int, radius: float = 1.0) -> None:
        self._dim = checks.count(dim, "dim", most=checks.MAX_DIM)
        self._radius = checks.positive(radius, "radius")
        self._core = _native.Space.ball(self._dim, self._radius)

    def _holds(self, points: Floats) -> NDArray[np.bool_]:
        return np.asarray(np.linalg.norm(points / self._radius, axis=1) <= 1 + SLACK)


class Box(Space):
    """The vectors whose features lie between `low` and `high`. One of those may be a number.

    >>> Box([0, -1], [2, 1]).argmax([1, -1])
    array([ 2., -1.])
    """

    _ARGUMENTS = ("low", "high")
    low, high = Setting[Floats](), Setting[Floats]()

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        ends = {"low": checks.numbers(low, "low"), "high": checks.numbers(high, "high")}
        if any(np.isinf(end).any() for end in ends.values()):
            raise ValueError("the box is unbounded: low and high must be finite")
        if not (shape := ends["low"].shape or ends["high"].shape):
            raise ValueError("low or high must be a list, with an entry for each feature")
        self._dim = checks.count(shape[0], "the number of features", most=checks.MAX_DIM)
        self._low, self._high = (
            frozen(checks.array(end if end.ndim else np.full(shape, end), name, (self._dim,)))
            for name, end in ends.items()
        )
        if (crossed := self._low > self._high).any():
            raise ValueError(f"the box is empty: low is above high in feature {crossed.argmax()}")
        self._core = _native.Space.box(self._low.tolist(), self._high.tolist())

    def _holds(self, points: Floats) -> NDArray[np.bool_]:
        return within(points, self._low, self._high)


class Subsets(Space):
    """The ways to choose `k` of `n` items, as vectors of zeros and ones.

    >>> Subsets(4, 2).argmax([0.5, -1, 2, 0])
    array([1., 0., 1., 0.])
    """

    _ARGUMENTS = ("n", "k")
    n, k = Setting[int](), Setting[int]()

    def __init__(self, n: int, k: int) -> None:
        self._dim = self._n = checks.count(n, "n", most=checks.MAX_DIM)
        self._k = checks.count(k, "k")
        if self._k > self._n:
            raise ValueError(f"the space is empty: k must be at most n = {n}, not {k}")
        self._core = _native.Space.subsets(self._n, self._k)

    def _holds(self, points: Floats) -> NDArray[np.bool_]:
        return _has_ones(points, [self._n], self._k)


class Product(Space):
    """One choice for each of some factors, which have `sizes` levels, as one-hots side by side.

    >>> Product([2, 3]).argmax([1, 0, 0, 0, 1])
    array([1., 0., 0., 0., 1.])
    """

    _ARGUMENTS = ("sizes",)
    sizes = Setting[tuple[int, ...]]()

    def __init__(self, sizes: Iterable[int]) -> None:
        if not isinstance(sizes, Iterable):
            raise TypeError(f"sizes must list each factor's number of levels, not {sizes!r}")
        self._sizes = tuple(checks.count(size, "each of sizes") for size in sizes)
        self._dim = checks.count(sum(self._sizes), "the sum of sizes", most=checks.MAX_DIM)
        self._core = _native.Space.product(self._sizes)

    def _holds(self, points: Floats) -> NDArray[np.bool_]:
        return _has_ones(points, [*self._sizes], 1)

    def _dump(self) -> dict[str, Any]:
        return {"sizes": [*self._sizes]}


def frozen(array: Floats) -> Floats:
    """A copy that cannot be written to."""
    return np.frombuffer(array.tobytes()).reshape(array.shape)


def within(points: Floats, low: Floats, high: Floats) -> NDArray[np.bool_]:
    """For each row, whether every entry lies between its bounds but for rounding."""
    slack = SLACK * np.maximum(np.abs(low), np.abs(high))
    return np.asarray(((low - slack <= points) & (points <= high + slack)).all(axis=1))


def _has_ones(points: Floats, sizes: list[int], ones: int) -> NDArray[np.bool_]:
    """For each row, whether it is zeros but for so many `ones` in each group of columns."""
    sums = np.add.reduceat(points, np.cumsum(sizes) - sizes, axis=1)
    return np.asarray((points == (points != 0)).all(axis=1) & (sums == ones).all(axis=1))
