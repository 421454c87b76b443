"""Conditions that are given by ranges, not listed: each call draws its own candidates."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linbandit_fast._experiments.goals import Goal
from linbandit_fast._experiments.trade_offs import unbeaten
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.options import named
from linbandit_fast._support.text import counted, listed
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io.sheet import Sheet
from linbandit_fast._tables.io.spelling import is_number, tidy

Vary = Mapping[str, Sequence[Any]]

MOST_NEW = 10_000
_MOST_LEVELS, _LARGEST = 100_000, 1e100
# Half of the candidates are anywhere. The others are near one of the best results, at a distance
# between these shares of each range.
_CANDIDATES, _BEST, _NEAREST, _FARTHEST = 2000, 3, 0.01, 0.3
# The settings on offer for the factors that a batch shares.
_SHARED = 16


@dataclass(frozen=True)
class Interval:
    """The numbers `low` + k · `step` up to `high`, rounded to `digits`."""

    low: float
    high: float
    step: float
    digits: int

    def __str__(self) -> str:
        return f"from {self.low:g} to {self.high:g}"

    @property
    def size(self) -> int:
        return math.floor((self.high - self.low) / self.step * (1 + 1e-12)) + 1

    def at(self, shares: Floats) -> Floats:
        values = self.low + self.step * _places(shares, self.size)
        return np.clip(values.round(self.digits), self.low, self.high) + 0.0

    def past(self, column: Column) -> Floats:
        return column.numbers()

    def shares(self, values: Floats) -> Floats:
        return ((values - self.low) / self.step + 0.5) / self.size

    def moved(self, shares: Floats, distances: Floats, rng: np.random.Generator) -> Floats:
        return rng.normal(shares, np.maximum(distances, 0.5 / self.size))


@dataclass(frozen=True)
class Levels:
    """Listed values: all numbers, or all text."""

    values: NDArray[Any]

    def __str__(self) -> str:
        names = [each if isinstance(each, str) else f"{each:g}" for each in self.values[:4]]
        return f"{counted(self.size, 'level')} ({listed(names, 3)})"

    @property
    def size(self) -> int:
        return len(self.values)

    def at(self, shares: Floats) -> NDArray[Any]:
        return self.values[_places(shares, self.size).astype(np.intp)]

    def past(self, column: Column) -> NDArray[Any]:
        return column.numbers() if self.values.dtype.kind == "f" else column.texts

    def shares(self, values: NDArray[Any]) -> Floats:
        return (pd.Index(self.values).get_indexer(pd.Index(values)) + 0.5) / self.size

    def moved(self, shares: Floats, distances: Floats, rng: np.random.Generator) -> Floats:
        changes = (shares < 0) | (rng.random(len(shares)) < 0.1 + distances)
        return np.where(changes, rng.random(len(shares)), shares)


Range = Interval | Levels


def _places(shares: Floats, size: int) -> Floats:
    places: Floats = np.floor(shares * float(size)).clip(0, float(size - 1))
    return places


def read_ranges(sheet: Sheet, vary: Vary) -> dict[str, Range]:
    """Each varied column's range, under the name that the sheet gives it."""
    if not isinstance(vary, Mapping) or not vary:
        raise TypeError("vary must be a dict of (low, high), (low, high, step) or lists of levels")
    return {(name := sheet.find(key)): _range(sheet, name, given) for key, given in vary.items()}


def _range(sheet: Sheet, name: str, given: Any) -> Range:
    title = f"{named('vary')} for {name!r}"
    if isinstance(given, str | Mapping | set) or not isinstance(given, Iterable):
        raise TypeError(f"{title} must be (low, high), (low, high, step) or a list of levels")
    if not isinstance(given, tuple) or all(isinstance(each, str) for each in given):
        return _levels(Column(sheet, name), given, title)
    if len(given) not in (2, 3):
        raise ValueError(f"{title} must be (low, high) or (low, high, step); levels go in a list")
    low, high, *step = (checks.number(each, title) for each in given)
    if low > high:
        raise ValueError(
            f"{title} is upside down: {low:g} is above {high:g}; give the low end first"
        )
    if step and step[0] <= 0:
        raise ValueError(f"{title} needs a step above 0, not {step[0]:g}")
    if low == high:
        return Levels(np.array([low]))
    # With no step, a range is written to three or four digits.
    width, reach = high - low, max(-low, high)
    if not (1 / _LARGEST < reach < _LARGEST and min([width / 1000, *step]) > 1e-12 * reach):
        raise ValueError(f"{title} is too large or too fine to write down; use other units")
    if step:
        return Interval(low, high, step[0], 13 - math.ceil(math.log10(reach)))
    digits = 2 - math.floor(math.log10(width / 2))
    return Interval(low, high, width / math.ceil(width * 10.0**digits - 1e-6), digits)


