"""Columns of results, in which a word may mark a run that has none."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io.sheet import Sheet
from linbandit_fast._tables.io.spelling import is_number

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Marks:
    """The rows that are under way and those that are set aside, with a line on each word."""

    running: Mask
    set_aside: Mask
    notes: list[str]


def results_column(sheet: Sheet, name: str) -> Column:
    """An experiment's results, among which a marked cell is empty."""
    advice = "write a number, or running, failed or skip, or empty it if there is no result"
    return Column(sheet, name, advice=advice).without_marks()


def read_marks(reward: Column, second_results: list[Column]) -> Marks:
    """The marks in `reward`, and where its cell is empty, those in the other results."""
    words = _words(reward)
    for column in second_results:
        other = _words(replace(column, marks_are_empty=False))
        words = np.where(
            (words == "") & np.isin(other, ["running", "failed", "skip"]), other, words
        )
    # Some people write "pending" in every row to come, and some only in those that have begun.
    begun = "" in reward.levels()[1]
    meanings = {
        "running": "under way",
        "pending": "under way, since others are empty"
        if begun
        else "not yet run, as none is empty",
        "failed": "set aside",
        "skip": "set aside",
    }
    notes = [
        f"{reward.name}: {count:,} marked {word!r}, taken as {meaning}"
        for word, meaning in meanings.items()
        if (count := np.sum(words == word))
    ]
    running = (words == "running") | (words == "pending") & begun
    return Marks(running, np.isin(words, ["failed", "skip"]), notes)


def _words(column: Column) -> NDArray[np.object_]:
    codes, texts = column.levels()
    return np.array([text.casefold() for text in texts], dtype=object)[codes]


def finished_rows(reward: Column) -> Mask:
    """Where the reward has a number."""
    codes, texts = reward.levels()
    return np.array([is_number(text) for text in texts])[codes]


def is_second_result(column: Column, finished: Mask) -> bool:
    """Whether it has empty or marked cells, and values only in rows that are `finished`."""
    codes, texts = (values := column.without_marks()).levels()
    if texts[0] or column.is_empty or ((filled := codes > 0) & ~finished).any():  # "" sorts first
        return False
    if not finished.all():
        return True
    # Once every row is finished, a factor with a gap fits that too. Its values recur, though.
    return values.is_numeric and bool(2 * (len(texts) - 1) > filled.sum())


def unmarked_results(columns: list[Column], reward: Column) -> set[Column]:
    """The second results in a finished table, where no empty cell gives them away.

    Their numbers mostly differ, even among replicates, and follow the reward. So may those of a
    factor that was set at random. A result, though, depends on the other columns, or stands after
    the reward where they stand before it. This is a heuristic.
    """
    rows, place = len(reward.sheet.cells), reward.sheet.names.index
    varying = [c for c in columns if c.is_numeric and 2 * len(c.levels()[1]) > rows]
    settings = [column for column in columns if column not in varying]
    if not varying or not settings:
        return set()
    # Ranks, so that neither units nor one wild value matter.
    ranks = pd.DataFrame({c.name: c.without_marks().numbers() for c in [*varying, reward]}).rank()
    if not (follows := ranks.corr()[reward.name].drop(reward.name).abs().max()) >= 0.5:
        return set()
    codes = pd.DataFrame({column.name: column.levels()[0] for column in settings})
    groups = [codes.groupby(list(codes)).ngroup()]
    if groups[0].nunique() > 0.75 * rows:  # with few replicates, main effects must do
        groups = [codes[name] for name in codes]
    left, freedom = unexplained(ranks, groups)
    # For a factor that share is near 1, and its logarithm has a variance under 2 / freedom.
    depends = left < min(0.5, np.exp(-2 * np.sqrt(2 / freedom)))
    # Outside a planned design, factors often depend on one another too.
    runs = codes.value_counts()
    depends &= len(runs) >= 4 and (runs.max() - runs.min() <= 1 or follows >= 0.9)
    is_last = max(place(column.name) for column in settings) < place(reward.name)
    is_measured = (
        left[c.name] > 0 and (depends[c.name] or (is_last and place(c.name) > place(reward.name)))
        for c in varying
    )
    return set(varying) if freedom >= 4 and all(is_measured) else set()


def unexplained(
    values: pd.DataFrame, groups: "list[pd.Series[int]]"
) -> "tuple[pd.Series[float], int]":
    """The share of each column's variance that the groups' effects leave, and its freedom."""
    residuals = values
    for group in groups * 3:
        residuals = residuals - residuals.groupby(group).transform("mean")
    freedom = max(len(values) - 1 - sum(group.nunique() - 1 for group in groups), 1)
    return (residuals**2).sum() / freedom / values.var(), freedom
