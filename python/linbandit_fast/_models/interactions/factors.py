"""A table's factors, and how far apart two of its rows are in each.

A factor is a 1-d array with an entry for each row: floats are numbers, and integers name levels.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._support.checks import Floats, Ints

Factor: TypeAlias = NDArray[Any]
# Rows as `FactorSpace` writes them, of shape (factors, rows).
Points: TypeAlias = NDArray[np.int32]

# A number's place in its range is rounded to one of this many steps, so distances are looked up.
_STEPS = 2048
# Each number is compared at two lengths, as shares of its range: one for bumps, one for trends.
_LENGTHS = np.array([0.3, 1.2])


def _matern(distance: Floats) -> Floats:
    r = np.sqrt(5) * distance
    similarity: Floats = (1 + r + r**2 / 3) * np.exp(-r)
    return similarity


_DISTANCES = 1 - _matern(np.linspace(0, 1, _STEPS + 1) / _LENGTHS[:, None])


def conditions(factors: Sequence[Factor]) -> tuple[Ints, Ints]:
    """Return the increasing first rows of the distinct conditions, and each row's condition."""
    keys = np.zeros(len(factors[0]), dtype=np.int64)
    for factor in factors:
        levels, codes = np.unique(factor, return_inverse=True)
        if keys.max() >= 2**62 // len(levels):
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * len(levels) + codes
    return first_of_each(keys)


def first_of_each(keys: NDArray[Any]) -> tuple[Ints, Ints]:
    """Return the increasing places of the first of each distinct key, and each key's group."""
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    increasing = np.sort(firsts)
    return increasing, np.searchsorted(increasing, firsts)[groups]


class FactorSpace:
    """The rows of a table as `points`, with a distance for each text factor and two for a number.

    A distance is 0 between equals and at most 1, and one minus it is a covariance function.
    """

    def __init__(self, factors: Sequence[Factor]) -> None:
        self.points: Points = np.empty((len(factors), len(factors[0])), dtype=np.int32)
        numeric = np.zeros(len(factors), dtype=bool)
        # The chance that two rows taken at random differ in each factor.
        self.variety: Floats = np.empty(len(factors))
        for j, factor in enumerate(factors):
            levels, codes, counts = np.unique(factor, return_inverse=True, return_counts=True)
            numeric[j] = factor.dtype.kind == "f" and len(levels) > 2
            self.points[j] = _places(levels)[codes] if numeric[j] else codes
            self.variety[j] = 1 - np.sum((counts / len(factor)) ** 2)
        self._texts = np.flatnonzero(~numeric & (self.variety > 0))
        self._numbers = np.flatnonzero(numeric)
        # The factor that each distance belongs to.
        self.owners: Ints = np.concatenate([self._texts, np.tile(self._numbers, len(_LENGTHS))])

    def distances(self, a: Points, b: Points) -> Floats:
        """Return every distance from each of `a` to each of `b`, in the order of `owners`."""
        texts, numbers = self._texts, self._numbers
        out = np.empty((len(self.owners), a.shape[1], b.shape[1]))
        out[: len(texts)] = a[texts, :, None] != b[texts, None, :]
        steps = np.abs(a[numbers, :, None] - b[numbers, None, :])
        at_each_length = out[len(texts) :].reshape(len(_LENGTHS), *steps.shape)
        _DISTANCES.take(steps, axis=1, out=at_each_length, mode="clip")
        return out


def _places(values: Floats) -> Floats:
    """Average each increasing value's position and its rank, which suits 1, 10, 100 as well."""
    values = values / np.abs(values).max()
    positions = (values - values[0]) / (values[-1] - values[0])
    places: Floats = np.rint(_STEPS * (positions + np.linspace(0, 1, len(values))) / 2)
    return places
