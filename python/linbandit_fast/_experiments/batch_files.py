"""The files of a campaign: batches that `certify` wrote, and that were run and filled in."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io.reading import Source, open_runs
from linbandit_fast._tables.io.sheet import Sheet
from linbandit_fast._tables.runs import ROW, differences, output_name, respellings
from linbandit_fast._tables.table import Table

_NO_GAPS = (
    "fill in every run, since leaving out a failed one is safe only if the failure had nothing "
    "to do with its outcome"
)


@dataclass(frozen=True)
class BatchFile:
    """One batch."""

    sheet: Sheet
    rows: Ints
    rewards: Floats
    added: set[str]  # the user's own columns
    has_percent: bool

    def runs(self, columns: Iterable[str]) -> list[tuple[object, ...]]:
        """Each run's row, reward and cells in `columns`."""
        cells = (self.sheet.cells[name] for name in columns)
        return list(zip(self.rows.tolist(), self.rewards.tolist(), *cells, strict=True))

    def refuse_copies(self, was_asked_for: Callable[[], bool]) -> None:
        """Refuses a batch that holds its runs twice, as pasted or put in another order."""
        runs = self.runs(self.added)
        copies = Counter(runs)
        # Measurements seldom agree to the last digit. Those of a simulation without noise do, but
        # it gives each row one result, as often as it was asked for.
        times = math.gcd(*copies.values())
        multiplied = times > 1 and len(copies) >= 0.8 * len(runs) / times and _values(runs) > 4
        is_noisy = len(copies) > len(set(self.rows.tolist()))
        if _starts_again(runs) or (multiplied and (is_noisy or not was_asked_for())):
            raise self.sheet.error(
                "it holds the same runs twice; give each run once (if all are new runs, add a "
                "column, such as a plate, that tells them apart)"
            )


def read_batch_files(
    sources: Sequence[Source], table: Table, reward: str, encoding: str | None = None
) -> list[BatchFile]:
    """The batches in files or frames, each checked against `table` and against the others."""
    sheets = (open_runs(source, f"results[{i}]", encoding) for i, source in enumerate(sources))
    batches = [_read(sheet, table, reward) for sheet in sheets]
    for earlier, later in combinations(batches, 2):
        if _repeats(earlier, later):
            raise later.sheet.error(
                f"it repeats the results in {earlier.sheet.source}; give each run once (if these "
                "are new runs, give both a column, such as a date, that tells them apart)"
            )
    _refuse_lost_percentages(batches, table)
    return batches


def _refuse_lost_percentages(batches: list[BatchFile], table: Table) -> None:
    """45% is read as 45, but a spreadsheet that loses its format saves it as 0.45."""
    in_percent = [each.rewards for each in batches if each.has_percent]
    if table.results and table.results[0].has_percent:
        in_percent.append(table.rewards)
    if any((np.abs(rewards) > 1).any() for rewards in in_percent):
        for each in batches:
            if not each.has_percent and 0 < np.abs(each.rewards).max() <= 1:
                raise each.sheet.error(
                    "its results look like fractions, and the others are percentages; write each "
                    "with its % sign, as 45% for 0.45"
                )


def _column(sheet: Sheet, name: str) -> Column:
    """The column that was written as `name`."""
    for spelling in [name, *respellings(name)]:
        if (found := sheet.match(spelling)) is not None:
            return Column(sheet, found)
    raise sheet.error(f"there is no column {name!r}; keep the columns that certify wrote")


def _read(sheet: Sheet, table: Table, reward: str) -> BatchFile:
    sheet.refuse_no_rows()
    numbered = _column(sheet, ROW)
    given = [_column(sheet, output_name(factor.name)) for factor in table.factors]
    rows = _rows(numbered, table)
    for cells, factor in zip(given, table.factors, strict=True):
        _check_factor(cells, factor, rows)
    column = replace(_column(sheet, output_name(reward)), advice="write the measured value")
    column.refuse_empty_cells(_NO_GAPS)
    rewards = column.numbers()
    written = [ROW, column.name, *map(output_name, table.sheet.names)]
    ours = {sheet.match(spelling) for name in written for spelling in respellings(name)}
    return BatchFile(sheet, rows, rewards, set(sheet.names) - ours, column.has_percent)


def _rows(column: Column, table: Table) -> Ints:
    advice = f"it should be a row of {table.sheet.source}, from 0 to {len(table) - 1}"
    column = replace(column, advice=advice)
    column.refuse_empty_cells(advice)
    rows = column.numbers()
    if (bad := (rows < 0) | (rows >= len(table)) | (rows % 1 != 0)).any():
        run = int(bad.argmax())
        raise column.sheet.error(f"{column.texts[run]!r} is no row; {advice}", run, column.name)
    return rows.astype(np.int64)


def _check_factor(given: Column, factor: Column, rows: Ints) -> None:
    if (differs := differences(given, factor, rows)).any():
        run = int(differs.argmax())
        raise given.sheet.error(
            f"{given.texts[run]!r} does not match {factor.texts[rows[run]]!r} in row {rows[run]} "
            f"of {factor.sheet.source}; correct it, and keep that table in its first order",
            run,
            given.name,
        )


def _values(runs: Iterable[tuple[object, ...]]) -> int:
    return len({run[1] for run in runs})


def _starts_again(runs: list[tuple[object, ...]]) -> bool:
    """Whether the last third or more repeats the first runs, with results too varied for chance."""
    # The longest stretch that both begins and ends the runs, as Knuth, Morris and Pratt find it.
    borders = [0]
    for run in runs[1:]:
        length = borders[-1]
        while length and run != runs[length]:
            length = borders[length - 1]
        borders.append(length + (run == runs[length]))
    again = runs[: borders[-1]]
    is_varied = _values(again) > 2 or (_values(again) == 2 and len(set(again)) >= 8)
    return is_varied and 3 * len(again) >= len(runs)


def _repeats(one: BatchFile, other: BatchFile) -> bool:
    """Whether one is a copy of the other, perhaps with runs added or corrected."""
    small, large = sorted([one, other], key=lambda results: len(results.rows))
    # Pass-or-fail results often recur inside a larger batch by chance; measurements do not.
    few, many = len(np.unique(small.rewards)), len(np.unique(large.rewards))
    measured = few > 4 or (few > 1 and many > max(4, 0.8 * len(large.rows)))
    telling = len(small.rows) == len(large.rows) or measured
    shared = sorted(one.added & other.added)
    common = Counter(small.runs(shared)) & Counter(large.runs(shared))
    # A copy with a few corrections still shares most of its measurements, to the last digit.
    corrected = common.total() >= 0.8 * len(small.rows) and _values(common) > 4
    return corrected or (telling and common.total() == len(small.rows))
