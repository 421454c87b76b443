"""What a column holds: numbers, levels of text, or labels."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linbandit_fast._tables.io import spelling
from linbandit_fast._tables.io.sheet import Sheet
from linbandit_fast._tables.io.spelling import MARKS

# Names for the place of a row in some order, which may start again in each block of runs.
_ORDER = r"(unnamed: ?\d+|index|level_\d|(run|std|standard)[ _.]*(no[ _.]*in[ _.]*std[ _.]*)?order)"
_ORDER_NAME = re.compile(_ORDER, re.IGNORECASE)
_LABEL_NAME = re.compile(
    rf"{_ORDER}|(.*[ _.])?id|entry|row|run|experiment|no\.|#"
    r"|(run|exp|experiment|sample|trial)[ _.]*(no\.?|number|#)",
    re.IGNORECASE,
)
_FIX_A_FACTOR = (
    "correct it, delete the row if it holds units or a footnote or, if the column holds names, "
    "start each with a letter"
)
_LONG = re.compile(r"[-+]?[0-9]{15,}[1-9]0*")
_WHOLE = re.compile(r"[-+]?\d{1,15}")  # longer ones are not exact as floats


class _Texts:
    """A column's sorted, distinct texts and each row's place among them: each is parsed once."""

    def __init__(self, codes: NDArray[np.intp], texts: list[str]) -> None:
        self.texts = sorted(set(texts))
        places = {text: place for place, text in enumerate(self.texts)}
        self.codes = np.array([places[text] for text in texts], dtype=np.intp)[codes]
        self.filled = np.arange(len(self.texts)) >= ("" in places)  # the empty text sorts first

    def holding(self, character: str) -> NDArray[np.bool_]:
        """Which of them hold `character`."""
        if character not in "".join(self.texts):
            return np.zeros_like(self.filled)
        return np.array([character in text for text in self.texts])

    @cached_property
    def values(self) -> dict[str, NDArray[np.float64]]:
        """The value of each under each decimal mark, or NaN."""
        return {mark: np.array(found) for mark, found in spelling.parse_all(self.texts).items()}

    @cached_property
    def without_marks(self) -> "_Texts | None":
        """The same with every mark empty, if there is any."""
        if set(MARKS).isdisjoint(map(str.casefold, self.texts)):
            return None
        return _Texts(self.codes, ["" if text.casefold() in MARKS else text for text in self.texts])


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a sheet. Each reading of it is either right or an error about one cell."""

    sheet: Sheet
    name: str
    advice: str = _FIX_A_FACTOR  # what to do about a word among its numbers
    as_text: bool = False  # whether its numbers are only names
    marks_are_empty: bool = False

    def without_marks(self) -> "Column":
        """The same column, with its marked cells empty."""
        return replace(self, marks_are_empty=True)

    @cached_property
    def _series(self) -> "pd.Series[Any]":
        return self.sheet.cells[self.name]

    @cached_property
    def _texts(self) -> _Texts:
        if self.name not in self.sheet.parsed:
            # In an array, objects keep their types.
            cells: Any = self._series.to_numpy() if self._series.dtype == object else self._series
            try:
                codes, values = pd.factorize(cells)  # a missing value's code is -1, the last
            except TypeError:
                message = "its cells are lists or vectors; drop it, or give each entry a column"
                raise self.sheet.error(message, column=self.name) from None
            is_tidy = self.sheet.lines is not None  # a file's cells were tidied as they were read
            texts = values.tolist() if is_tidy else [spelling.tidy(str(each)) for each in values]
            texts += [""] * bool((codes < 0).any())
            self.sheet.parsed[self.name] = _Texts(codes, texts)
        known: _Texts = self.sheet.parsed[self.name]
        return (self.marks_are_empty and known.without_marks) or known

    def levels(self) -> tuple[NDArray[np.intp], list[str]]:
        """Each row's level, and the sorted names of the levels."""
        return self._texts.codes, self._texts.texts

    def _first(self, flags: list[bool] | NDArray[np.bool_]) -> tuple[int, str]:
        """The first row whose text is flagged, and that text."""
        codes, texts = self.levels()
        row = int(np.argmax(np.asarray(flags)[codes]))
        return row, texts[codes[row]]

    @property
    def texts(self) -> NDArray[np.object_]:
        """Every cell as text."""
        codes, texts = self.levels()
        return np.array(texts, dtype=object)[codes]

    @property
    def is_empty(self) -> bool:
        """Whether no cell holds anything."""
        return not any(self.levels()[1])

    @cached_property
    def is_numeric(self) -> bool:
        """Whether at least half of it is numbers, so that any word in it is a mistake."""
        if self.as_text or isinstance(self._series.dtype, pd.CategoricalDtype):
            return False
        if self._series.dtype.kind in "iu":  # times in nanoseconds are numbers while they differ
            return len(np.unique(self._texts.values["."])) == len(self._texts.texts)
        if self._series.dtype.kind == "f":
            return True
        codes, values = self._texts.codes, self._texts.values
        votes = np.where(np.isnan(values["."]) & np.isnan(values[","]), -1, 1) * self._texts.filled
        if votes.max(initial=0) <= 0 or max(votes.sum(), votes[codes].sum()) < 0:
            return False
        large = np.flatnonzero(np.abs(values["."]) >= 2**53)
        return not any(_loses_digits(self._texts.texts[place]) for place in large)

    @property
    def has_percent(self) -> bool:
        """Whether any cell has a percent sign."""
        return bool(self._texts.holding("%").any())

    @property
    def is_named_as_label(self) -> bool:
        """Whether its name is one that people give to labels."""
        return bool(_LABEL_NAME.fullmatch(self.name))

    @property
    def is_label(self) -> bool:
        """Whether it only tells the rows apart."""
        codes, texts = self.levels()
        is_distinct = len(texts) == len(codes)
        if self.is_named_as_label and (is_distinct or ("" in texts and "Unnamed: " in self.name)):
            return True
        if "" in texts or not (is_distinct or _ORDER_NAME.fullmatch(self.name)):
            return False
        if not self.is_numeric:
            return is_distinct
        # Run numbers count up by one, however the rows have been sorted or thinned out since.
        values = np.sort(self._values["."])
        steps = np.diff(values)
        if not is_distinct:
            return bool(len(steps) and (values % 1 == 0).all() and np.mean(steps == 1) >= 0.5)
        return bool((steps == 1).all() or (values[0] in (0, 1, 2) and np.mean(steps == 1) >= 0.9))

    def refuse_errors(self) -> None:
        """Raise an error about the first cell in which a workbook's formula has failed."""
        if self.sheet.errors and any(failed := [t in self.sheet.errors for t in self.levels()[1]]):
            row, text = self._first(failed)
            raise self.sheet.error(f"{text!r} is an error, not a value; correct it", row, self.name)

    def refuse_empty_cells(self, advice: str) -> None:
        """Raise an error about the first empty cell, if there is one."""
        codes, texts = self.levels()
        if texts[:1] == [""]:
            raise self.sheet.error(f"the cell is empty; {advice}", int(codes.argmin()), self.name)

    def numbers(self) -> NDArray[np.float64]:
        """Every cell as a finite number, or NaN where it is empty."""
        codes, values = self._texts.codes, self._values[self.decimal_mark]
        percent = self._texts.holding("%")
        if percent.any() and (np.isfinite(values) & ~percent).any():
            row, text = self._first(percent)
            message = f"{text!r} has a percent sign and other cells do not; write them all alike"
            raise self.sheet.error(message, row, self.name)
        return values[codes]

    def typed(self) -> NDArray[Any]:
        """Its cells for a data frame: text, or numbers among which marks stay as they are."""
        plain = self.without_marks()
        if not (plain.is_numeric or self.is_empty):
            return np.where((texts := self.texts) == "", np.nan, texts)
        values = plain.numbers()
        if plain._texts is not self._texts:
            return np.where(self.texts != plain.texts, self.texts, values.astype(object))
        return values.astype(np.int64) if all(map(_WHOLE.fullmatch, self._texts.texts)) else values

    @cached_property
    def _values(self) -> dict[str, NDArray[np.float64]]:
        """The value of each distinct text under each decimal mark."""
        values = dict(self._texts.values)
        if self.sheet.delimiter is None or self._series.dtype.kind == "f":
            # A workbook or a frame held these as numbers, so their point marks no thousands.
            has_point = np.isfinite(values["."]) & self._texts.holding(".")
            values[","] = np.where(has_point, np.nan, values[","])
        return values

    @cached_property
    def decimal_mark(self) -> str:
        """The one decimal mark under which every cell is a number."""
        texts, values = self.levels()[1], self._values
        bad = {mark: ~np.isfinite(values[mark]) & self._texts.filled for mark in ".,"}
        if bad["."].any() and bad[","].any():
            strays = bad["."] & bad[","]
            row, text = self._first(strays if strays.any() else min(bad.values(), key=np.sum))
            message = f"{text!r} has a decimal mark unlike the column's others; write them alike"
            if strays.any():
                message = f"{text!r} is not a number; {self.advice}"
                if self.sheet.lines is None and self.advice == _FIX_A_FACTOR:
                    message += ' or give it the dtype "category"'
            raise self.sheet.error(message, row, self.name)
        if bad["."].any() or bad[","].any():
            return "," if bad["."].any() else "."
        unsure = np.abs(values["."] - values[","]) > 0
        if not unsure.any():
            return "."
        # 1,234 and 1.234 are decimals only in a table that writes its other decimals that way.
        mark = self.sheet.decimal_mark
        if any(doubt := [u and mark not in text for u, text in zip(unsure, texts, strict=True)]):
            row, text = self._first(doubt)
            message = (
                f"{text!r} could be {spelling.plain(text, '.')} or {spelling.plain(text, ',')}; "
                "write the table with decimal points and no thousands separators"
            )
            raise self.sheet.error(message, row, self.name)
        return mark


def _loses_digits(text: str) -> bool:
    """Whether it is a whole number, such as a barcode, that a float would change."""
    return len(text) < 300 and bool(_LONG.fullmatch(text)) and float(text) != int(text)
