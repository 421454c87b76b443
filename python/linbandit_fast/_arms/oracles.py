"""The spaces whose best point is found by a solver: HiGHS, or the user's own."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast._arms.spaces import SLACK, Space, frozen
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats
from linbandit_fast._support.extras import needs
from linbandit_fast._support.settings import Setting

# By the status that `scipy.optimize.linprog` gives.
_FAULTS = {
    2: "the polytope is empty: no x has A @ x <= b",
    3: "the polytope is unbounded: add rows to A and b that limit each feature on both sides",
}
_TOLERANCES = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}


class Polytope(Space):
    """The vectors x with `A` @ x ≤ `b`. There must be some, and they must be bounded.

    Each `argmax` is a linear program, which HiGHS solves. Needs the extra `polytope`.

    >>> triangle = Polytope([[-1, 0], [0, -1], [1, 1]], [0, 0, 1])
    >>> triangle.argmax([1, 2])
    array([0., 1.])
    """

    _ARGUMENTS = ("A", "b")
    A, b = Setting[Floats](), Setting[Floats]()

    def __init__(self, A: ArrayLike, b: ArrayLike) -> None:
        self._A = frozen(checks.features(A, "A").astype(np.float64))
        self._b = frozen(checks.array(b, "b", (len(self._A),)))
        self._dim = self._A.shape[1]
        self._rows, self._limits, self._units = _equilibrated(self._A, self._b)
        self._ranges  # noqa: B018 (finding them refuses an empty or unbounded polytope)

    def _search(self, theta: Floats) -> Floats:
        with needs("polytope"):
            from scipy.optimize import linprog

        costs = -theta / np.abs(theta).max() * self._units if theta.any() else np.ones(self._dim)
        solved = linprog(
            costs / np.abs(costs).max(),
            self._rows,
            self._limits,
            bounds=(None, None),
            method="highs-ds",
            # Presolve may say only that a problem is either empty or unbounded.
            options={"presolve": False, **_TOLERANCES},
        )
        if solved.status:
            raise ValueError(_FAULTS.get(solved.status, f"HiGHS failed: {solved.message}"))
        # Left as it is, a rounded zero would pass for a feature that varies on a tiny scale.
        return np.where(np.abs(solved.x) < 1e-13, 0.0, solved.x * self._units)

    def _holds(self, points: Floats) -> NDArray[np.bool_]:
        sizes = np.abs(self._A) @ np.abs(self._ranges).max(axis=0)
        return np.asarray((points @ self._A.T <= self._b + SLACK * sizes).all(axis=1))


def _equilibrated(A: Floats, b: Floats) -> tuple[Floats, Floats, Floats]:
    """The constraints on x / units, with numbers near 1, since HiGHS has absolute tolerances.

    Rows and columns of [A, b] are scaled in turn by powers of two, which loses no digits.
    """
    whole = np.column_stack([A, b])
    present = whole != 0
    exponents, rows, columns = np.frexp(whole)[1], np.zeros(len(whole)), np.zeros(whole.shape[1])
    for _ in range(20):
        rows = ((exponents - columns) * present).sum(axis=1) / present.sum(axis=1).clip(1)
        columns = ((exponents.T - rows) * present.T).sum(axis=1) / present.sum(axis=0).clip(1)
    rows, columns = rows.round().astype(int), columns.round().astype(int)
    scaled = np.ldexp(whole, -rows[:, None] - columns)
    return scaled[:, :-1], scaled[:, -1], np.ldexp(1.0, columns[-1] - columns[:-1])


class Oracle(Space):
    """The space of your own solver: `argmax(theta)` returns the best of its vectors of `dim`.

    It must be exact for a `theta` of any signs, and depend on nothing else. An `Oracle` can be
    pickled if its function can, but not saved.

    >>> space = Oracle(lambda theta: theta > 0, dim=3)
    >>> space.argmax([1, -2, 3])
    array([1., 0., 1.])
    """

    def __init__(self, argmax: Callable[[Floats], ArrayLike], dim: int) -> None:
        if not callable(argmax):
            raise TypeError(f"argmax must be a function from theta to a point, not {argmax!r}")
        self._solver, self._dim = argmax, checks.count(dim, "dim", most=checks.MAX_DIM)

    def _search(self, theta: Floats) -> Floats:
        try:
            answer = self._solver(theta.copy())
        except Exception as error:
            error.add_note(f"raised by an Oracle's argmax, for theta = {theta}")
            raise
        return checks.array(answer, "the point from the oracle", (self._dim,))

    def __reduce__(self) -> tuple[object, ...]:
        return Oracle, (self._solver, self._dim)


def require_best(thetas: Floats, points: Floats, known: Floats) -> None:
    """Refuses a solver whose `points` for `thetas` are worse than some `known` point of its own."""
    answers = np.einsum("md,md->m", thetas, points)
    sizes = np.abs(thetas) @ np.abs(known).max(axis=0)
    if (beaten := (thetas @ known.T).max(axis=1) > answers + SLACK * sizes).any():
        raise ValueError(
            f"the oracle is not an argmax: for theta = {thetas[beaten.argmax()]} it returned a "
            "point that another of its points beats. It must maximise, for a theta of any signs"
        )
