"""A labelled table as records, for a policy that needs no features."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._support.text import listed
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io.reading import Source, open_sheet
from linbandit_fast._tables.io.sheet import Sheet
from linbandit_fast._tables.options import TableOptions
from linbandit_fast._tables.selection import Selection

# What statistics programs and databases write among numbers for a value that is missing.
_MISSING = {"na", "n/a", "nan", "null", "none", "?", ".", "\\n"}
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?")


class Labelled(NamedTuple):
    records: list[dict[str, Any]]
    labels: NDArray[np.object_]
    notes: list[str]  # on the file, and on the columns that are left out
    summary: str  # how the others are taken


def labelled_records(source: Source, label: str, options: TableOptions) -> Labelled:
    """Each row's factors, as numbers, text and dates. Any cell but a label may be empty."""
    sheet = open_sheet(source, options)
    sheet.refuse_no_rows()
    labels = Column(sheet, sheet.find(label))
    labels.refuse_empty_cells("every row needs a label, so fill it in or delete the row")
    sheet = _without_words_for_missing(sheet)
    selection = Selection(sheet, [labels], options, is_experiment=False, keep_text=True)
    named = options.get("columns")
    factors = selection.default() if named is None else selection.named(named)
    columns, kinds = {}, defaultdict(list)
    for column in factors:
        column.refuse_errors()
        kind, columns[column.name] = _values(column)
        kinds[kind].append(column.name)
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    notes = [*sheet.notes, *selection.notes(factors)]
    summary = "; ".join(f"{listed(names, 5)} as {kind}" for kind, names in kinds.items())
    return Labelled(records, labels.texts, notes, summary)


def _without_words_for_missing(sheet: Sheet) -> Sheet:
    """Empties those words wherever the rest of their column is numbers."""
    words = sheet.cells.apply(lambda cells: cells.astype(str).str.casefold().isin(_MISSING))
    emptied = replace(sheet, cells=sheet.cells.mask(words, ""), parsed={})
    words[[name for name in sheet.names if not Column(emptied, name).is_numeric]] = False
    return replace(sheet, cells=sheet.cells.mask(words, ""), parsed={})


def _values(column: Column) -> tuple[str, list[Any]]:
    if column.is_numeric:
        return "numbers", column.numbers().tolist()
    codes, texts = column.levels()
    values: list[Any] = [text or None for text in texts]
    kind = "text"
    if all(map(_DATE.fullmatch, filter(None, texts))):
        with suppress(ValueError):  # What only looks like dates stays text.
            values = [text and datetime.fromisoformat(text) for text in values]
            kind = "dates"
    return kind, [values[code] for code in codes.tolist()]
