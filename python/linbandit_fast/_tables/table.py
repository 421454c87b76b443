"""A table of candidates: its cells, its factors, its features and its rewards."""

import keyword
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._support.checks import Floats
from linbandit_fast._support.options import option
from linbandit_fast._support.text import listed
from linbandit_fast._tables import mixtures
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io.layout import refuse_second_header
from linbandit_fast._tables.io.reading import Source, open_sheet
from linbandit_fast._tables.io.sheet import Sheet
from linbandit_fast._tables.options import TableOptions
from linbandit_fast._tables.rewards import Marks, Mask, read_marks, results_column
from linbandit_fast._tables.selection import Selection
from linbandit_fast._tables.terms import Input, Term, count_features, encode, standard_terms

if TYPE_CHECKING:
    from linbandit_fast._tables.formula import Formula


@dataclass(frozen=True)
class Table:
    """A sheet whose columns have been given their parts. What is costly is made on first use."""

    sheet: Sheet
    results: list[Column]  # the rewards' columns
    second_results: list[Column]
    factors: list[Column]
    inputs: list[Input]  # the same, as numbers or levels, with one for each position of a sequence
    terms: list[Term]
    formula: str | None
    marks: Marks
    notes: list[str]  # how each column was taken; some start with "warning: "
    doubt: str | None  # why a column that was left out may really be a factor
    merged_rows: str | None  # which label alone tells some rows of an experiment apart

    def __len__(self) -> int:
        return len(self.sheet.cells)

    @cached_property
    def features(self) -> Floats:
        """The linear model's features."""
        return encode(self.sheet, self.terms)

    @property
    def reward(self) -> str | None:
        """The name of the first reward, as the sheet spells it."""
        return self.results[0].name if self.results else None

    @cached_property
    def rewards(self) -> Floats:
        """The first reward, or NaN. Unless it is asked for, its column may hold anything."""
        return self.results[0].numbers() if self.results else np.full(len(self), np.nan)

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
        unmeasured = np.isnan([self.rewards, *(each.numbers() for each in self.results[1:])])
        return np.asarray(unmeasured.all(axis=0) & ~self.running & ~self.set_aside)

    @cached_property
    def twins(self) -> list[list[Input]]:
        """The inputs, with those together that are text and match one to one."""
        groups: dict[object, list[Input]] = {}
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
            f"For a curve, give {option('formula', formula)} as the whole model."
        )


def _quoted(name: str) -> str:
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"


def load(
    source: Source,
    reward: str | None,
    *,
    missing_rewards: bool = False,
    may_be_new: bool = False,
    **options: Unpack[TableOptions],
) -> Table:
    """The table in a file or frame, with at most one reward."""
    if isinstance(reward, list | tuple):
        raise TypeError("reward must be one column; to weigh several, make one combined column")
    cells, rewards = open_sheet(source, options), [] if reward is None else [reward]
    return interpret(
        cells, rewards, options, missing_rewards=missing_rewards, may_be_new=may_be_new
    )


def interpret(
    cells: Sheet,
    rewards: Sequence[str],
    options: TableOptions,
    *,
    missing_rewards: bool = False,
    may_be_new: bool = False,
    keep_text: bool = False,
) -> Table:
    """Give each column its part. The `rewards` are results, and never factors.

    With `missing_rewards` it is an experiment's table: rewards may be empty or marked, and second
    results and mixtures are looked for. With `may_be_new` a reward needs no column. With
    `keep_text`, text whose values all differ is a label only if it is named as one.
    """
    if unknown := sorted(options.keys() - (known := TableOptions.__annotations__).keys()):
        raise TypeError(f"unexpected argument {unknown[0]!r}; a table takes {', '.join(known)}")
    columns, formula = options.get("columns"), options.get("formula")
    interactions = options.get("interactions", False)
    if formula is not None and (columns is not None or interactions):
        others = f"{option('columns')} and {option('interactions')}"
        raise ValueError(f"give {option('formula')}, or {others}: one or the other")
    cells.refuse_no_rows()
    found = [_find_reward(cells, reward, may_be_new=may_be_new) for reward in rewards]
    results = [_results(cells, name, may_lack=missing_rewards) for name in found if name]
    selection = Selection(
        cells, results, options, is_experiment=missing_rewards, keep_text=keep_text
    )

    model: Formula | None = None
    if formula is not None:
        from linbandit_fast._tables import formula as formulas  # loads SciPy, which is slow

        model = formulas.Formula(formula, selection)
        factors = model.columns
    else:
        factors = selection.default() if columns is None else selection.named(columns)
    refuse_second_header(cells, names_are_known=True)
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
    if results and missing_rewards:
        marks = read_marks(Column(cells, results[0].name), [*results[1:], *seconds])
    doubt = selection.doubt(factors) if selection.is_guessed else None
    merged = selection.merged_rows(factors) if selection.is_guessed and missing_rewards else None
    notes = [
        *cells.notes,
        *dict.fromkeys(factor.note for term in terms for factor in term),
        *selection.notes(factors),
        *sums,
        *marks.notes,
        f"{len(cells.cells):,} rows, {count_features(terms):,} features",
        *([f"warning: {doubt}"] if doubt else [merged] if merged else []),
    ]
    return Table(
        cells, results, seconds, factors, inputs, terms, formula, marks, notes, doubt, merged
    )


def _find_reward(sheet: Sheet, reward: str, *, may_be_new: bool) -> str | None:
    # A misspelt reward is not new: the real one would become a factor.
    if may_be_new and sheet.match(reward) is None and sheet.closest(reward) is None:
        sheet.notes.append(f"{reward}: the reward, which {sheet.source} does not have")
        return None
    return sheet.find(reward, otherwise=" If not, add it, empty" * may_be_new)


def _results(sheet: Sheet, reward: str, *, may_lack: bool) -> Column:
    if may_lack:
        return results_column(sheet, reward)
    column = Column(sheet, reward, advice="write a number")
    column.refuse_empty_cells("every row needs a reward, so fill it in or delete the row")
    return column
