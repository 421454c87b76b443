"""Columns of results, in which a word may mark a run that has none."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io.spelling import is_number

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Marks:
    """The rows that are under way and those that are set aside, with a line on each word."""

    running: Mask
    set_aside: Mask
    notes: list[str]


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
