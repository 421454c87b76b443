"""The ways in: a table from a file or a frame, and runs that have come back filled in."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import narwhals as nw
import pandas as pd

from linbandit_fast._support import checks
from linbandit_fast._support.options import option
from linbandit_fast._tables.io import delimited, layout
from linbandit_fast._tables.io.sheet import RUNS, Grid, Sheet, is_workbook

Source: TypeAlias = Any  # a path, or a data frame of any library


def open_sheet(source: Source, options: Mapping[str, Any]) -> Sheet:
    """The cells of a file, or of a frame, which is left as it is. There may be no rows."""
    sheet, encoding, header_row = map(options.get, ("sheet", "encoding", "header_row"))
    if isinstance(source, str | os.PathLike):
        return layout.find_table(read_grid(source, sheet, encoding), header_row)
    # A copy keeps the columns of each type together, which makes a wide frame quick to work on.
    cells = Sheet("frame", as_pandas(source, "table", "a path or a data frame").copy())
    if (sheet, encoding, header_row) != (None, None, None):
        raise ValueError("`sheet`, `encoding` and `header_row` are for a file, not for a frame")
    layout.refuse_second_header(cells)
    return cells


def open_runs(source: Source, name: str, encoding: str | None) -> Sheet:
    """Runs that were written in UTF-8 or as a workbook, and perhaps saved again in `encoding`."""
    if isinstance(source, str | os.PathLike):
        return layout.find_table(read_grid(source, None, encoding, ours=True), None)
    return Sheet(name, as_pandas(source, name, "a path or a data frame"))


def read_grid(path: Source, sheet: str | None, encoding: str | None, *, ours: bool = False) -> Grid:
    """All that a file, or one sheet of it, holds."""
    if is_workbook(path := checks.path(path)):
        from linbandit_fast._tables.io import workbooks  # openpyxl is slow to load

        return workbooks.read_grid(path, sheet, prefer=RUNS if ours else None)
    if sheet is not None:
        raise ValueError(f"{path}: only a workbook (.xlsx) has sheets; leave out {option('sheet')}")
    return delimited.read_grid(path, None if ours else encoding, code_page=encoding)


def as_pandas(frame: Any, name: str, wanted: str = "a data frame") -> pd.DataFrame:
    """A frame of any library, as one of pandas. Their own conversions need pyarrow."""
    if isinstance(frame, pd.DataFrame):
        return frame
    if not nw.dependencies.is_into_dataframe(frame):
        raise TypeError(f"{name} must be {wanted}, not {type(frame).__name__}")
    columns = {}
    for series in nw.from_native(frame, eager_only=True).iter_columns():
        # As objects, cells are spelt as an `Encoder` will later see them.
        kind = "category" if series.dtype in (nw.Categorical, nw.Enum) else "object"
        cells = (
            series.to_numpy()
            if series.dtype.is_numeric()
            else pd.Series(series.to_list(), dtype=kind)
        )
        columns[series.name] = cells
    return pd.DataFrame(columns)
