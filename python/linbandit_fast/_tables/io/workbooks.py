"""Excel workbooks, in and out, through openpyxl."""

import datetime
import io
import re
import warnings
import zipfile
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from xml.etree.ElementTree import iterparse

from linbandit_fast._support.extras import needs
from linbandit_fast._support.options import option
from linbandit_fast._support.progress import bar
from linbandit_fast._support.text import listed
from linbandit_fast._tables.io.sheet import MAX_BYTES, Grid, Merge, unmarked
from linbandit_fast._tables.io.spelling import tidy

with needs("tables"):
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.utils import range_boundaries

MAX_CELLS = 20_000_000  # with the empty ones to the left of each row's last
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # parts of a number format that are only displayed
# openpyxl's own `calculation` says so even where the file does not.
_STALE = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_TAG = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"

Cells = dict[int, dict[int, str]]  # text by line and column, both from 1


class _Refusal(ValueError):
    """What is wrong with a workbook that openpyxl can read."""


def read_grid(path: str, sheet: str | None, *, prefer: str | None) -> Grid:
    """The cells of one sheet, as text, with the values that its formulas had when it was saved."""
    with open(path, "rb") as file, _explained(path):
        if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
            raise _Refusal(
                f"it unpacks to more than the limit of {MAX_BYTES >> 20} MiB; "
                "copy the table alone to a new workbook, or save it as CSV"
            )
        # This is `load_workbook`, but for keeping the way to each sheet's XML.
        reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
        reader.read()
        chosen = _choose(
            reader.wb.worksheets,
            sheet or (prefer if prefer in map(str.casefold, reader.wb.sheetnames) else None),
        )
        cells = _cells(chosen)
        part = next(r.target for s, r in reader.parser.find_sheets() if s.name == chosen.title)
        stale = bool(_STALE.search(reader.archive.read(reader.parser.workbook_part_name)))
        merges = _fill_down(cells, _merged_ranges(reader.archive.read(part), stale=stale))
        used = sorted(set().union(*cells.values()))
        _refuse_past_limit(len(cells) * len(used))
    rows = [[row.get(column, "") for column in used] for row in cells.values()]
    notes = [f"{path}: read from the sheet {chosen.title!r}"]
    if down := [merge.name for merge in merges if not merge.across]:
        notes.append(f"{path}: {down[0]} and its like are merged, and count in each of their rows")
    return Grid(path, list(cells), rows, notes, delimiter=None, merges=merges)


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # These are about parts, such as drop-down lists, that saving it again would lose.
            warnings.filterwarnings("ignore", module="openpyxl")
            yield
    except _Refusal as error:
        raise ValueError(f"{path}: {error}") from None
    except MemoryError:
        raise
    except Exception as error:  # openpyxl has no class of its own for a damaged file
        raise ValueError(
            f"{path}: cannot open it as a workbook ({error}); save it again as .xlsx, "
            "without a password"
        ) from None


def _choose(sheets: list[Any], wanted: str | None) -> Any:
    """The sheet of that name, or else the only visible one that holds anything."""
    if not sheets:  # openpyxl finds none in the format that Excel calls Strict Open XML
        raise _Refusal('it has no sheet that can be read; save it as "Excel Workbook (.xlsx)"')
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs declare too few rows, and some a million
    if wanted is not None:
        for sheet in sheets:
            if tidy(sheet.title).casefold() == tidy(str(wanted)).casefold():
                return sheet
        titles = listed([sheet.title for sheet in sheets], 12)
        raise _Refusal(f"there is no sheet {wanted!r}; choose from {titles}")
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    filled = [sheet for sheet in visible if next(_rows(sheet), None)]
    if len(filled) > 1:
        titles = listed([sheet.title for sheet in filled], 12)
        raise _Refusal(
            f"it has several sheets ({titles}); say which holds the table with "
            f"{option('sheet')} or, "
            "in a batch of results, name that one 'runs'"
        )
    return (filled or visible)[0]


