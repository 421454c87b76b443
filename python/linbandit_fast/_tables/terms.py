"""From factors, and the terms that multiply them, to a matrix of features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._checks import MAX_DIM, Floats
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.sheet import Sheet, listed


@dataclass(frozen=True, eq=False)
class Factor:
    """Levels, as one code for each row, or numbers, as (rows, len(names)) values."""

    names: list[str]
    values: NDArray[np.intp] | Floats
    note: str

    @classmethod
    def of_levels(cls, name: str, codes: NDArray[np.intp], levels: list[str]) -> "Factor":
        """One feature for each level."""
        note = f"text, {len(levels):,} level{'s' * (len(levels) != 1)} ({listed(levels, 3)})"
        return cls([f"{name}[{level}]" for level in levels], codes, f"{name}: {note}")

    @classmethod
    def of_numbers(cls, name: str, values: Floats) -> "Factor":
        """One feature for each column of `values`."""
        values = values.reshape(len(values), -1)
        names = [f"{name}[{i}]" for i in range(values.shape[1])] if values.shape[1] > 1 else [name]
        return cls(names, values, f"{name}: numbers from {values.min():g} to {values.max():g}")

    @classmethod
    def of_column(cls, column: Column) -> "Factor":
        """Numbers if the column holds numbers, and levels if not."""
        column.refuse_empty_cells()
        if column.is_numeric:
            return cls.of_numbers(column.name, column.numbers())
        return cls.of_levels(column.name, *column.levels())

    def block(self, *, centre: bool) -> Floats:
        """Its features: 0 or 1 for levels, and numbers of mean square 1."""
        if self.values.ndim == 1:
            return np.equal.outer(self.values, np.arange(len(self.names))).astype(np.float64)
        # Dividing first keeps sums from overflowing, and makes a constant exactly its own mean.
        values = self.values / _or_one(np.abs(self.values).max(axis=0))
        if centre:
            values = values - values.mean(axis=0)
        return values / _or_one(np.sqrt(np.mean(values**2, axis=0)))


Term = tuple[Factor, ...]  # a product of factors; the empty one is the intercept


def standard_terms(sheet: Sheet, columns: list[Column], *, interactions: bool) -> list[Term]:
    """An intercept, each factor, and with `interactions` each product of two."""
    factors = [Factor.of_column(column) for column in columns]
    terms: list[Term] = [(), *((factor,) for factor in factors)]
    if interactions:
        # Counted before they are listed: a wide table has millions of pairs.
        widths = [len(factor.names) for factor in factors]
        pairs = (sum(widths) ** 2 - sum(width**2 for width in widths)) // 2
        _refuse_too_many(sheet, 1 + sum(widths) + pairs, factors)
        terms += combinations(factors, 2)
    return terms


def _or_one(scales: Floats) -> Floats:
    return np.where(scales > 0, scales, 1.0)


def _refuse_too_many(sheet: Sheet, count: int, factors: Sequence[Factor]) -> None:
    if count > MAX_DIM:
        widest = max(factors, key=lambda factor: len(factor.names))
        raise sheet.error(
            f"these factors make {count:,} features and the limit is {MAX_DIM:,}; use fewer "
            f"columns, levels or interactions (the widest is {widest.note})"
        )


def encode(sheet: Sheet, terms: Sequence[Term]) -> tuple[list[str], Floats]:
    """The names and values of the features of `terms`."""
    factors = list(dict.fromkeys(factor for term in terms for factor in term))
    count = sum(math.prod(len(factor.names) for factor in term) for term in terms)
    _refuse_too_many(sheet, count, factors)

    # Centring x turns x * z into x * z - mean * z: the same model only if z is in it too.
    present = {frozenset(term) for term in terms}
    fixed = {factor for term in present for factor in term if term - {factor} not in present}
    rows = len(sheet.cells)
    matrix = np.empty((rows, count))
    blocks = {factor: factor.block(centre=factor not in fixed) for factor in factors}
    names: list[str] = []
    for term in terms:
        block = np.ones((rows, 1))
        for factor in term:
            block = (block[:, :, None] * blocks[factor][:, None, :]).reshape(rows, -1)
        matrix[:, len(names) : len(names) + block.shape[1]] = block
        names += [":".join(parts) or "Intercept" for parts in product(*(f.names for f in term))]
    return names, matrix
