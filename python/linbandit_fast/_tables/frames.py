"""The public view of tables: data frames in, data frames out."""

import os
from collections.abc import Sequence

import numpy as np
import pandas as pd

from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.reading import read_sheet
from linbandit_fast._tables.table import load


def read(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read the CSV file at `path`, however a spreadsheet saved it, into a data frame.

    Cells may be separated by commas, semicolons, tabs or bars, in UTF-8, UTF-16 or Windows-1252
    text, and the file may be compressed (`.gz`, `.bz2`, `.xz`). A title above the column names,
    blank rows and spaces around cells are dropped. Numbers may have decimal commas.

    A column holds numbers or text, and only an empty cell is missing: `None` and `NA` are text
    like any other. A word among numbers, or a number that can be read in two ways, is a
    `ValueError` that names the row and column.
    """
    sheet = read_sheet(path)
    return pd.DataFrame({name: _typed(Column(sheet, name)) for name in sheet.names})


def _typed(column: Column) -> "pd.Series[float] | pd.Series[str]":
    texts = pd.Series(column.texts)
    if not (column.is_numeric or column.is_empty):
        return texts.mask(texts == "")
    values = column.numbers()
    whole = texts.str.fullmatch(r"[-+]?\d{1,15}").all()  # longer ones are not exact as floats
    return pd.Series(values.astype(np.int64) if whole else values)


def features(
    frame: pd.DataFrame,
    *,
    columns: Sequence[str] | None = None,
    interactions: bool = False,
    formula: str | None = None,
) -> pd.DataFrame:
    """Turn a frame of factors into a frame of numeric features, row for row.

    The features are an intercept, each numeric column centred and scaled to unit variance, and one
    column of 0 and 1 for each level of a text or categorical column. `interactions` adds all
    products of two factors. More than 4,096 features is a `ValueError`, as is an empty cell.

    `columns` names the factors. Without it every column is one, so drop the reward first, except
    for labels: columns whose values all differ and that are text, count up by one, or have a name
    such as `id`. In place of both options, `formula` gives the model in formulaic's notation, such
    as `"base * ligand + log(dose)"`. A formula runs as Python code; a column's name never does.

    >>> import pandas as pd
    >>> features(pd.DataFrame({"base": ["KOH", "KOH", "CsF", "CsF"], "temp": [20, 60, 20, 60]}))
       Intercept  base[CsF]  base[KOH]  temp
    0        1.0        0.0        1.0  -1.0
    1        1.0        0.0        1.0   1.0
    2        1.0        1.0        0.0  -1.0
    3        1.0        1.0        0.0   1.0
    """
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"frame must be a pandas DataFrame, not {type(frame).__name__}")
    table = load(frame, None, columns=columns, interactions=interactions, formula=formula)
    return pd.DataFrame(table.features, index=frame.index, columns=table.feature_names, copy=False)
