"""From an Excel workbook to rows of text, in one pass of openpyxl's parser of cells.

`load_workbook` gives either formulas or their values, streams no merged cells, and refuses a file
for a fault in its fills or print titles. So only the parts that bear on values are read here.
"""

import datetime
import io
import re
import warnings
import zipfile
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element, fromstring, iterparse

from linbandit_fast._support.extras import needs
from linbandit_fast._support.options import option
from linbandit_fast._support.progress import bar
from linbandit_fast._support.text import listed
from linbandit_fast._tables.io.sheet import MAX_BYTES, Grid, Merge
from linbandit_fast._tables.io.spelling import tidy, unmarked

with needs("tables"):
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
    from openpyxl.utils import range_boundaries
    from openpyxl.utils.datetime import from_excel, to_excel
    from openpyxl.utils.escape import unescape
    from openpyxl.worksheet._reader import WorkSheetParser
    from openpyxl.xml.constants import REL_NS, SHEET_MAIN_NS

MAX_CELLS = 20_000_000
_TAG = f"{{{SHEET_MAIN_NS}}}"
# The form that Excel calls Strict has other names for the same namespaces.
_STRICT = {
    b"http://purl.oclc.org/ooxml/spreadsheetml/main": SHEET_MAIN_NS.encode(),
    b"http://purl.oclc.org/ooxml/officeDocument/relationships": REL_NS.encode(),
}
# openpyxl lacks the built-in formats for East Asian and Thai dates.
_FORMATS = BUILTIN_FORMATS | dict.fromkeys([*range(27, 37), *range(50, 59), *range(71, 82)], "d")
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # parts of a number format that are only displayed
# openpyxl's own `calculation` says so even where the file does not.
_STALE = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
# Parts that hold what someone added outside the cells.
_ADDITIONS = re.compile(r"xl.*(comment|drawing|vba)", re.IGNORECASE)
_COPY = "copy the table alone to a new workbook, or save it as CSV"


class _Refusal(ValueError):
    """What is wrong with a workbook that can be parsed."""


def read_grid(path: str, sheet: str | None, *, prefer: str | None) -> Grid:
    """The sheet called `sheet`, or else `prefer`, or else the only visible one with any cells."""
    with open(path, "rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")
        try:
            book = _Book(file)
            return _Worksheet(book, book.choose(sheet, prefer)).grid(path)
        except _Refusal as error:
            raise ValueError(f"{path}: {error}") from None
        except MemoryError:
            raise
        except Exception as error:  # openpyxl has no class of its own for a damaged file
            fix = "save it again as .xlsx, without a password"
            raise ValueError(f"{path}: cannot open it as a workbook ({error}); {fix}") from None


class _Parts(zipfile.ZipFile):
    """A workbook's parts, under their usual names and namespaces."""

    def read(self, name: Any, pwd: Any = None) -> bytes:
        parts = {part.replace("\\", "/").lower(): part for part in self.namelist()}
        xml = super().read(parts[name.replace("\\", "/").lower()])
        for strict, usual in _STRICT.items():
            xml = xml.replace(strict, usual)
        return xml


class _Book:
    """What the sheets of a workbook share."""

    def __init__(self, file: Any) -> None:
        reader = ExcelReader(file, keep_links=False)
        reader.archive = self.parts = _Parts(file)
        if sum(part.file_size for part in self.parts.infolist()) > MAX_BYTES:
            raise _Refusal(f"it unpacks to more than the limit of {MAX_BYTES >> 20} MiB; {_COPY}")
        reader.read_manifest()
        reader.read_workbook()
        self._index, self.epoch = reader.parser, reader.wb.epoch
        self.is_stale = bool(_STALE.search(self.parts.read(self._index.workbook_part_name)))
        sheets = [(s, to) for s, to in self._index.find_sheets() if to.Type.endswith("/worksheet")]
        self.sheets = {sheet.name: to.target for sheet, to in sheets}
        self._visible = [sheet.name for sheet, _ in sheets if sheet.state == "visible"]
        # openpyxl's own list of strings loses the escapes that keep _x0041_ from being an A.
        self.strings = [
            "".join(run.findtext(f"{_TAG}t", "") for run in [text, *text.iterfind(f"{_TAG}r")])
            for text in self._part("sharedStrings")
        ]
        styles = self._part("styles")
        codes = _FORMATS | {
            int(form.attrib["numFmtId"]): form.attrib["formatCode"]
            for form in styles.iterfind(f"{_TAG}numFmts/*")
        }
        numbers = (int(xf.get("numFmtId", 0)) for xf in styles.iterfind(f"{_TAG}cellXfs/*"))
        self.kinds = {style: _kind(codes.get(number, "")) for style, number in enumerate(numbers)}

    def _part(self, kind: str) -> Element:
        names = [to.target for to in self._index.rels.values() if to.Type.endswith(f"/{kind}")]
        return fromstring(self.parts.read(names[0])) if names else Element(kind)

    def choose(self, wanted: str | None, prefer: str | None) -> str:
        titles = {tidy(title).casefold(): title for title in self.sheets}
        if title := titles.get(tidy(str(wanted or prefer or "")).casefold()):
            return str(title)
        if wanted is not None:
            raise _Refusal(
                f"there is no sheet {wanted!r}; choose from {listed([*self.sheets], 12)}"
            )
        filled: list[str] = self._visible
        if len(filled) > 1:
            filled = [each for each in filled if any(_Worksheet(self, each).rows())] or filled[:1]
        if len(filled) > 1:
            raise _Refusal(
                f"it has several sheets ({listed(filled, 12)}); say which holds the table with "
                f"{option('sheet')} or, in a batch of results, name that one 'runs'"
            )
        return filled[0]