def _levels(column: Column, given: Any, title: str) -> Levels:
    if not isinstance(given, Collection) or not 0 < len(given) <= _MOST_LEVELS:
        raise ValueError(f"{title} must list from 1 to {_MOST_LEVELS:,} levels")
    texts = list(dict.fromkeys("" if pd.isna(each) else tidy(str(each)) for each in given))
    if "" in texts:
        raise ValueError(f"{title} has an empty level; give each a name")
    past_are_text = len(column.sheet.cells) and not column.is_numeric
    if past_are_text or not all(map(is_number, texts)):
        return Levels(np.array(texts, dtype=object))
    numbers = Column(Sheet(title, pd.DataFrame({column.name: texts})), column.name).numbers()
    return Levels(np.unique(numbers))


def with_candidates(
    sheet: Sheet,
    ranges: dict[str, Range],
    goals: list[Goal],
    *,
    same: Sequence[str],
    batch: int,
    rng: np.random.Generator,
) -> Sheet:
    """The varied and measured columns of the past runs, and below them the candidates."""
    past = {}
    for name, each in ranges.items():
        if len(sheet.cells):
            Column(sheet, name).refuse_empty_cells("fill it in, or delete the row")
        past[name] = each.past(Column(sheet, name)) if len(sheet.cells) else each.at(np.empty(0))
    count = max(_CANDIDATES, 2 * batch * (_SHARED if same else 1))
    sizes = [each.size for each in ranges.values()]
    if math.prod(sizes) <= count:
        shares = _whole_grid(
            sizes, math.prod(r.size for n, r in ranges.items() if n not in same), batch
        )
    else:
        shares = _scattered(ranges, past, _best_rows(goals), count, rng)
        shared = [place for place, name in enumerate(ranges) if name in same]
        shares[shared] = shares[shared][:, np.arange(count) % _SHARED]
    cells: dict[str, Any] = {
        name: np.concatenate([past[name], each.at(row)])
        for (name, each), row in zip(ranges.items(), shares, strict=True)
    }
    cells = {n: pd.Categorical(each) if each.dtype == object else each for n, each in cells.items()}
    for goal in goals:
        if not goal.known:
            results = Column(sheet, goal.name).typed() if len(sheet.cells) else np.empty(0)
            cells[goal.name] = np.concatenate([results, np.full(shares.shape[1], np.nan)])
    return Sheet(sheet.source, pd.DataFrame(cells), notes=sheet.notes)


def _whole_grid(sizes: list[int], in_a_batch: int, batch: int) -> Floats:
    """Every combination, as often as it takes for `in_a_batch` of them to fill a batch."""
    places = np.indices(sizes).reshape(len(sizes), -1)
    return np.tile((places + 0.5) / np.array(sizes)[:, None], math.ceil(batch / in_a_batch))


def _scattered(
    ranges: dict[str, Range],
    past: dict[str, NDArray[Any]],
    best: Ints,
    count: int,
    rng: np.random.Generator,
) -> Floats:
    shares = rng.random((len(ranges), count))
    if len(best):
        near = shares[:, ::2]
        starts = rng.choice(best, near.shape[1])
        distances = _NEAREST * (_FARTHEST / _NEAREST) ** rng.random(near.shape[1])
        for row, (name, each) in zip(near, ranges.items(), strict=True):
            row[:] = each.moved(each.shares(past[name][starts]), distances, rng)
    return shares


def _best_rows(goals: list[Goal]) -> Ints:
    """The few best runs by each reward, and those that no other beats in all of them."""
    rows = np.flatnonzero(~np.isnan([goal.values for goal in goals]).any(axis=0))
    kept = np.all([goal.admits(goal.values[rows]) for goal in goals], axis=0)
    rows = rows[kept] if kept.any() else rows
    values = np.array([goal.sign * goal.values[rows] for goal in goals if goal.sign]).T
    return rows[np.union1d(np.argsort(-values, axis=0)[:_BEST], unbeaten(values))]
