"""From rows of cells to CSV or a workbook, in which text stays text."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

from linbandit_fast._support.extras import needs
from linbandit_fast._support.text import listed
from linbandit_fast._tables.io.sheet import RUNS
from linbandit_fast._tables.io.spelling import marked, unmarked

Cell = tuple[str, float | None]  # its text, and its value if it is a number

_MOST = {"rows": 1_048_576, "columns": 16_384, "characters in a cell": 32_767}
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")  # a workbook takes _x0041_ for an A


def as_csv(rows: Sequence[Sequence[Cell]]) -> str:
    """Text with commas between the cells."""
    lines = ([marked(text) for text, _ in row] for row in rows)
    csv.writer(stream := io.StringIO(), lineterminator="\n").writerows(lines)
    return stream.getvalue()


def refuse_past_a_sheet(count: int, what: str) -> None:
    """Raise an error if no spreadsheet could open so many."""
    if count > _MOST[what]:
        raise ValueError(
            f"a workbook holds at most {_MOST[what]:,} {what}, not {count:,}; write CSV"
        )


def as_workbook(rows: Sequence[Sequence[Cell]]) -> bytes:
    """A workbook of one sheet."""
    with needs("tables"):  # it is slow to load
        from openpyxl import Workbook
        from openpyxl.cell import WriteOnlyCell

    def cell(text: str, value: float | None) -> Any:
        if value is None:
            text = text if unmarked(text) == text else marked(text)  # reading unmarks it
            made = WriteOnlyCell(sheet, _ESCAPE.sub("_x005F_", text))
            made.data_type = "s"  # openpyxl takes "=A1" for a formula, and "#N/A" for an error
            made.quotePrefix = text[0] in "=+-@"  # so would a spreadsheet, once the cell is edited
        elif text.endswith("%"):
            made = WriteOnlyCell(sheet, value / 100)
            made.number_format = "0.0#%"
        else:
            return value
        return made

    refuse_past_a_sheet(len(rows[0]), "columns")
    for text in {text for row in rows for text, value in row if value is None}:
        refuse_past_a_sheet(len(_ESCAPE.sub("_x005F_", text)), "characters in a cell")
        if _NOT_XML.search(text):
            raise ValueError(f"a workbook cannot hold the cell {listed([text], 1)}; write CSV")
    book = Workbook(write_only=True)
    sheet = book.create_sheet(RUNS)
    sheet.freeze_panes = "A2"
    for row in rows:
        sheet.append([cell(text, value) if text else None for text, value in row])
    book.save(packed := io.BytesIO())
    return packed.getvalue()