def _kind(number_format: str) -> str:
    if is_date_format(number_format):
        return "duration" if is_timedelta_format(number_format) else "date"
    return "percent" if "%" in _LITERAL.sub("", number_format) else "number"


class _Worksheet:
    """One sheet. Going through its rows gathers its merged cells, errors and formulas."""

    def __init__(self, book: _Book, title: str) -> None:
        self._book, self._title = book, title
        self._ranges: list[str] = []
        self._errors: set[str] = set()
        self._formulas: dict[Any, str | None] = {}  # the value that each was saved with

    def grid(self, path: str) -> Grid:
        cells = dict(bar(self.rows(), desc="reading", unit=" rows", delay=1))
        self._refuse_unsaved_formulas()
        filled = set[int]().union(*cells.values())
        used = sorted(
            filled | {column - 1 for column in filled if column > min(filled)}
        )  # with gaps
        _refuse_past_limit(len(cells) * len(used))
        lines, merges = list(cells), []
        for name in self._ranges:
            left, top, right, bottom = range_boundaries(name)
            if text := cells.get(top, {}).get(left):
                merges.append(Merge(name, top, bottom, used.index(left), across=right > left))
                for line in lines[bisect_right(lines, top) : bisect_right(lines, bottom)]:
                    cells[line][left] = text
        notes = [f"{path}: read from the sheet {self._title!r}"]
        if down := [merge.name for merge in merges if not merge.across]:
            notes.append(f"{path}: {down[0]} and its like are merged, and count in each row")
        rows = [[row.get(column, "") for column in used] for row in cells.values()]
        has_more = len(self._book.sheets) > 1 or any(
            map(_ADDITIONS.match, self._book.parts.namelist())
        )
        return Grid(
            path, lines, rows, notes, None, merges, self._errors, has_more or bool(self._formulas)
        )

    def rows(self) -> Iterator[tuple[int, dict[int, str]]]:
        """The text in each row that holds any, by column. Both count from 1."""
        book, span = self._book, 0
        parser = WorkSheetParser(None, book.strings, data_only=True)
        for _, element in iterparse(io.BytesIO(book.parts.read(book.sheets[self._title]))):
            if element.tag == f"{_TAG}mergeCell":
                self._ranges.append(element.attrib["ref"])
            elif element.tag == f"{_TAG}row":
                line, cells = parser.parse_row(element)
                _refuse_past_limit(span := span + max(parser.col_counter, 1))
                for cell in element.iterfind(f"{_TAG}c[{_TAG}f]"):
                    value = cell.findtext(f"{_TAG}v")  # only text can rightly be empty
                    self._formulas[cell.get("r")] = (
                        value if cell.get("t") == "str" else value or None
                    )
                element.clear()
                texts = {c["column"]: self._text(c) for c in cells if c["value"] is not None}
                if filled := {column: text for column, text in texts.items() if text}:
                    yield line, filled

    def _text(self, cell: dict[str, Any]) -> str:
        """A cell as it would be typed."""
        value, kind, epoch = (
            cell["value"],
            self._book.kinds.get(cell["style_id"] or 0),
            self._book.epoch,
        )
        if cell["data_type"] == "e":
            self._errors.add(value)
        if isinstance(value, str | bool):
            return unmarked(tidy(unescape(str(value))))
        if cell["data_type"] == "d":  # as Strict workbooks hold dates and times
            value = to_excel(value, epoch)
        if kind == "duration":
            value = from_excel(value, timedelta=True) / datetime.timedelta(hours=1)
        elif kind == "date" or cell["data_type"] == "d":
            with suppress(OverflowError, ValueError):  # a spreadsheet shows such a date as ####
                return str(from_excel(value, epoch)).removesuffix(" 00:00:00")
        # A spreadsheet shows 15 digits, which hides the rounding errors of its formulas.
        if kind == "percent":
            return f"{100 * value:.15g}%"
        return str(value) if isinstance(value, int) else f"{value:.15g}"

    def _refuse_unsaved_formulas(self) -> None:
        """A program that cannot work them out saves no values, or blanks in a stale workbook."""
        blank = self._book.is_stale and set(self._formulas.values()) <= {"0", ""}
        for cell, value in self._formulas.items():
            if blank or value is None:
                raise _Refusal(
                    f"the formula in cell {cell} was saved without its value; "
                    "open the workbook in a spreadsheet, recalculate it and save it"
                )


def _refuse_past_limit(cells: int) -> None:
    if cells > MAX_CELLS:
        raise _Refusal(f"the sheet spans more than the limit of {MAX_CELLS:,} cells; {_COPY}")
