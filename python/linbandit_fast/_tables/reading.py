"""From a file, as people and spreadsheets save it, to a header and rows of text."""

import bz2
import csv
import gzip
import io
import lzma
import os
import re
import statistics
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path

import chardet
import pandas as pd

from linbandit_fast._cells import is_number, tidy
from linbandit_fast._tables.sheet import Sheet

_DECOMPRESS = {".gz": gzip.decompress, ".bz2": bz2.decompress, ".xz": lzma.decompress}
# A few short cells are too little text to tell one code page from another.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
_DELIMITERS = "\t;,|"  # in order of preference: a comma may be a decimal mark, a tab never is
_SAMPLE = 200  # rows from which the layout is judged
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)
_MARKED_AS_TEXT = ("'=", "'+", "'-", "'@")  # as `runs` leaves what looks like a formula


def read_sheet(path: str | os.PathLike[str]) -> Sheet:
    """The table in the file at `path`, with notes on whatever was skipped or filled in."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be the path of a CSV file, not {type(path).__name__}")
    source = os.fspath(path)
    text = _text(source)
    delimiter = _delimiter(text)
    lines, rows = _split(source, text, delimiter)
    start = _header_index(rows[:_SAMPLE])
    header, body, body_lines = rows[start], rows[start + 1 :], lines[start + 1 :]
    notes = [f"{source}: the column names are on line {lines[start]}"] if start else []
    notes += _square_up(source, len(header), body, body_lines)
    if _is_data(header, body[:_SAMPLE]):
        raise ValueError(
            f"{source}, line {lines[start]}: this looks like data, not column names; "
            "put a row above it that names every column"
        )
    kept = [i for i, name in enumerate(header) if name or any(row[i] for row in body)]
    cells = pd.DataFrame(body, columns=header, dtype=object).iloc[:, kept]
    sheet = Sheet(source, cells, body_lines, notes, delimiter)
    _refuse_summary_row(sheet)
    return sheet


def _text(source: str) -> str:
    data = Path(source).read_bytes()
    try:
        data = _DECOMPRESS.get(Path(source).suffix.lower(), bytes)(data)
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"{source}: cannot decompress it ({error}); copy it again") from None
    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    try:
        return data.decode(found or "")
    except (LookupError, UnicodeError):  # none was found
        raise ValueError(f'{source}: this is not CSV text; save it as "CSV UTF-8"') from None


def _parse(text: str, delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    text = re.sub(rf'" +(?=[{delimiter}\r\n]|$)', '"', text)  # the parser forbids these spaces
    stream = io.StringIO(text, newline=None)
    return csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _delimiter(text: str) -> str:
    """The delimiter that splits the most lines, and the most of them alike."""

    def score(delimiter: str) -> int:
        rows = islice(_parse(text[: csv.field_size_limit()], delimiter, strict=False), _SAMPLE)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return widths.total() + max(widths.values(), default=0)

    return max(_DELIMITERS, key=score)


def _split(source: str, text: str, delimiter: str) -> tuple[list[int], list[list[str]]]:
    """The rows that hold anything, and their line numbers as a spreadsheet shows them."""
    lines, rows, line = [], [], 0
    try:
        for line, cells in enumerate(_parse(text, delimiter, strict=True), 1):
            row = [
                cell.removeprefix("'") if cell[:2] in _MARKED_AS_TEXT else cell for cell in cells
            ]
            if any(row := [tidy(cell) for cell in row]):
                lines.append(line)
                rows.append(row)
    except csv.Error as error:
        raise ValueError(f"{source}, line {line + 1}: {error}; check its quotation marks") from None
    if not rows:
        raise ValueError(f"{source}: the file is empty; it needs column names and rows")
    return lines, rows


def _header_index(rows: list[list[str]]) -> int:
    """The first row as full as the rest: titles and export details are narrower."""
    filled = [sum(map(bool, row)) for row in rows]
    enough = max(statistics.median_high(filled), min(2, max(filled)))
    # A first column of row names often has no name of its own.
    first = next(i for i, row in enumerate(rows) if filled[i] + (not row[0]) >= enough)
    if first and 2 * filled[first - 1] > enough and _is_data(rows[first], rows[first + 1 :]):
        return first - 1  # not a title after all: it leaves other columns without a name
    return first


def _is_data(header: list[str], body: list[list[str]]) -> bool:
    """Whether `header` is more like the rows below it than like their names."""
    if not body or all(name == str(i) for i, name in enumerate(filter(None, header))):
        return False  # pandas numbers columns that have no names
    alike = 0
    for name, *column in zip_longest(header, *body, fillvalue=""):
        if name and not is_number(name) and any(map(is_number, column[:5])):
            return False
        alike += bool(name) and (is_number(name) or name in column)
    return 2 * alike >= sum(map(bool, header))


def _square_up(source: str, width: int, body: list[list[str]], lines: list[int]) -> list[str]:
    """Give every row `width` cells, in place, and return a note if any had too few."""
    # One long row means a stray delimiter has moved its cells, even if the last ones are empty.
    all_long = all(len(row) > width for row in body)
    short = [line for line, row in zip(lines, body, strict=True) if len(row) < width]
    for i, row in enumerate(body):
        if len(row) > width and (any(row[width:]) or not all_long):
            raise ValueError(
                f"{source}, row {i} (line {lines[i]}): {len(row)} cells under {width} column "
                "names; put quotes around a cell that holds the separator, or name every column"
            )
        row[width:] = [""] * (width - len(row))
    if not short:
        return []
    return [f"{source}: missing cells at the end of line {short[0]} and its like count as empty"]


def _refuse_summary_row(sheet: Sheet) -> None:
    last = len(sheet.cells) - 1
    name, cell = next((name, cell) for name, cell in sheet.cells.iloc[last].items() if cell)
    if _SUMMARY.fullmatch(cell) and (sheet.cells[name] == cell).sum() == 1:
        raise sheet.error(
            f"{cell!r} starts a summary, not a candidate; delete the row", last, str(name)
        )
