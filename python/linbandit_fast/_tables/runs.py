"""Runs for the user: each one's row number, then that row of the table."""

import csv
import io
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.options import option
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io import spelling
from linbandit_fast._tables.io.reading import open_sheet
from linbandit_fast._tables.io.sheet import RUNS, Sheet, is_workbook

ROW = "row"
SHEET = RUNS
FORECASTS = ("predicted", "uncertainty")
MAX_RUNS = 1_000_000  # about what a spreadsheet can open

Cell = tuple[str, float | None]  # its text, and its value if it is a number


def output_name(name: str, added: Sequence[str] = ()) -> str:
    """A table's column as it is headed in the output, where `row` and `added` are taken."""
    return f"{name} (table)" if name.casefold() in (ROW, *added) else name


@dataclass(frozen=True)
class Runs:
    """Rows of a sheet. The columns `blank` are left empty to be filled in; `added` come last."""

    sheet: Sheet
    rows: Ints
    blank: Sequence[str] = ()
    added: dict[str, Floats] = field(default_factory=dict)

    def frame(self) -> pd.DataFrame:
        """The runs as a data frame, in which a file's numbers are numbers, and 007 is text."""
        columns: dict[str, Any] = {ROW: self.rows}
        for name in self.sheet.names:
            cells = self.sheet.cells[name]
            if self.sheet.lines is not None and not any(
                map(spelling.CODE.fullmatch, cells.unique())
            ):
                with suppress(ValueError):  # a column that the model does not use may hold anything
                    cells = Column(self.sheet, name).typed()
            chosen = cells.iloc[self.rows].reset_index(drop=True)
            columns[output_name(name, list(self.added))] = chosen.infer_objects()
        for name in self.blank:
            columns[output_name(name)] = np.full(len(self.rows), np.nan)
        return pd.DataFrame(columns | self.added)

    def write(self, stream: TextIO) -> None:
        """Write them as CSV."""
        lines = ([_inert(text) for text, _ in line] for line in self._lines())
        csv.writer(stream, lineterminator="\n").writerows(lines)

    def save(self, path: str) -> None:
        """Write them to `path`, unless that would wipe out results that were typed into it."""
        if os.path.isfile(path) and os.path.getsize(path) and not _only_runs(path, self.sheet):
            raise ValueError(
                f"{option('output')} would overwrite {path}, which holds data that "
                f"{self.sheet.source} does "
                "not; choose another file, or delete it"
            )
        if is_workbook(path):
            from linbandit_fast._tables.io import workbooks  # openpyxl is slow to load

            Path(path).write_bytes(workbooks.write(RUNS, self._lines()))
        else:
            self.write(text := io.StringIO())
            Path(path).write_bytes(text.getvalue().encode())

    def _lines(self) -> list[Sequence[Cell]]:
        columns: dict[str, list[Cell]] = {ROW: [(str(row), int(row)) for row in self.rows]}
        for name in self.sheet.names:
            cells = _with_decimal_points(Column(self.sheet, name), self.rows)
            columns[output_name(name, list(self.added))] = cells
        for name in self.blank:
            columns[output_name(name)] = [("", None)] * len(self.rows)
        for name, values in self.added.items():
            columns[name] = [
                ("" if math.isnan(v) else f"{v:.6g}", float(f"{v:.6g}")) for v in values
            ]
        return [[(name, None) for name in columns], *zip(*columns.values(), strict=True)]


def _with_decimal_points(column: Column, rows: Ints) -> list[Cell]:
    """The cells as typed, but for commas in numbers, which the output's own commas would blur."""
    cells: list[Cell] = [(text, None) for text in column.texts[rows]]
    numbers = column.without_marks()
    if not any(spelling.is_number(text) for text, _ in cells) or not numbers.is_numeric:
        return cells
    with suppress(ValueError):  # a column that the model does not use may hold anything
        respell = any("," in text for text, _ in cells)
        for i, ((text, _), value) in enumerate(zip(cells, numbers.numbers()[rows], strict=True)):
            if not math.isnan(value) and not spelling.CODE.fullmatch(text):
                plain = spelling.plain(text, numbers.decimal_mark) + "%" * text.endswith("%")
                cells[i] = (plain if respell else text, float(value))
    return cells


def _inert(cell: str) -> str:
    """`cell`, marked as text if a spreadsheet would run it as a formula."""
    runs = len(cell) > 1 and cell[0] in "=+-@" and not spelling.is_number(cell)
    return f"'{cell}" if runs else cell


def respellings(text: str) -> set[str]:
    """What `text` may be once a spreadsheet has opened our CSV and saved it again."""
    # Excel on Windows takes UTF-8 without a byte-order mark for Windows-1252.
    garbled = "".join(
        bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in text.encode()
    )
    truths = {text.upper(), text.title()} if text.lower() in ("true", "false") else set()
    return {text, spelling.tidy(garbled), *truths}


def differences(given: Column, known: Column, rows: Ints) -> NDArray[np.bool_]:
    """Where `given` is not `known` in `rows`, even allowing for a spreadsheet's spelling."""
    codes, levels = known.levels()
    differs: NDArray[np.bool_] = given.texts != known.texts[rows]
    if not differs.any():
        return differs
    spellings = {code: respellings(levels[code]) for code in set(codes[rows][differs])}
    others = set(levels)  # a level that the table itself has is no respelling of another
    for run, text in zip(np.flatnonzero(differs), given.texts[differs], strict=True):
        differs[run] = text in others or text not in spellings[codes[rows[run]]]
    if differs.any() and (known := known.without_marks()).is_numeric:
        # A spreadsheet respells numbers, and keeps about ten digits when it saves them.
        values, wanted = given.without_marks().numbers(), known.numbers()[rows]
        wrong = differs & ~np.isclose(values, wanted, rtol=1e-8, atol=0)
        if wrong.any() and known.has_percent and not given.has_percent:
            # A workbook holds 45% as 0.45, which shows once pasting or a script drops the format.
            unformatted = differs & ~np.isclose(100 * values, wanted, rtol=1e-8, atol=0)
            return min(wrong, unformatted, key=np.count_nonzero)
        return wrong
    return differs


def _only_runs(path: str, sheet: Sheet) -> bool:
    """Whether `path` is a list of runs from `sheet`, with nothing typed into it since."""
    with suppress(ValueError):  # it is not even a table
        written = open_sheet(path, {"header_row": 1})
        numbered = Column(written, written.find(ROW)).texts
        if not all(row.isdecimal() and int(row) < len(sheet.cells) for row in numbered):
            return False
        for name in set(written.names) - {ROW, *FORECASTS}:
            cells, source = Column(written, name), sheet.match(name.removesuffix(" (table)"))
            typed = cells.texts != ""
            if source is not None:
                typed &= differences(cells, Column(sheet, source), numbered.astype(int))
            if typed.any():
                return False
        return True
    return False
