"""Which columns are factors, and the lines that tell the user how each was taken."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.sheet import Sheet

_SLIPS_PER_COLUMN = 3
_COMMON = 5  # rows for a typical level, above which a level with a single row stands out


def default_columns(sheet: Sheet, reward: str | None) -> list[Column]:
    """Every column but the reward, labels and empty columns."""
    columns = [Column(sheet, name) for name in sheet.names if name != reward]
    columns = [column for column in columns if not column.is_empty]
    if factors := [column for column in columns if not column.is_label]:
        return factors
    candidates = [column for column in columns if not column.is_named_as_label] or columns
    if len(candidates) != 1:
        raise sheet.error("no column looks like a factor; name the factors with `columns`")
    return candidates


def doubt(sheet: Sheet, reward: str | None, factors: list[Column]) -> str | None:
    """Why a column of names that was taken for a label may be a factor, if one may."""
    used = {reward, *(factor.name for factor in factors)}
    others = (Column(sheet, name) for name in sheet.names if name not in used)
    labels = [c.name for c in others if not (c.is_empty or c.is_numeric or c.is_named_as_label)]
    if labels and pd.DataFrame({c.name: c.levels()[0] for c in factors}).duplicated().any():
        return (
            f"some rows differ only in {labels[0]!r}, which was taken for a label, so they count "
            "as one; name the factors with `columns`, with or without it"
        )
    return None


def named_column(sheet: Sheet, name: object, reward: str | None) -> Column:
    """The column that the user asked for as a factor."""
    if (found := sheet.find(name)) == reward:
        raise sheet.error("the reward cannot also be a factor; leave it out", column=found)
    return Column(sheet, found)


def named_columns(sheet: Sheet, names: Sequence[str], reward: str | None) -> list[Column]:
    """The columns that the user listed as factors, each once."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise TypeError(f"columns must be a list of names, not {names!r}")
    if not (found := dict.fromkeys(sheet.find(name) for name in names)):
        raise ValueError("columns is empty; name at least one factor")
    return [named_column(sheet, name, reward) for name in found]


def column_notes(sheet: Sheet, reward: str | None, factors: list[Column]) -> Iterator[str]:
    """A line for each column that is no factor, then for each doubtful level."""
    used = {column.name for column in factors}
    for column in (Column(sheet, name) for name in sheet.names if name not in used):
        if column.name == reward:
            yield f"{column.name}: the reward"
        else:
            kind = "empty, " if column.is_empty else "a label, " if column.is_label else ""
            yield f"{column.name}: {kind}not a factor"
    for column in factors:
        if not column.is_numeric:
            for slip in islice(_slips(column), _SLIPS_PER_COLUMN):
                yield f"warning: in column {column.name!r}, {slip}"


def _slips(column: Column) -> Iterator[str]:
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
