"""Lines that tell the user how each column was taken, and which levels may be slips."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice

import numpy as np

from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.encoding import Term
from linbandit_fast._tables.sheet import Sheet

_DOUBTS_PER_COLUMN = 3
_COMMON = 5  # rows for a typical level, above which a level with a single row stands out


def column_notes(
    sheet: Sheet, reward: str | None, factors: list[Column], terms: list[Term]
) -> Iterator[str]:
    """A line for each factor, then for each other column, then for each doubtful level."""
    yield from dict.fromkeys(factor.note for term in terms for factor in term)
    used = {column.name for column in factors}
    for column in (Column(sheet, name) for name in sheet.names if name not in used):
        if column.name == reward:
            yield f"{column.name}: the reward"
        else:
            kind = "empty, " if column.is_empty else "a label, " if column.is_label else ""
            yield f"{column.name}: {kind}not a factor"
    for column in factors:
        if not column.is_numeric:
            for doubt in islice(_doubts(column), _DOUBTS_PER_COLUMN):
                yield f"warning: in column {column.name!r}, {doubt}"


def _doubts(column: Column) -> Iterator[str]:
    codes, levels = column.levels()
    first: dict[str, str] = {}
    for level in levels:
        key = re.sub(r"\s|\.$", "", unicodedata.normalize("NFKC", level).casefold())
        if (twin := first.setdefault(key, level)) != level:
            how = "case" if twin.casefold() == level.casefold() else "how they are typed"
            yield f"{twin!r} and {level!r} differ only in {how}, and count as two levels"
    counts = np.bincount(codes)
    if np.median(counts) >= _COMMON:
        for row in np.flatnonzero(counts[codes] == 1):
            yield f"{levels[codes[row]]!r} is in row {row} alone; check its spelling"