def _rows(sheet: Any) -> Iterator[tuple[int, dict[int, str]]]:
    """The rows that hold anything, with their line numbers."""
    count = 0
    for line, row in enumerate(sheet.iter_rows(), 1):
        _refuse_past_limit(count := count + max(len(row), 1))
        texts = ((cell.column, _text(cell)) for cell in row if cell.value is not None)
        if filled := {column: text for column, text in texts if text}:
            yield line, filled


def _cells(sheet: Any) -> Cells:
    return dict(bar(_rows(sheet), desc="reading", unit=" rows", delay=1))


def _refuse_past_limit(cells: int) -> None:
    if cells > MAX_CELLS:
        raise _Refusal(
            f"the sheet spans more than the limit of {MAX_CELLS:,} cells; "
            "copy the table alone to a new workbook"
        )


def _text(cell: Any) -> str:
    """A cell as it would be typed."""
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        # Excel escapes a carriage return, and openpyxl leaves the escape in.
        return unmarked(tidy(str(value).replace("_x000D_", "")))
    # A spreadsheet shows 15 digits, which hides the rounding errors of its formulas.
    if "%" in cell.number_format and "%" in _LITERAL.sub("", cell.number_format):
        return f"{100 * value:.15g}%"
    return str(value) if isinstance(value, int) else f"{value:.15g}"


def _merged_ranges(xml: bytes, *, stale: bool) -> list[str]:
    """The merged ranges, which openpyxl does not stream. A formula without a value is refused.

    Programs that cannot work formulas out save no value, or save 0 and mark the workbook `stale`.
    """
    if not re.search(rb"[<:](?:f[ />]|mergeCell )", xml):
        return []
    ranges, formulas, unknown = [], 0, []
    for _, element in iterparse(io.BytesIO(xml)):
        if element.tag == f"{_TAG}mergeCell":
            ranges.append(element.attrib["ref"])
        elif element.tag == f"{_TAG}c" and element.find(f"{_TAG}f") is not None:
            formulas += 1
            value = element.findtext(f"{_TAG}v")
            if not value and element.get("t") != "str":
                raise _no_value(element.get("r"))
            if stale and value == "0":
                unknown.append(element.get("r"))
        elif element.tag == f"{_TAG}row":
            element.clear()
    if unknown and len(unknown) == formulas:
        raise _no_value(unknown[0])
    return ranges


def _no_value(cell: str | None) -> _Refusal:
    return _Refusal(
        f"the formula in cell {cell} was saved without its value; "
        "open the workbook in a spreadsheet, recalculate it and save it"
    )


def _fill_down(cells: Cells, ranges: list[str]) -> list[Merge]:
    """Give each row of a merged range its text, in place, and list the ranges that hold any."""
    lines, merges = list(cells), []
    for name in ranges:
        left, top, right, bottom = range_boundaries(name)
        if text := cells.get(top, {}).get(left):
            merges.append(Merge(name, top, bottom, across=right > left))
            for line in lines[bisect_right(lines, top) : bisect_right(lines, bottom)]:
                cells[line][left] = text
    return merges


def write(title: str, rows: Sequence[Sequence[tuple[str, float | None]]]) -> bytes:
    """A workbook of one sheet. Each cell is its text, and its value if it is a number."""
    for text in (text for row in rows for text, _ in row):
        if ILLEGAL_CHARACTERS_RE.search(text) or len(text) > 32_767:
            raise ValueError(f"a workbook cannot hold the cell {listed([text], 1)}; write CSV")
    book = Workbook(write_only=True)
    sheet = book.create_sheet(title)
    sheet.freeze_panes = "A2"
    for row in rows:
        sheet.append([_cell(sheet, text, value) if text else None for text, value in row])
    book.save(packed := io.BytesIO())
    return packed.getvalue()


def _cell(sheet: Any, text: str, value: float | None) -> Any:
    if value is not None and not text.endswith("%"):
        return value
    cell = WriteOnlyCell(sheet, text if value is None else value / 100)
    if value is None:
        cell.data_type = "s"  # openpyxl takes "=A1" for a formula, and "#N/A" for an error
        cell.quotePrefix = text[0] in "=+-@"  # so would a spreadsheet, once the cell is edited
    else:
        cell.number_format = "0.0#%"
    return cell
