"""Results files: batches that were written by `runs`, run, and filled in."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from linbandit_fast._checks import Floats, Ints
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.reading import read_sheet
from linbandit_fast._tables.runs import ROW, output_name
from linbandit_fast._tables.sheet import Sheet
from linbandit_fast._tables.table import Table

_NO_GAPS = (
    "fill in every run, since leaving out a failed one is safe only if the failure had nothing "
    "to do with its outcome"
)


@dataclass(frozen=True)
class Results:
    """One batch."""

    sheet: Sheet
    rows: Ints
    rewards: Floats
    added: set[str]  # the user's own columns

    def runs(self, columns: Sequence[str]) -> Counter[tuple[object, ...]]:
        """Each run's row, reward and cells in `columns`, in no order."""
        cells = (self.sheet.cells[name] for name in columns)
        return Counter(zip(self.rows, self.rewards, *cells, strict=True))


def read_results(paths: Sequence[str], table: Table, reward: str) -> list[Results]:
    """The batches at `paths`, each checked against `table` and against the others."""
    batches = [_read(path, table, reward) for path in paths]
    for earlier, later in combinations(batches, 2):
        if _repeats(earlier, later):
            raise later.sheet.error(
                f"it repeats the results in {earlier.sheet.source}; give each run once (if these "
                "are new runs, give both a column, such as a date, that tells them apart)"
            )
    return batches


def _read(path: str, table: Table, reward: str) -> Results:
    sheet = read_sheet(path)
    for name in [ROW, *(output_name(factor.name) for factor in table.factors)]:
        if sheet.match(name) is None:
            raise sheet.error(f"there is no column {name!r}; keep the columns that certify wrote")
    rows = _rows(sheet, table)
    for factor in table.factors:
        _check_factor(Column(sheet, sheet.find(output_name(factor.name))), factor, rows)
    column = Column(sheet, sheet.find(output_name(reward)), advice="write the measured value")
    column.refuse_empty_cells(_NO_GAPS)
    rewards = column.numbers()
    ours = {sheet.match(name) for name in [ROW, column.name, *map(output_name, table.sheet.names)]}
    return Results(sheet, rows, rewards, set(sheet.names) - ours)


def _rows(sheet: Sheet, table: Table) -> Ints:
    advice = f"it should be a row of {table.sheet.source}, from 0 to {len(table.features) - 1}"
    column = Column(sheet, sheet.find(ROW), advice=advice)
    column.refuse_empty_cells(advice)
    rows = column.numbers()
    if (bad := (rows < 0) | (rows >= len(table.features)) | (rows % 1 != 0)).any():
        run = int(bad.argmax())
        raise sheet.error(f"{column.texts[run]!r} is no row; {advice}", run, column.name)
    return rows.astype(np.int64)


def _check_factor(given: Column, factor: Column, rows: Ints) -> None:
    expected = factor.texts[rows]
    differs = given.texts != expected
    if differs.any() and factor.is_numeric:
        # A spreadsheet respells numbers, and keeps about ten digits when it saves them.
        values = factor.numbers()[rows]
        differs &= ~np.isclose(given.numbers(), values, rtol=1e-8, atol=0)
    if differs.any():
        run = int(differs.argmax())
        raise given.sheet.error(
            f"{given.texts[run]!r} does not match {expected[run]!r} in row {rows[run]} of "
            f"{factor.sheet.source}; correct it, and keep that table in its first order",
            run,
            given.name,
        )


def _repeats(one: Results, other: Results) -> bool:
    """Whether one is a copy of the other, perhaps with runs added or corrected."""
    small, large = sorted([one, other], key=lambda results: len(results.rows))
    # Pass-or-fail results often recur inside a larger batch by chance; measurements do not.
    telling = len(small.rows) == len(large.rows) or len(np.unique(small.rewards)) > 4
    shared = sorted(one.added & other.added)
    common = small.runs(shared) & large.runs(shared)
    # A copy with a few corrections still shares most of its measurements, to the last digit.
    corrected = common.total() >= 0.8 * len(small.rows) and len({run[1] for run in common}) > 4
    return corrected or (telling and common.total() == len(small.rows))
