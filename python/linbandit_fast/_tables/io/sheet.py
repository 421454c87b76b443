"""A table's cells before they mean anything, and how to point a user at one of them."""

import difflib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from linbandit_fast._support.options import option
from linbandit_fast._support.text import listed
from linbandit_fast._support.warnings import warn
from linbandit_fast._tables.io.spelling import is_number, needs, tidy

MAX_BYTES = 256 << 20  # to which a workbook or a compressed file may unpack
RUNS = "runs"  # the sheet that runs are written to
SAMPLE = 200  # rows from which a file's layout is judged


@dataclass(frozen=True)
class Merge:
    """Merged cells of a workbook, such as "A2:A5", from the line `top` to the line `bottom`."""

    name: str
    top: int
    bottom: int
    column: int  # the first of them, as a place in the grid's rows
    across: bool  # whether they span several columns


@dataclass(frozen=True)
class Grid:
    """The rows of a file that hold anything, before one of them is taken for the column names."""

    source: str
    lines: list[int]
    rows: list[list[str]]
    notes: list[str]
    delimiter: str | None  # a workbook has none
    merges: Sequence[Merge] = ()
    errors: Collection[str] = ()  # the texts, such as #N/A, that stand for failed formulas
    has_more: bool = False  # whether the file also has other sheets, formulas, notes or pictures


@dataclass
class Sheet:
    """Named columns of cells. A file's cells are all text; a frame's keep their types."""

    source: str
    cells: pd.DataFrame
    lines: Sequence[int] | None = None  # where each row is in the file
    notes: list[str] = field(default_factory=list)
    delimiter: str | None = ","
    errors: Collection[str] = ()
    beside: Collection[str] = ()  # the cells of other tables in the file
    parsed: dict[str, Any] = field(default_factory=dict)  # what `columns` has worked out so far

    def __post_init__(self) -> None:
        names = [tidy(str(name)) or f"Unnamed: {i}" for i, name in enumerate(self.names)]
        for name, times in Counter(names).items():
            if times > 1:
                raise self.error(f"{times} columns are named {name!r}; give each its own name")
        if names != self.names:
            self.cells = self.cells.set_axis(names, axis="columns")

    @property
    def names(self) -> list[str]:
        """The column names, in order."""
        return self.cells.columns.tolist()

    def refuse_no_rows(self) -> None:
        """Raise an error if it is only a header."""
        if len(self.cells) == 0:
            raise self.error("there are no data rows; add one row for each candidate")

    @cached_property
    def decimal_mark(self) -> str:
        """The decimal mark that its cells show, or "?" if it is in doubt."""
        texts = self.cells.select_dtypes(exclude="number")
        cells = texts.to_numpy().T.tolist()
        if self.lines and self.delimiter != ";" and not any("," in "".join(each) for each in cells):
            return "."
        columns = [Counter(map(str, each)) for each in cells]
        commas, points = (
            [column for column in columns if any(needs(cell, mark) for cell in column)]
            for mark in ",."
        )
        # Spreadsheets put semicolons between cells where the comma is the decimal mark.
        if self.delimiter == ";":
            return "," if commas else "." if points else "?"
        if not commas:
            return "."
        # A remark such as 3,4 is a list, so only a column of numbers is evidence.
        numbers = max(sum(n for cell, n in each.items() if is_number(cell)) for each in commas)
        return "," if 2 * numbers > len(texts) and not points else "?"

    def match(self, name: object) -> str | None:
        """The column called `name`, in any letter case if that leaves only one."""
        wanted = tidy(str(name))
        if wanted in self.cells.columns:
            return wanted
        alike = [known for known in self.names if known.casefold() == wanted.casefold()]
        return alike[0] if len(alike) == 1 else None

    def closest(self, name: object) -> str | None:
        """The column of which `name` may be a misspelling."""
        names = {known.casefold(): known for known in self.names}
        close = difflib.get_close_matches(str(name).casefold(), names, n=1)
        return names[close[0]] if close else None

    def find(self, name: object, *, otherwise: str = "") -> str:
        """As `match`, for a column that has to be there."""
        if (found := self.match(name)) is not None:
            return found
        for line, row in zip(self.lines or [], self.cells[:SAMPLE].to_numpy(), strict=False):
            if str(name).casefold() in map(str.casefold, row):  # a wide title passed for the names
                fix = f"if the column names are on line {line}, give {option('header_row', line)}"
                raise self.error(f"there is no column {name!r}; {fix}")
        if str(name).casefold() in map(str.casefold, self.beside):
            raise self.error(f"{name!r} is in a table beside the runs; move it next to them")
        if close := self.closest(name):
            raise self.error(f"there is no column {name!r}; did you mean {close!r}?{otherwise}")
        raise self.error(f"there is no column {name!r}; choose from {listed(self.names, 12)}")

    def error(self, message: str, row: int | None = None, column: str | None = None) -> ValueError:
        """An error that starts with the file, row and column that it is about."""
        place = [self.source]
        if row is not None:
            place.append(f"row {row}" + (f" (line {self.lines[row]})" if self.lines else ""))
        if column is not None:
            place.append(f"column {column!r}")
        return ValueError(f"{', '.join(place)}: {message}")


def is_workbook(path: str) -> bool:
    """Whether `path` names an Excel workbook."""
    return path.lower().endswith((".xlsx", ".xlsm"))


def issue_warnings(notes: Iterable[str]) -> None:
    """Issue the warnings among `notes`, which a command would print."""
    for note in notes:
        if note.startswith("warning: "):
            warn(note.removeprefix("warning: "))
