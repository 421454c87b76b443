"""A table of candidates: its cells, its features and its rewards."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from linbandit_fast._checks import Floats
from linbandit_fast._tables import selection
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.reading import read_sheet
from linbandit_fast._tables.sheet import Sheet
from linbandit_fast._tables.terms import encode, standard_terms


@dataclass(frozen=True)
class Table:
    """A sheet whose columns have been given their parts."""

    sheet: Sheet
    reward: str | None  # as the sheet spells it
    factors: list[Column]
    feature_names: list[str]
    features: Floats
    notes: list[str]  # how each column was taken
    doubt: str | None  # why a label may really be a factor

    @cached_property
    def rewards(self) -> Floats:
        """NaN where there is none. Unless they are asked for, their column may hold anything."""
        advice = "write a number, or empty it if there is no result"
        return Column(self.sheet, self.sheet.find(self.reward), advice=advice).numbers()


def load(
    source: str | os.PathLike[str] | pd.DataFrame,
    reward: str | None,
    *,
    columns: Sequence[str] | None = None,
    interactions: bool = False,
    formula: str | None = None,
    missing_rewards: bool = False,
    may_be_new: bool = False,
) -> Table:
    """A file or frame. An empty reward needs `missing_rewards`, and no such column `may_be_new`."""
    sheet = Sheet("frame", source) if isinstance(source, pd.DataFrame) else read_sheet(source)
    # A misspelt reward is not new: the real one would become a factor.
    if may_be_new and sheet.match(reward) is None and sheet.closest(reward) is None:
        sheet.notes.append(f"{reward}: the reward, which {sheet.source} does not have")
        reward = None
    if reward is not None:
        reward = sheet.find(reward, otherwise=" If not, add it, empty" * may_be_new)
        if not missing_rewards:
            advice = "every row needs a reward, so fill it in or delete the row"
            Column(sheet, reward).refuse_empty_cells(advice)

    doubt = None
    if formula is not None:
        if columns is not None or interactions:
            raise ValueError("give `formula`, or `columns` and `interactions`: one or the other")
        from linbandit_fast._tables.formula import formula_terms  # loads SciPy, which is slow

        terms, factors = formula_terms(sheet, formula, reward)
    else:
        if columns is None:
            factors = selection.default_columns(sheet, reward)
            doubt = selection.doubt(sheet, reward, factors)
        else:
            factors = selection.named_columns(sheet, columns, reward)
        terms = standard_terms(sheet, factors, interactions=interactions)
    names, features = encode(sheet, terms)
    notes = [*sheet.notes, *dict.fromkeys(factor.note for term in terms for factor in term)]
    notes += selection.column_notes(sheet, reward, factors)
    notes.append(f"{len(features):,} rows, {len(names):,} features")
    notes += [f"warning: {doubt}"] if doubt else []
    return Table(sheet, reward, factors, names, features, notes, doubt)
