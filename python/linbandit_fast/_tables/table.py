"""A table of candidates: its cells, its features and its rewards."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.encoding import encode
from linbandit_fast._tables.notes import column_notes
from linbandit_fast._tables.reading import read_sheet
from linbandit_fast._tables.selection import (
    default_columns,
    doubtful_label,
    named_columns,
    standard_terms,
)
from linbandit_fast._tables.sheet import Sheet


@dataclass(frozen=True)
class Table:
    """A sheet whose columns have been given their parts."""

    sheet: Sheet
    reward: str | None  # as the sheet spells it
    factors: list[Column]
    feature_names: list[str]
    features: NDArray[np.float64]
    rewards: NDArray[np.float64]  # NaN where there is none
    notes: list[str]  # how each column was taken
    doubt: str | None  # why a label may really be a factor

    @property
    def frame(self) -> pd.DataFrame:
        """The cells, as they were given."""
        return self.sheet.cells


def load(
    source: str | os.PathLike[str] | pd.DataFrame,
    reward: str | None,
    *,
    columns: Sequence[str] | None = None,
    interactions: bool = False,
    formula: str | None = None,
    missing_rewards: bool = False,
) -> Table:
    """The features and rewards of a file or frame. An empty reward needs `missing_rewards`."""
    sheet = Sheet.from_frame(source) if isinstance(source, pd.DataFrame) else read_sheet(source)
    reward = None if reward is None else sheet.find(reward)
    table = build(sheet, reward, columns=columns, interactions=interactions, formula=formula)
    if reward is None:
        return table
    advice = "write a number" + (", or empty it if there is no result" if missing_rewards else "")
    column = Column(sheet, reward, advice=advice)
    if not missing_rewards:
        column.refuse_empty_cells("every row needs a reward, so fill it in or delete the row")
    return replace(table, rewards=column.numbers())


def build(
    sheet: Sheet,
    reward: str | None,
    *,
    columns: Sequence[str] | None,
    interactions: bool,
    formula: str | None,
) -> Table:
    """The features of `sheet`. The column `reward` is kept out of them and is not read."""
    if formula is not None:
        if columns is not None or interactions:
            raise ValueError("formula replaces columns and interactions; give one or the other")
        from linbandit_fast._tables.formula import (
            formula_terms,  # formulaic loads SciPy, which takes a second
        )

        terms, factors = formula_terms(sheet, formula, reward)
    else:
        if columns is None:
            factors = default_columns(sheet, reward)
        else:
            factors = named_columns(sheet, columns, reward)
        terms = standard_terms(sheet, factors, interactions=interactions)
    names, features = encode(sheet, terms)
    notes = [*sheet.notes, *column_notes(sheet, reward, factors, terms)]
    notes.append(f"{len(features):,} rows, {len(names):,} features")
    doubt = None
    if columns is None and formula is None and (label := doubtful_label(sheet, reward, factors)):
        doubt = (
            f"some rows differ only in {label!r}, which was taken for a label, so they count as "
            "one; name the factors with --columns, with or without it"
        )
        notes.append(f"warning: {doubt}")
    rewards = np.full(len(features), np.nan)
    return Table(sheet, reward, factors, names, features, rewards, notes, doubt)
