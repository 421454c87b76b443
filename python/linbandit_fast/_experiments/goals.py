"""What an experimenter wants of each column: more of it, less of it, or to keep it in limits."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats
from linbandit_fast._support.options import named, option
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io.sheet import Sheet
from linbandit_fast._tables.rewards import Mask, results_column
from linbandit_fast._tables.runs import is_forecast

Limits = Mapping[str, float] | None


class GoalOptions(NamedTuple):
    """The goals as a user gives them."""

    rewards: str | Sequence[str]
    minimize: bool | str | Sequence[str] = False
    at_least: Limits = None
    at_most: Limits = None


@dataclass(frozen=True, eq=False)
class Goal:
    """A column's `values`, with NaN for none, and what is wanted of them.

    `sign` is 1 if larger is better, −1 if smaller is, and 0 if the column only has limits. A goal
    is `known` if, like a cost, it has its values before anything is run.
    """

    name: str
    values: Floats
    sign: int = 1
    low: float = -math.inf
    high: float = math.inf
    known: bool = False

    @property
    def is_limited(self) -> bool:
        return self.low > -math.inf or self.high < math.inf

    @property
    def direction(self) -> int:
        """The sign, or for a column that only has limits, the side on which they leave room."""
        return self.sign or (1 if self.low > -math.inf else -1)

    @property
    def aim(self) -> str:
        return {1: "larger is better", -1: "smaller is better"}.get(self.sign, "")

    def admits(self, values: Floats) -> Mask:
        """Which of `values` break no limit by more than rounding. NaN breaks none."""
        low, high = self.low - 1e-12 * abs(self.low), self.high + 1e-12 * abs(self.high)
        return ~((values < low) | (values > high))

    def limits(self) -> str:
        sides = [("at least", self.low), ("at most", self.high)]
        return " and ".join(f"{words} {at:g}" for words, at in sides if math.isfinite(at))


def read_goals(
    sheet: Sheet, wanted: GoalOptions, varied: Sequence[str] | None = None
) -> list[Goal]:
    """The rewards in their order, and then the columns that only have limits.

    If the conditions are `varied`, those columns are the known ones.
    """
    signs = dict.fromkeys(columns_named(sheet, wanted.rewards, "reward"), 1)
    if not signs:
        raise ValueError(f"{named('reward')} must name at least one column of results")
    for name in _minimized(sheet, wanted.minimize, list(signs)):
        signs[name] = -1
    lows = _limits(sheet, wanted.at_least, "at_least")
    highs = _limits(sheet, wanted.at_most, "at_most")
    goals = []
    for name in signs | lows | highs:
        values = results_column(sheet, name).numbers()
        low, high = lows.get(name, -math.inf), highs.get(name, math.inf)
        goals.append(Goal(name, values, signs.get(name, 0), low, high))
    for goal in goals:
        if goal.low > goal.high:
            raise sheet.error(f"no row can be {goal.limits()}; change a limit", column=goal.name)
    if varied is None:
        lacking = {goal: _lacking(Column(sheet, goal.name)) for goal in goals}
        known = [_is_known(sheet, goal, lacking) for goal in goals]
    else:
        known = [goal.name in varied for goal in goals]
    if all(known):
        raise ValueError(f"every goal is in {option('vary')}; name a column of results as well")
    return [replace(goal, known=is_known) for goal, is_known in zip(goals, known, strict=True)]


def columns_named(sheet: Sheet, names: str | Sequence[str], argument: str) -> list[str]:
    """One name or several, as the sheet spells them, each once."""
    if names is None or isinstance(names, bool | Mapping):
        raise TypeError(f"{argument} must be the name of a column or a list of them, not {names!r}")
    listed = names if np.iterable(names) and not isinstance(names, str) else [names]
    return list(dict.fromkeys(map(sheet.find, listed)))


def _minimized(sheet: Sheet, minimize: bool | str | Sequence[str], rewards: list[str]) -> list[str]:
    if not np.iterable(minimize):
        return rewards if checks.flag(minimize, "minimize") else []
    for name in (names := columns_named(sheet, minimize, "minimize")):
        if name not in rewards:
            message = f"smaller is to be better, but it is no reward; add it to {option('reward')}"
            raise sheet.error(message, column=name)
    return names


def _limits(sheet: Sheet, limits: Limits, argument: str) -> dict[str, float]:
    if limits is None:
        return {}
    if not isinstance(limits, Mapping):
        raise TypeError(f"{argument} must be a dict from a column's name to a number")
    return {
        sheet.find(name): checks.number(value, f"{named(argument)} for {name!r}")
        for name, value in limits.items()
    }


def _lacking(column: Column) -> Mask:
    """The rows that await a result. A marked run was begun, so its other cells may be results."""
    codes, texts = column.levels()
    return np.array([text.casefold() in ("", "pending") for text in texts])[codes]


def _is_known(sheet: Sheet, goal: Goal, lacking: dict[Goal, Mask]) -> bool:
    """Whether it is filled on the rows that are still `lacking` another goal's result.

    Most of them are asked for, since one measurement often comes back before another.
    """
    filled = ~np.isnan(goal.values)
    for other, rows in lacking.items():
        is_fuller = filled.sum() > np.sum(~np.isnan(other.values))
        if is_fuller and 2 * np.sum(filled & rows) > rows.sum():
            return True
    if goal.sign or not filled.all():
        return False
    is_finished = not any(rows.any() for rows in lacking.values())
    return not (is_finished and _stands_among_results(sheet, goal, [*lacking]))


def _stands_among_results(sheet: Sheet, goal: Goal, goals: list[Goal]) -> bool:
    """A finished table's only clue: it comes after a reward, and most other columns do not."""
    places = {name: place for place, name in enumerate(sheet.names) if not is_forecast(name)}
    first = min(sheet.names.index(each.name) for each in goals if each.sign)
    others = [place for name, place in places.items() if name not in [g.name for g in goals]]
    return sheet.names.index(goal.name) > first and 2 * np.less(others, first).sum() > len(others)
