"""Runs as CSV: each one's row number, then that row of the table."""

import csv
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TextIO

from linbandit_fast._checks import Ints
from linbandit_fast._tables import numbers
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.sheet import Sheet

ROW = "row"
FORECASTS = ("predicted", "uncertainty")


def output_name(name: str, added: Sequence[str] = ()) -> str:
    """A table's column as it is headed in the output, where `row` and `added` are taken."""
    return f"{name} (table)" if name.casefold() in (ROW, *added) else name


def write_runs(
    stream: TextIO,
    sheet: Sheet,
    rows: Ints,
    *,
    blank: str | None = None,
    added: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Write one line for each of `rows`. The column `blank` is left empty, to be filled in."""
    added = added or {}
    columns: dict[str, Sequence[str]] = {ROW: [str(row) for row in rows]}
    for name in sheet.names:
        cells = _with_decimal_points(Column(sheet, name), rows)
        columns[output_name(name, list(added))] = cells
    if blank is not None:
        columns[output_name(blank)] = [""] * len(rows)
    columns.update(added)
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows(map(_inert, line) for line in zip(*columns.values(), strict=True))


def holds_only_runs(written: Sheet, sheet: Sheet) -> bool:
    """Whether `written` is a list of runs from `sheet`, with nothing typed into it since."""
    if ROW not in written.names:
        return False
    numbered = Column(written, ROW).texts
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
            return [numbers.plain(cell, mark) + "%" * cell.endswith("%") for cell in cells]
    return cells


def _inert(cell: str) -> str:
    """`cell`, marked as text if a spreadsheet would run it as a formula."""
    runs = len(cell) > 1 and cell[0] in "=+-@" and not numbers.is_number(cell)
    return f"'{cell}" if runs else cell
