"""Runs for the user: each one's row number, then that row of the table."""

import math
import os
from collections.abc import Collection, Sequence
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
from linbandit_fast._tables.io import spelling, writing
from linbandit_fast._tables.io.layout import find_table
from linbandit_fast._tables.io.reading import read_grid
from linbandit_fast._tables.io.sheet import Sheet, is_workbook
from linbandit_fast._tables.io.writing import Cell

ROW = "row"
FORECASTS = ("predicted", "uncertainty")
MAX_RUNS = 1_000_000  # about what a spreadsheet can open


def is_forecast(name: str) -> bool:
    """Whether runs are written with such a column, as `predicted` or `predicted yield` is."""
    return name.partition(" ")[0] in FORECASTS and not name.endswith(" (table)")


def output_name(name: str, added: Collection[str] = ()) -> str:
    """A table's column as it is headed in the output, where `row` and `added` are taken."""
    return f"{name} (table)" if name.casefold() in (ROW, *added) else name


@dataclass(frozen=True)
class Runs:
    """Rows of a sheet. The columns `blank` are left empty to be filled in; `added` come last.

    If the sheet's rows are made up, `new` names the columns that were, and runs have no `row`.
    """

    sheet: Sheet
    rows: Ints
    blank: Sequence[str] = ()
    added: dict[str, Floats] = field(default_factory=dict)
    new: Sequence[str] = ()

    def frame(self) -> pd.DataFrame:
        """The runs as a data frame, in which a file's numbers are numbers, and 007 is text."""
        if self.sheet.lines is None:
            chosen = self.sheet.cells.iloc[self.rows].reset_index(drop=True)
            for name in chosen.columns[chosen.dtypes == np.object_]:
                chosen[name] = chosen[name].infer_objects()
        else:
            chosen = pd.DataFrame({name: self._typed(name) for name in self.sheet.names})
        chosen.columns = [output_name(name, self.added) for name in self.sheet.names]
        blank = dict.fromkeys(map(output_name, self.blank), np.nan)
        for name in [name for name in blank if name in chosen]:
            chosen[name] = blank.pop(name)
        first, last = {ROW: np.nan if self.new else self.rows}, blank | self.added
        parts = [pd.DataFrame(first, chosen.index), chosen, pd.DataFrame(last, chosen.index)]
        return pd.concat(parts, axis="columns")

    def _typed(self, name: str) -> Any:
        column = Column(self.sheet, name)
        if not any(map(spelling.CODE.fullmatch, column.levels()[1])):
            with suppress(ValueError):  # a column that the model does not use may hold anything
                return column.typed()[self.rows].tolist()
        return column.texts[self.rows]

    def write(self, stream: TextIO) -> None:
        """Write them as CSV."""
        stream.write(writing.as_csv(self._lines()))

    def save(self, path: str) -> None:
        """Write them to `path`, unless that would wipe out anything that was added to it."""
        if os.path.isfile(path) and os.path.getsize(path) and not self._may_replace(path):
            raise ValueError(
                f"{option('output')} would overwrite {path}, which holds data that "
                f"{self.sheet.source} does not; choose another file, or delete it"
            )
        if is_workbook(path):
            writing.refuse_past_a_sheet(len(self.rows) + 1, "rows")
        lines = self._lines()
        data = writing.as_workbook(lines) if is_workbook(path) else writing.as_csv(lines).encode()
        Path(path).write_bytes(data)

    def _may_replace(self, path: str) -> bool:
        """Whether `path` is a list of runs from the same sheet, with nothing added since."""
        with suppress(ValueError):  # it is not even a table
            grid = read_grid(path, None, None)
            written = find_table(grid, 1)
            if grid.has_more or written.beside:
                return False
            numbers = Column(written, written.find(ROW))
            columns = [Column(written, name) for name in written.names if name != numbers.name]
            if self.new and numbers.is_empty:
                return not any(self._was_typed(c, None) for c in columns)
            if all(row.isdecimal() and int(row) < len(self.sheet.cells) for row in numbers.texts):
                return not any(self._was_typed(c, numbers.texts.astype(int)) for c in columns)
        return False

    def _was_typed(self, cells: Column, rows: Ints | None) -> bool:
        if is_forecast(cells.name):
            return not all(map(spelling.is_number, filter(None, cells.levels()[1])))
        if (source := self.sheet.match(cells.name.removesuffix(" (table)"))) is None:
            return not (cells.is_empty and cells.name in map(output_name, self.blank))
        if rows is None:
            return "" in cells.levels()[1] if source in self.new else not cells.is_empty
        return bool(
            ((cells.texts != "") & differences(cells, Column(self.sheet, source), rows)).any()
        )

    def _lines(self) -> list[Sequence[Cell]]:
        columns: dict[str, list[Cell]] = {
            ROW: [("", None) if self.new else (str(row), int(row)) for row in self.rows]
        }
        for name in self.sheet.names:
            cells = _with_decimal_points(Column(self.sheet, name), self.rows)
            columns[output_name(name, self.added)] = cells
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
