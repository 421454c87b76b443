"""Which columns are factors, and the lines that tell the user how each was taken."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Literal

import numpy as np
import pandas as pd

from linbandit_fast._support.options import option
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io.sheet import Sheet
from linbandit_fast._tables.options import TableOptions
from linbandit_fast._tables.rewards import (
    Mask,
    finished_rows,
    is_second_result,
    unmarked_results,
)
from linbandit_fast._tables.runs import FORECASTS, is_forecast
from linbandit_fast._tables.sequences import holds_sequences, positions
from linbandit_fast._tables.terms import Input

_ERROR = re.compile(r"#(N/A|NAME\?|[A-Z/0]+!)")
_SLIPS_PER_COLUMN = 3
_COMMON = 5  # rows for a typical level, above which a level with a single row stands out


class Selection:
    """The columns of a sheet, and what the user has said about them."""

    def __init__(
        self,
        sheet: Sheet,
        rewards: list[Column],
        options: TableOptions,
        *,
        is_experiment: bool,
        keep_text: bool,
    ) -> None:
        self.sheet, self._is_experiment, self._keep_text = sheet, is_experiment, keep_text
        self.rewards = [column.name for column in rewards]
        self._columns = {name: Column(sheet, name) for name in sheet.names}
        self.is_guessed = options.get("columns") is None and options.get("formula") is None
        self._ignored = {sheet.find(name) for name in _names(options, "ignore")}
        self._sequences = [self.column(name) for name in _names(options, "sequences")]

    def column(self, name: object) -> Column:
        """The column that the user asked for as a factor."""
        if (found := self.sheet.find(name)) in self.rewards:
            raise self.sheet.error("the reward cannot also be a factor; leave it out", column=found)
        if found in self._ignored:
            raise self.sheet.error(f"it is both a factor and in {option('ignore')}", column=found)
        return self._columns[found]

    def named(self, names: Sequence[str]) -> list[Column]:
        """The columns that the user listed as factors, and the sequences, each once."""
        if isinstance(names, str) or not isinstance(names, Iterable):
            raise TypeError(f"columns must be a list of names, not {names!r}")
        if not (columns := [self.column(name) for name in names]):
            raise ValueError(f"{option('columns')} is empty; name at least one factor")
        return list(dict.fromkeys(columns + self._sequences))

    def default(self) -> list[Column]:
        """Every column but results, forecasts, labels, and empty or ignored columns."""
        columns = self._inputs
        if factors := [c for c in columns if c in self._sequences or c not in self._labels]:
            return factors
        candidates = [column for column in columns if not column.is_named_as_label] or columns
        if len(candidates) != 1:
            raise self.sheet.error(
                f"no column looks like a factor; name the factors with {option('columns')}"
            )
        return candidates

    def _others(self, factors: list[Column]) -> list[Column]:
        """The columns that are neither `factors`, nor the reward, nor ignored."""
        taken = {*self.rewards, *self._ignored, *(factor.name for factor in factors)}
        return [column for name, column in self._columns.items() if name not in taken]

    @cached_property
    def _inputs(self) -> list[Column]:
        """The columns that are either factors or labels."""
        outputs = self._second_results | self._forecasts
        return [c for c in self._others([]) if not c.is_empty and c not in outputs]

    @cached_property
    def _labels(self) -> set[Column]:
        labels = {column for column in self._inputs if column.is_label}
        if self._keep_text:
            labels = {column for column in labels if column.is_numeric or column.is_named_as_label}
        rest = [column for column in self._inputs if column not in labels]
        if self._is_experiment and (named := [c for c in rest if c.is_named_as_label]):
            # A row that was copied, to enter a repeat run, has brought its label along.
            originals = _distinct_rows(rest)
            if 2 * originals > len(self.sheet.cells):
                labels |= {column for column in named if len(column.levels()[1]) == originals}
        return labels

    @cached_property
    def _forecasts(self) -> set[Column]:
        """The columns that `suggest` and `explain` add to the rows that they write."""
        goals = {"".join(name.partition(" ")[1:]) for name in self._columns if is_forecast(name)}
        pairs = [[kind + goal for kind in FORECASTS] for goal in goals if self._is_experiment]
        return {self._columns[n] for pair in pairs if self._columns.keys() >= {*pair} for n in pair}

    @cached_property
    def _finished(self) -> Mask | None:
        if not self.rewards or not self._is_experiment:
            return None
        return np.asarray(np.any([finished_rows(self._columns[n]) for n in self.rewards], axis=0))

    @cached_property
    def _second_results(self) -> set[Column]:
        if (finished := self._finished) is None:
            return set()
        columns = [c for c in self._others(self._sequences) if c not in self._forecasts]
        found = {column for column in columns if is_second_result(column, finished)}
        if finished.all():
            rest = [c for c in columns if not (c in found or c.is_empty or c.is_label)]
            with suppress(ValueError):  # a column that is left out may hold anything
                found |= unmarked_results(rest, self._columns[self.rewards[0]])
        return found

    def second_results(self, factors: list[Column]) -> list[Column]:
        """The other columns that were measured along with the reward."""
        return [column for column in self._others(factors) if column in self._second_results]

    def factors_of(self, column: Column) -> list[Input]:
        """The one factor that a column is, or one for each position of a sequence."""
        how = f"by naming the others with {option('columns')}"
        if self._is_experiment:
            how = f"with {option('ignore', [column.name])}"
            how += "" if self.rewards else f" ({option('reward', column.name)} if it holds results)"
        why = "" if self.sheet.lines is None else " if it is a footnote or units"
        column.refuse_empty_cells(f"fill it in, delete the row{why}, or leave the column out {how}")
        column.refuse_errors()
        return positions(column) if column in self._sequences else [Input.of_column(column)]

    def doubt(self, factors: list[Column]) -> str | None:
        """Why a column that was left out may be a factor, if one may."""
        for column in self.second_results(factors):
            if np.all(self._finished) and "" in column.levels()[1]:
                return (
                    f"{column.name!r} has empty cells, and was taken for a second result; fill "
                    "them in if it is a factor, and otherwise give "
                    f"{option('ignore', [column.name])}"
                )
        doubtful = filter(self._is_doubtful_label, self._others(factors))
        return _merged_rows(factors, [column for column in doubtful if not column.is_numeric])

    def merged_rows(self, factors: list[Column]) -> str | None:
        """Which label, of any kind, is all that tells some rows apart, if one is."""
        return _merged_rows(factors, [c for c in self._others(factors) if c in self._labels])

    def _is_doubtful_label(self, column: Column) -> bool:
        return column in self._labels and not column.is_named_as_label

    def notes(self, factors: list[Column]) -> Iterator[str]:
        """A line for each column that is no factor, then the warnings."""
        used = {factor.name for factor in factors}
        for name, column in self._columns.items():
            if name not in used:
                yield f"{name}: {self._part(column)}"
        left_out = self._others(factors) if self.is_guessed else []
        for column in left_out:
            # Run numbers start at 0 or 1, and rows seldom differ in nothing else.
            counts_up = column.is_numeric and self._is_doubtful_label(column)
            if counts_up and (
                not {"0", "1"} & set(column.levels()[1]) or _merged_rows(factors, [column])
            ):
                yield (
                    f"warning: {column.name!r} counts up by one, so it was taken for a label; "
                    f"if it is a factor, name it and the others with {option('columns')}"
                )
        for column in factors + left_out:
            if column not in self._sequences and holds_sequences(column):
                yield (
                    f"warning: {column.name!r} seems to hold sequences; to learn from each "
                    f"position, give {option('sequences', column.name)}"
                )
        for column in factors:
            if not column.is_numeric and column not in self._sequences:
                for slip in islice(_slips(column), _SLIPS_PER_COLUMN):
                    yield f"warning: in column {column.name!r}, {slip}"

    def _part(self, column: Column) -> str:
        if column.name in self.rewards:
            return "a reward" if len(self.rewards) > 1 else "the reward"
        if column.name in self._ignored:
            return "ignored"
        if column in self._second_results:
            return "a second result, not a factor"
        if column in self._forecasts:
            return "a forecast, not a factor"
        if column in self._labels:
            return "a label, not a factor"
        return "empty, " * column.is_empty + "not a factor"


def _names(options: TableOptions, argument: Literal["ignore", "sequences"]) -> list[str]:
    names = options.get(argument)
    if names is None or isinstance(names, str):
        return [] if names is None else [names]
    if not isinstance(names, Iterable):
        raise TypeError(f"{argument} must be a column's name or a list of names, not {names!r}")
    return list(names)


def _distinct_rows(columns: list[Column]) -> int:
    return len(pd.DataFrame({c.name: c.levels()[0] for c in columns}).drop_duplicates())


def _merged_rows(factors: list[Column], labels: list[Column]) -> str | None:
    distinct = _distinct_rows(factors) if labels else 0
    for label in labels:
        if distinct < len(label.levels()[1]):
            return (
                f"some rows differ only in {label.name!r}, which was taken for a label, so "
                f"they count as one; name the factors with {option('columns')}, with or without it"
            )
    return None


def _slips(column: Column) -> Iterator[str]:
    codes, levels = column.levels()
    first: dict[str, str] = {}
    for level in levels:
        key = re.sub(r"\s|\.$", "", unicodedata.normalize("NFKC", level).casefold())
        if (twin := first.setdefault(key, level)) != level:
            how = "case" if twin.casefold() == level.casefold() else "how they are typed"
            yield f"{twin!r} and {level!r} differ only in {how}, and count as two levels"
    for level in filter(_ERROR.fullmatch, levels):
        yield f"{level!r} looks like a formula that failed, but counts as a level"
    counts = np.bincount(codes)
    if np.median(counts) >= _COMMON:
        for row in np.flatnonzero(counts[codes] == 1):
            yield f"{levels[codes[row]]!r} is in row {row} alone; check its spelling"
