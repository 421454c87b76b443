"""Other tables on the same sheet, such as means or an ANOVA beside the runs."""

from collections import Counter
from dataclasses import replace
from itertools import compress, count

from linbandit_fast._tables.io.sheet import Grid
from linbandit_fast._tables.io.spelling import MARKS, is_number

Rows = list[list[str]]


def blocks(rows: Rows) -> list[range]:
    """The stretches of columns between empty ones."""
    used = set[int]().union(*{tuple(compress(count(), row)) for row in rows})
    starts, stops = (sorted(i for i in used if i + step not in used) for step in (-1, 1))
    return [range(start, last + 1) for start, last in zip(starts, stops, strict=True)]


def main_block(rows: Rows, blocks: list[range]) -> range:
    """The first block with at least half as many cells in rows of one width as any has."""

    def size(block: range) -> int:
        widths = Counter(sum(map(bool, row[block.start : block.stop])) for row in rows)
        return max(width * times for width, times in widths.items())

    sizes = list(map(size, blocks))
    return next(block for block, each in zip(blocks, sizes, strict=True) if 2 * each >= max(sizes))


def other_tables(rows: Rows, blocks: list[range], main: range) -> list[int]:
    """The columns that are no part of the table in `main`, whose names are in the first row.

    An empty column may only set the results apart from the factors, so it is not proof enough.
    """
    header = rows[0]
    last = max((i for i in main if i < len(header) and header[i]), default=main.stop - 1)
    # Cells past the end of the first row come from a stray separator, which is refused.
    unnamed = range(last + 1, min(main.stop, len(header)))
    others = [b for b in blocks if b != main and (len(b) > 1 or b.stop <= len(header))]
    runs = [any(row[main.start : last + 1]) for row in rows[1:]] if others or unnamed else []
    names = set(filter(None, header[main.start : main.stop]))

    def belongs(block: range) -> bool:
        columns = [[row[i] if i < len(row) else "" for row in rows] for i in block]
        named = [(name, cells) for name, *cells in columns if name]
        if block is unnamed:
            return all(all(compress(cells, runs)) for _, *cells in columns)
        if 2 * len(named) < len(block) or names & {name for name, _ in named}:
            return False
        if all(all(compress(cells, runs)) for _, cells in named):
            return True
        overhangs = any(
            c and not run for _, cells in named for c, run in zip(cells, runs, strict=True)
        )
        # Results start with a column of numbers, and a summary with the names of its few rows.
        words = [cell for cell in columns[0][1:] if cell and cell.casefold() not in MARKS]
        has_row_names = 0 < len(words) < sum(runs) and not any(map(is_number, words))
        return not overhangs and not (has_row_names and len(block) > 1)

    return [i for b in others + [unnamed] * (len(unnamed) > 1) if not belongs(b) for i in b]


def without(grid: Grid, columns: list[int]) -> Grid:
    """`grid` with those columns empty, and without the rows that then hold nothing."""
    gone, width = set(columns), len(grid.rows[0])
    rows = [["" if i in gone else cell for i, cell in enumerate(row)] for row in grid.rows]
    rows = [row if any(row[width:]) else row[:width] for row in rows]
    kept = [True, *map(any, rows[1:])]
    merges = [merge for merge in grid.merges if merge.column not in gone]
    lines, rows = list(compress(grid.lines, kept)), list(compress(rows, kept))
    return replace(grid, lines=lines, rows=rows, merges=merges)
