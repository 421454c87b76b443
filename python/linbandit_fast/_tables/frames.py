"""The public view of tables: data frames in, data frames out."""

import os
import re
from collections.abc import Sequence
from datetime import date, time, timedelta
from typing import Any

import pandas as pd

from linbandit_fast._support import checks
from linbandit_fast._support.options import option
from linbandit_fast._support.warnings import warn
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io.reading import as_pandas, open_sheet
from linbandit_fast._tables.io.sheet import Sheet, issue_warnings
from linbandit_fast._tables.io.spelling import CODE
from linbandit_fast._tables.options import TableOptions
from linbandit_fast._tables.table import interpret, load
from linbandit_fast._tables.terms import checked_count, feature_names

_SHORT = 100
_TIME = re.compile(
    r"\d{4}-\d\d-\d\d([ T]\d\d:.*)?|\d\d?:\d\d(:[\d.]+)?|\d\d?([./])\d\d?\3\d{4}( .*)?"
)


def read(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
) -> pd.DataFrame:
    """Read the CSV file or workbook at `path`, however a spreadsheet saved it, into a data frame.

    A name that ends in `.xlsx` is a workbook, and `sheet` names the sheet if several hold anything.
    In other files, cells may be separated by commas, semicolons, tabs or bars, and the file may be
    compressed (`.gz`, `.bz2`, `.xz`). Text that is not UTF-8, UTF-16 or Windows-1252 needs its
    `encoding`, such as `"gbk"`. Numbers may have decimal commas.

    A title above the column names, blank rows and spaces around cells are dropped. `header_row`,
    from 1, says which line holds the names, and takes the rows below it as they stand.

    A column holds numbers or text, and only an empty cell is missing: `None` and `NA` are text
    like any other. The marks `running`, `pending`, `failed` and `skip` may stand among numbers. Any
    other word there, or a number that can be read in two ways, is a `ValueError` that names the
    row and column.
    """
    options = {"sheet": sheet, "encoding": encoding, "header_row": header_row}
    cells = open_sheet(checks.path(path), options)
    cells.refuse_no_rows()
    issue_warnings(cells.notes)
    columns = [Column(cells, name) for name in cells.names]
    for column in columns:
        column.refuse_errors()
    return pd.DataFrame({column.name: column.typed() for column in columns})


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

    Levels and scales come from `frame` itself, so two frames' features do not match. For rows that
    arrive later, use an `Encoder`.

    >>> import pandas as pd
    >>> features(pd.DataFrame({"base": ["KOH", "KOH", "CsF", "CsF"], "temp": [20, 60, 20, 60]}))
       Intercept  base[CsF]  base[KOH]  temp
    0        1.0        0.0        1.0  -1.0
    1        1.0        0.0        1.0   1.0
    2        1.0        1.0        0.0  -1.0
    3        1.0        1.0        0.0   1.0
    """
    frame = as_pandas(frame, "frame")
    table = load(frame, None, columns=columns, interactions=interactions, formula=formula)
    return pd.DataFrame(table.features, frame.index, feature_names(table.terms), copy=False)


def fit(frame: Any, columns: Sequence[str] | None, *, interactions: bool) -> list[dict[str, Any]]:
    """What an `Encoder` keeps of each factor of `frame`: its levels, or how it is scaled."""
    sheet = open_sheet(as_pandas(frame, "frame"), {})
    options = TableOptions(columns=columns, interactions=interactions)
    # A factor that is lost here is lost for all later rows, and a short frame may show each once.
    table = interpret(sheet, [], options, keep_text=len(sheet.cells) <= _SHORT)
    checked_count(sheet, table.terms)
    issue_warnings(note for note in table.notes if "taken for a label" in note)
    if columns is None:
        _warn_of_times(sheet)
    fitted: list[dict[str, Any]] = []
    for column, factor in zip(table.factors, table.inputs, strict=True):
        if factor.is_numeric:
            _warn_of_codes(table.sheet, column.name)
            unit, mean, spread = (part.item() for part in factor.scaling(centre=True))
            scaling = {"unit": unit, "mean": mean, "spread": spread}
            fitted.append({"name": factor.name, **scaling, "mark": column.decimal_mark})
        else:
            fitted.append({"name": factor.name, "levels": factor.levels})
    return fitted


def _warn_of_times(sheet: Sheet) -> None:
    for name in sheet.names:
        first = sheet.cells[name].iloc[0]
        if isinstance(first, date | time | timedelta) or _TIME.fullmatch(str(first)):
            warn(
                f"{name!r} holds times, which are taken as text, so later ones count for nothing; "
                "turn it into numbers, such as the hour, or name the factors with "
                f"{option('columns')}"
            )


def _warn_of_codes(sheet: Sheet, name: str) -> None:
    if (cells := sheet.cells[name]).dtype.kind in "iuf":
        return
    if any(isinstance(cell, str) and CODE.fullmatch(cell) for cell in cells.unique()):
        warn(
            f"{name!r} holds digits that look like codes, but was taken as a number; "
            'give it the dtype "category", or a numeric one'
        )
