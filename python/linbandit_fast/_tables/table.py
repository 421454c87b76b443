"""A table of candidates: its cells, its factors, its features and its rewards."""

import keyword
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._support.checks import Floats
from linbandit_fast._tables import mixtures
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.reading import Source, open_sheet
from linbandit_fast._tables.rewards import Marks, Mask, read_marks
from linbandit_fast._tables.selection import Names, Selection
from linbandit_fast._tables.sheet import Sheet, listed
from linbandit_fast._tables.terms import Factor, Term, count_features, encode, standard_terms

if TYPE_CHECKING:
    from linbandit_fast._tables.formula import Formula


@dataclass(frozen=True)
class Table:
    """A sheet whose columns have been given their parts. What is costly is made on first use."""

    sheet: Sheet
    results: Column | None  # the reward's column
    second_results: list[Column]
    factors: list[Column]
    inputs: list[Factor]  # the same, as numbers or levels, with one for each position of a sequence
    terms: list[Term]
    formula: str | None
    marks: Marks
    notes: list[str]  # how each column was taken; some start with "warning: "
    doubt: str | None  # why a column that was left out may really be a factor
    merged_rows: str | None  # which label alone tells some rows of an experiment apart

    def __len__(self) -> int:
        return len(self.sheet.cells)

    @cached_property
    def _encoded(self) -> tuple[list[str], Floats]:
        return encode(self.sheet, self.terms)

    @property
    def feature_names(self) -> list[str]:
        """The name of each feature of the linear model."""
        return self._encoded[0]

    @property
    def features(self) -> Floats:
        """The linear model's features."""
        return self._encoded[1]

    @property
    def reward(self) -> str | None:
        """The name of the reward, as the sheet spells it."""
        return None if self.results is None else self.results.name

    @cached_property
    def rewards(self) -> Floats:
        """NaN where there is none. Unless they are asked for, their column may hold anything."""
        return np.full(len(self), np.nan) if self.results is None else self.results.numbers()

    @property
    def running(self) -> Mask:
        """The rows that are under way."""
        return self.marks.running

    @property
    def set_aside(self) -> Mask:
        """The rows that failed or are to be skipped."""
        return self.marks.set_aside

    @property
    def free(self) -> Mask:
        """The rows that are left to run."""
        return np.isnan(self.rewards) & ~self.running & ~self.set_aside

    @cached_property
    def twins(self) -> list[list[Factor]]:
        """The inputs, with those together that are text and match one to one."""
        groups: dict[object, list[Factor]] = {}
        positions = {factor.name for factor in self.inputs} - set(self.sheet.names)
        for factor in self.inputs:
            key: object = factor
            if not factor.is_numeric and factor.name not in positions:
                firsts = np.unique(factor.values, return_index=True)[1]
                key = firsts[factor.values.astype(np.intp)].tobytes()  # whatever the levels' names
            groups.setdefault(key, []).append(factor)
        return list(groups.values())

    @property
    def variables(self) -> dict[str, NDArray[Any]]:
        """Each distinct factor's value in every row: an integer for a level, or else a float."""
        return {factor.name: factor.values.ravel() for factor, *_ in self.twins}

    @property
    def levels(self) -> dict[str, list[str]]:
        """The names of the levels of those that are text."""
        return {factor.name: factor.levels for factor, *_ in self.twins if not factor.is_numeric}

    def curve_advice(self) -> str | None:
        """How to fit a curve, if the model takes for a straight line what could show one."""
        curved = [f.name for f in self.inputs if f.is_numeric and len(np.unique(f.values)) > 2]
        if self.formula is not None or not curved:
            return None
        formula = " + ".join(
            f"poly({_quoted(column.name)}, 2)" if column.name in curved else _quoted(column.name)
            for column in self.factors
        )
        if any(len(term) > 1 for term in self.terms):
            formula = f"({formula})**2"
        return (
            f"The model assumes a straight line in {listed(curved, 5)}. "
            f"For a curve, give `formula={formula!r}` as the whole model."
        )


def _quoted(name: str) -> str:
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"


def load(
    source: Source,
    reward: str | None,
    *,
    columns: Sequence[str] | None = None,
    ignore: Names = None,
    sequences: Names = None,
    interactions: bool = False,
    formula: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    missing_rewards: bool = False,
    may_be_new: bool = False,
) -> Table:
    """The table in a file or frame.

    With `missing_rewards` it is an experiment's: rewards may be empty or marked, and second
    results and mixtures are looked for. With `may_be_new` the reward needs no column.
    """
    if formula is not None and (columns is not None or interactions):
        raise ValueError("give `formula`, or `columns` and `interactions`: one or the other")
    cells = open_sheet(source, sheet=sheet, encoding=encoding, header_row=header_row)
    reward = _find_reward(cells, reward, may_be_new=may_be_new)
    results = None if reward is None else _results(cells, reward, may_lack=missing_rewards)
    selection = Selection(cells, reward, ignore, sequences, is_experiment=missing_rewards)

    model: Formula | None = None
    if formula is not None:
        from linbandit_fast._tables import formula as formulas  # loads SciPy, which is slow

        model = formulas.Formula(formula, selection)
        factors = model.columns
    else:
        factors = selection.default() if columns is None else selection.named(columns)
    parts = {column.name: selection.factors_of(column) for column in factors}
    inputs = [factor for part in parts.values() for factor in part]

    exact, sums = mixtures.balance(inputs) if missing_rewards else ({}, [])
    parts = {name: [exact.get(factor, factor) for factor in part] for name, part in parts.items()}
    if model is not None:
        terms = model.terms(parts)
    else:
        terms = standard_terms(cells, [exact.get(f, f) for f in inputs], interactions=interactions)

    unmarked = np.zeros(len(cells.cells), dtype=bool)
    marks, seconds = Marks(unmarked, unmarked, []), selection.second_results(factors)
    if reward is not None and missing_rewards:
        marks = read_marks(Column(cells, reward), seconds)
    guessed = columns is None and formula is None
    doubt = selection.doubt(factors) if guessed else None
    merged = selection.merged_rows(factors) if guessed and missing_rewards else None
    notes = [
        *cells.notes,
        *dict.fromkeys(factor.note for term in terms for factor in term),
        *selection.notes(factors, guessed=guessed),
        *sums,
        *marks.notes,
        f"{len(cells.cells):,} rows, {count_features(terms):,} features",
        *([f"warning: {doubt}"] if doubt else [merged] if merged else []),
    ]
    return Table(
        cells, results, seconds, factors, inputs, terms, formula, marks, notes, doubt, merged
    )


def _find_reward(sheet: Sheet, reward: str | None, *, may_be_new: bool) -> str | None:
    if isinstance(reward, list | tuple):
        raise TypeError("reward must be one column; to weigh several, make one combined column")
    if reward is None:
        return None
    # A misspelt reward is not new: the real one would become a factor.
    if may_be_new and sheet.match(reward) is None and sheet.closest(reward) is None:
        sheet.notes.append(f"{reward}: the reward, which {sheet.source} does not have")
        return None
    return sheet.find(reward, otherwise=" If not, add it, empty" * may_be_new)


def _results(sheet: Sheet, reward: str, *, may_lack: bool) -> Column:
    if may_lack:
        advice = "write a number, or running, failed or skip, or empty it if there is no result"
        return Column(sheet, reward, advice=advice).without_marks()
    column = Column(sheet, reward, advice="write a number")
    column.refuse_empty_cells("every row needs a reward, so fill it in or delete the row")
    return column
