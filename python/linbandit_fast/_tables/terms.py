"""From factors, and the terms that multiply them, to a matrix of features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._support.checks import MAX_DIM, Floats
from linbandit_fast._support.text import counted, listed
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io.sheet import Sheet

_ROUNDING = 1e-13  # relative: a few hundred units in the last place


@dataclass(frozen=True, eq=False)
class Input:
    """A factor as a model takes it: a level's code for each row, or a row of numbers for each."""

    name: str
    values: NDArray[Any]
    levels: list[str] = field(default_factory=list)

    @classmethod
    def of_column(cls, column: Column) -> "Input":
        """Numbers if the column holds numbers, and levels if not."""
        if column.is_numeric:
            return cls(column.name, without_rounding(column.numbers())[:, None])
        return cls(column.name, *column.levels())

    @property
    def is_numeric(self) -> bool:
        """Whether it is numbers."""
        return not self.levels

    @cached_property
    def names(self) -> list[str]:
        """The names of its features: one for each level, or for each value in a row."""
        if self.is_numeric and self.values.shape[1] == 1:
            return [self.name]
        return [f"{self.name}[{part}]" for part in self.levels or range(self.values.shape[1])]

    @cached_property
    def note(self) -> str:
        """A line that shows how it was taken."""
        if self.is_numeric:
            return f"{self.name}: numbers from {self.values.min():g} to {self.values.max():g}"
        count = counted(len(self.levels), "level")
        return f"{self.name}: text, {count} ({listed(self.levels, 3)})"

    def scaling(self, *, centre: bool) -> tuple[Floats, Floats, Floats]:
        """The three with which (values / unit - mean) / spread has a mean square of 1."""
        # Dividing first keeps sums from overflowing, and makes a constant exactly its own mean.
        unit = _or_one(np.abs(self.values).max(axis=0))
        values = self.values / unit
        mean = values.mean(axis=0) if centre else np.zeros_like(unit)
        return unit, mean, _or_one(np.sqrt(np.mean((values - mean) ** 2, axis=0)))

    def block(self, *, centre: bool) -> Floats:
        """Its features: 0 or 1 for levels, and numbers of mean square 1."""
        if not self.is_numeric:
            return np.asarray(self.values[:, None] == np.arange(len(self.levels)), dtype=np.float64)
        unit, mean, spread = self.scaling(centre=centre)
        return np.asarray((self.values / unit - mean) / spread)


Term = tuple[Input, ...]  # a product of factors; the empty one is the intercept


def standard_terms(sheet: Sheet, factors: list[Input], *, interactions: bool) -> list[Term]:
    """An intercept, each factor, and with `interactions` each product of two."""
    terms: list[Term] = [(), *((factor,) for factor in factors)]
    if interactions:
        # Counted before they are listed: a wide table has millions of pairs.
        widths = [len(factor.names) for factor in factors]
        pairs = (sum(widths) ** 2 - sum(width**2 for width in widths)) // 2
        _refuse_too_many(sheet, 1 + sum(widths) + pairs, factors)
        terms += combinations(factors, 2)
    return terms


def without_rounding(values: Floats) -> Floats:
    """`values` with those made equal that differ only as 0.3 and 0.1 + 0.2 do."""
    distinct, places = np.unique(values, return_inverse=True)
    sizes = np.abs(distinct)
    if distinct[0] <= 0 <= distinct[-1]:  # steps that pass 0 keep the errors of larger numbers
        sizes[:] = sizes.max()
    with np.errstate(over="ignore"):
        gaps = np.diff(distinct)
    is_new = np.append(True, gaps >= np.minimum(_ROUNDING * sizes[1:], 1))
    return np.asarray(distinct[is_new][np.cumsum(is_new) - 1][places])


def _or_one(scales: Floats) -> Floats:
    return np.where(scales > 0, scales, 1.0)


def _refuse_too_many(sheet: Sheet, count: int, factors: Sequence[Input]) -> None:
    if count > MAX_DIM:
        widest = max(factors, key=lambda factor: len(factor.names))
        raise sheet.error(
            f"these factors make {count:,} features and the limit is {MAX_DIM:,}; use fewer "
            f"columns, levels or interactions (the widest is {widest.note})"
        )


def count_features(terms: Sequence[Term]) -> int:
    """How many features `terms` make."""
    return sum(math.prod(len(factor.names) for factor in term) for term in terms)


def checked_count(sheet: Sheet, terms: Sequence[Term]) -> int:
    """The same, or an error if they pass the limit."""
    _refuse_too_many(sheet, count := count_features(terms), [f for term in terms for f in term])
    return count


def feature_names(terms: Sequence[Term]) -> list[str]:
    """The name of each feature of `terms`."""
    return [":".join(n) or "Intercept" for term in terms for n in product(*(f.names for f in term))]


def encode(sheet: Sheet, terms: Sequence[Term]) -> Floats:
    """The features of `terms`."""
    factors = list(dict.fromkeys(factor for term in terms for factor in term))
    count = checked_count(sheet, terms)

    # Centring x turns x * z into x * z - mean * z: the same model only if z is in it too.
    present = {frozenset(term) for term in terms}
    fixed = {factor for term in present for factor in term if term - {factor} not in present}
    rows = len(sheet.cells)
    matrix = np.empty((rows, count))
    blocks = {factor: factor.block(centre=factor not in fixed) for factor in factors}
    start = 0
    for term in terms:
        block = np.ones((rows, 1))
        for factor in term:
            block = (block[:, :, None] * blocks[factor][:, None, :]).reshape(rows, -1)
        matrix[:, start : start + block.shape[1]] = block
        start += block.shape[1]
    return matrix
