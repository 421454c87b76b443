"""What a column holds: numbers, levels of text, or labels."""

import re
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linbandit_fast import _cells
from linbandit_fast._tables.sheet import Sheet

_LABEL_NAME = re.compile(
    r"(.*[ _])?id|entry|row|index|run|experiment|no\.|#|unnamed: \d+"
    r"|(run|exp|experiment|sample)[ _.]*(no\.?|number|#)",
    re.IGNORECASE,
)
_FIX_A_GAP = (
    "fill it in, delete the row if it is a footnote or units, or leave the column out by naming "
    "the others with `columns`"
)
_FIX_A_FACTOR = "correct it or, if the column holds names, start each with a letter"


class Column:
    """One column of a sheet. Each reading of it is either right or an error about one cell."""

    def __init__(self, sheet: Sheet, name: str, *, advice: str = _FIX_A_FACTOR) -> None:
        self.sheet, self.name, self._series = sheet, name, sheet.cells[name]
        self._advice = advice  # what to do about a word among its numbers

    @cached_property
    def _distinct(self) -> tuple[NDArray[np.intp], list[str]]:
        """Each row's place among the sorted, distinct texts, so that each is parsed only once."""
        codes, values = pd.factorize(self._series)  # a missing value's code is -1, the last text
        texts = [_cells.tidy(str(value)) for value in values] + [""] * bool((codes < 0).any())
        merged, distinct = pd.factorize(np.array(texts, dtype=object), sort=True)
        return merged[codes], list(distinct)

    def _first(self, flags: list[bool] | NDArray[np.bool_]) -> tuple[int, str]:
        """The first row whose text is flagged, and that text."""
        codes, texts = self._distinct
        row = int(np.argmax(np.asarray(flags)[codes]))
        return row, texts[codes[row]]

    @property
    def texts(self) -> NDArray[np.object_]:
        """Every cell as text."""
        codes, texts = self._distinct
        return np.array(texts, dtype=object)[codes]

    @property
    def is_empty(self) -> bool:
        """Whether no cell holds anything."""
        return self._distinct[1] == [""]

    @cached_property
    def is_numeric(self) -> bool:
        """Whether at least half of it is numbers, so that any word in it is a mistake."""
        if self._series.dtype.kind in "iuf" or isinstance(self._series.dtype, pd.CategoricalDtype):
            return self._series.dtype.kind in "iuf"
        codes, texts = self._distinct
        votes = np.array([(1 if _cells.is_number(t) else -1) if t else 0 for t in texts])
        return bool(votes.max() > 0 and max(votes.sum(), votes[codes].sum()) >= 0)

    @property
    def is_named_as_label(self) -> bool:
        """Whether its name is one that people give to labels."""
        return bool(_LABEL_NAME.fullmatch(self.name))

    @property
    def is_label(self) -> bool:
        """Whether it only tells the rows apart."""
        codes, texts = self._distinct
        if len(texts) < len(codes):
            return False
        if self.is_named_as_label or "" in texts:
            return self.is_named_as_label
        # Run numbers count up by one, in whatever order the rows have been sorted since.
        return not self.is_numeric or bool((np.diff(np.sort(self._under("."))) == 1).all())

    def refuse_empty_cells(self, advice: str = _FIX_A_GAP) -> None:
        """Raise an error about the first empty cell, if there is one."""
        if any(empty := [not text for text in self._distinct[1]]):
            raise self.sheet.error(f"the cell is empty; {advice}", self._first(empty)[0], self.name)

    def levels(self) -> tuple[NDArray[np.intp], list[str]]:
        """Each row's level, and the sorted names of the levels."""
        return self._distinct

    def numbers(self) -> NDArray[np.float64]:
        """Every cell as a finite number, or NaN where it is empty."""
        codes, texts = self._distinct
        values = self._under(self.decimal_mark)
        percent = [text.endswith("%") for text in texts]
        bare = np.isfinite(values) & ~np.array(percent)
        if any(percent) and bare.any():
            row, text = self._first(percent)
            message = f"{text!r} has a percent sign and other cells do not; write them all alike"
            raise self.sheet.error(message, row, self.name)
        return values[codes]

    def _under(self, mark: str) -> NDArray[np.float64]:
        return np.array([_cells.parse(text, mark) for text in self._distinct[1]])

    @cached_property
    def decimal_mark(self) -> str:
        """The one decimal mark under which every cell is a number."""
        texts = self._distinct[1]
        values = {mark: self._under(mark) for mark in ".,"}
        bad = {mark: ~np.isfinite(values[mark]) & np.array(texts, dtype=bool) for mark in ".,"}
        if bad["."].any() and bad[","].any():
            strays = bad["."] & bad[","]
            row, text = self._first(strays if strays.any() else min(bad.values(), key=np.sum))
            message = f"{text!r} has a decimal mark unlike the column's others; write them alike"
            if strays.any():
                message = f"{text!r} is not a number; {self._advice}"
            raise self.sheet.error(message, row, self.name)
        if bad["."].any() or bad[","].any():
            return "," if bad["."].any() else "."
        unsure = np.abs(values["."] - values[","]) > 0
        if not unsure.any():
            return "."
        # 1,234 and 1.234 are decimals only in a table that writes its other decimals that way.
        mark = self._tables_mark()
        if any(doubt := [u and mark not in text for u, text in zip(unsure, texts, strict=True)]):
            row, text = self._first(doubt)
            message = (
                f"{text!r} could be {_cells.plain(text, '.')} or {_cells.plain(text, ',')}; "
                "write the table with decimal points and no thousands separators"
            )
            raise self.sheet.error(message, row, self.name)
        return mark

    def _tables_mark(self) -> str:
        """The decimal mark that the other cells show, or "?" if it is in doubt."""
        cells = pd.unique(self.sheet.cells.select_dtypes(exclude="number").to_numpy().ravel())
        if any(_cells.needs(str(cell), ",") for cell in cells):
            return ","
        # Spreadsheets put semicolons between cells where the comma is the decimal mark.
        if self.sheet.delimiter == ";" and not any(_cells.needs(str(cell), ".") for cell in cells):
            return "?"
        return "."
