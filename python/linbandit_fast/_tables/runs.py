"""Runs as CSV: each one's row number, then that row of the table."""

import csv
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TextIO

from linbandit_fast import _cells
from linbandit_fast._checks import Floats, Ints
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.reading import read_sheet
from linbandit_fast._tables.sheet import Sheet

ROW = "row"
FORECASTS = ("predicted", "uncertainty")


def output_name(name: str, added: Sequence[str] = ()) -> str:
    """A table's column as it is headed in the output, where `row` and `added` are taken."""
    return f"{name} (table)" if name.casefold() in (ROW, *added) else name


@dataclass(frozen=True)
class Runs:
    """Rows of a sheet. The column `blank` is left empty, to be filled in, and `added` come last."""

    sheet: Sheet
    rows: Ints
    blank: str | None = None
    added: dict[str, Floats] = field(default_factory=dict)

    def write(self, stream: TextIO) -> None:
        """Write them as CSV."""
        columns = {ROW: [str(row) for row in self.rows]}
        for name in self.sheet.names:
            cells = _with_decimal_points(Column(self.sheet, name), self.rows)
            columns[output_name(name, list(self.added))] = cells
        if self.blank is not None:
            columns[output_name(self.blank)] = [""] * len(self.rows)
        for name, values in self.added.items():
            columns[name] = ["" if math.isnan(value) else f"{value:.6g}" for value in values]
        lines = [columns, *zip(*columns.values(), strict=True)]
        csv.writer(stream, lineterminator="\n").writerows(map(_inert, line) for line in lines)

    def save(self, path: str) -> None:
        """Write them to `path`, unless that would wipe out results that were typed into it."""
        if os.path.isfile(path) and os.path.getsize(path) and not _only_runs(path, self.sheet):
            raise ValueError(
                f"`output` would overwrite {path}, which holds data that {self.sheet.source} does "
                "not; choose another file, or delete it"
            )
        with open(path, "w", encoding="utf-8", newline="") as stream:
            self.write(stream)


def _only_runs(path: str, sheet: Sheet) -> bool:
    """Whether `path` is a list of runs from `sheet`, with nothing typed into it since."""
    try:
        written = read_sheet(path)
        numbered = Column(written, written.find(ROW)).texts
    except ValueError:
        return False
    if not all(row.isdecimal() and int(row) < len(sheet.cells) for row in numbered):
        return False
    rows = numbered.astype(int)
    for name in set(written.names) - {ROW, *FORECASTS}:
        cells, source = Column(written, name).texts, sheet.match(name.removesuffix(" (table)"))
        known = _with_decimal_points(Column(sheet, source), rows) if source else [""] * len(rows)
        if any(cell not in ("", same) for cell, same in zip(cells, known, strict=True)):
            return False
    return True


def _with_decimal_points(column: Column, rows: Ints) -> list[str]:
    """The cells as typed, but for commas in numbers, which the output's own commas would blur."""
    cells = list(column.texts[rows])
    if any("," in cell for cell in cells) and column.is_numeric:
        with suppress(ValueError):  # a column that the model does not use may hold anything
            mark = column.decimal_mark
            return [_cells.plain(cell, mark) + "%" * cell.endswith("%") for cell in cells]
    return cells


def _inert(cell: str) -> str:
    """`cell`, marked as text if a spreadsheet would run it as a formula."""
    runs = len(cell) > 1 and cell[0] in "=+-@" and not _cells.is_number(cell)
    return f"'{cell}" if runs else cell
