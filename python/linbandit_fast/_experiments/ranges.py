"""The values that a varied factor may take. A share, from 0 to 1, is a place among them."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linbandit_fast._experiments.goals import Goal
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.options import named
from linbandit_fast._support.text import counted, listed
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io.sheet import Sheet
from linbandit_fast._tables.io.spelling import is_number, tidy

Vary = Mapping[str, Sequence[Any]]

_MOST_LEVELS, _LARGEST = 100_000, 1e100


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

    def read(self, column: Column) -> Floats:
        return column.numbers()

    def written(self, values: Floats) -> NDArray[Any]:
        is_whole = self.low % 1 == self.step % 1 == 0 and max(-self.low, self.high) < 2**53
        return values.astype(np.int64) if is_whole else values

    def shares(self, values: Floats) -> Floats:
        return ((values - self.low) / self.step + 0.5) / self.size

    def moved(self, shares: Floats, distances: Floats, rng: np.random.Generator) -> Floats:
        return rng.normal(shares, np.maximum(distances, 0.5 / self.size))


@dataclass(frozen=True)
class Levels:
    """Listed `values`, which are all numbers or all text, and the same as they were `given`."""

    values: NDArray[Any]
    given: NDArray[np.object_]

    def __str__(self) -> str:
        names = [each if isinstance(each, str) else f"{each:g}" for each in self.values[:4]]
        return f"{counted(self.size, 'level')} ({listed(names, 3)})"

    @property
    def size(self) -> int:
        return len(self.values)

    def at(self, shares: Floats) -> NDArray[Any]:
        return self.values[_places(shares, self.size).astype(np.intp)]

    def read(self, column: Column) -> NDArray[Any]:
        return column.numbers() if self.values.dtype.kind == "f" else column.texts

    def written(self, values: NDArray[Any]) -> NDArray[Any]:
        return self.given[self._places_of(values)]

    def shares(self, values: NDArray[Any]) -> Floats:
        return (self._places_of(values) + 0.5) / self.size

    def _places_of(self, values: NDArray[Any]) -> Ints:
        return np.asarray(pd.Index(self.values).get_indexer(pd.Index(values)))

    def moved(self, shares: Floats, distances: Floats, rng: np.random.Generator) -> Floats:
        changes = (shares < 0) | (rng.random(len(shares)) < 0.1 + distances)
        return np.where(changes, rng.random(len(shares)), shares)


Range = Interval | Levels


def _places(shares: Floats, size: int) -> Floats:
    places: Floats = np.floor(shares * float(size)).clip(0, float(size - 1))
    return places


def read_range(column: Column, given: Any, goals: list[Goal]) -> Range:
    """The values that were `given` for a column, less those that break a limit on it."""
    title = f"{named('vary')} for {column.name!r}"
    if isinstance(given, str | Mapping | set) or not isinstance(given, Iterable):
        raise TypeError(f"{title} must be (low, high), (low, high, step) or a list of levels")
    goal = next((goal for goal in goals if goal.name == column.name), None)
    if isinstance(given, tuple) and not all(isinstance(each, str) for each in given):
        return _interval(given, title, goal)
    return _levels(given, title, goal, past_is_text=not (column.is_empty or column.is_numeric))


def _interval(given: tuple[Any, ...], title: str, goal: Goal | None) -> Range:
    if len(given) not in (2, 3):
        raise ValueError(f"{title} must be (low, high) or (low, high, step); levels go in a list")
    low, high, *step = (checks.number(each, title) for each in given)
    if low > high:
        raise ValueError(f"{title} is upside down: {low:g} is above {high:g}; swap them")
    if step and step[0] <= 0:
        raise ValueError(f"{title} needs a step above 0, not {step[0]:g}")
    if goal is not None:
        least, high = max(low, goal.low), min(high, goal.high)
        if step:
            least = float(f"{low + step[0] * np.ceil((least - low) / step[0] - 1e-9):.14g}")
        if (low := least) > high:
            raise _out_of_reach(title, goal)
    if low == high:
        return Levels(np.array([low]), np.array([low if low % 1 else int(low)], dtype=object))
    width, reach = high - low, max(-low, high)
    if not (1 / _LARGEST < reach < _LARGEST and min([width / 1000, *step]) > 1e-12 * reach):
        raise ValueError(f"{title} is too large or too fine to write down; use other units")
    if step:
        return Interval(low, high, step[0], 13 - math.ceil(math.log10(reach)))
    # With no step, a range is written to three or four digits.
    digits = 2 - math.floor(math.log10(width / 2))
    return Interval(low, high, width / math.ceil(width * 10.0**digits - 1e-6), digits)


def _levels(given: Any, title: str, goal: Goal | None, *, past_is_text: bool) -> Levels:
    if not isinstance(given, Collection) or not 0 < len(given) <= _MOST_LEVELS:
        raise ValueError(f"{title} must list from 1 to {_MOST_LEVELS:,} levels")
    by_text = {"" if pd.isna(each) else tidy(str(each)): each for each in given}
    if "" in by_text:
        raise ValueError(f"{title} has an empty level; give each a name")
    texts, levels = (np.array([*each], dtype=object) for each in (by_text, by_text.values()))
    if goal is None and (past_is_text or not all(map(is_number, texts))):
        return Levels(texts, levels)
    column = Column(Sheet(title, pd.DataFrame({"level": texts})), "level", advice="correct it")
    numbers, firsts = np.unique(column.numbers(), return_index=True)
    if goal is None:
        return Levels(numbers, levels[firsts])
    if not (kept := goal.admits(numbers)).any():
        raise _out_of_reach(title, goal)
    return Levels(numbers[kept], levels[firsts][kept])


def _out_of_reach(title: str, goal: Goal) -> ValueError:
    return ValueError(f"no row can meet the limit: {title} has no value that is {goal.limits()}")
