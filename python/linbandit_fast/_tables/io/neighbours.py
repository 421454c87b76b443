"""Other tables on the same sheet, such as means or an ANOVA beside the runs."""

from collections import Counter
from dataclasses import replace
from itertools import compress, count, takewhile
from operator import not_

from linbandit_fast._tables.io.sheet import SAMPLE, Grid
from linbandit_fast._tables.io.spelling import MARKS, is_number

Rows = list[list[str]]


def blocks(rows: Rows) -> list[range]:
    """The stretches of columns between empty ones."""
    known = max(len([*takewhile(bool, row)]) for row in rows[:SAMPLE])  # most often, all of them
    used = set(range(known)).union(*(compress(count(), row) for row in rows if len(row) > known))
    starts, stops = (sorted(i for i in used if i + step not in used) for step in (-1, 1))
    return [range(start, last + 1) for start, last in zip(starts, stops, strict=True)]


def main_block(rows: Rows, blocks: list[range]) -> range:
    """The first block with at least half as many cells in rows of one width as any has."""

    def size(block: range) -> int:
        widths = Counter(sum(map(bool, row[block.start : block.stop])) for row in rows)
        return max(width * times for width, times in widths.items())

    sizes = list(map(size, blocks))
    return next(block for block, each in zip(blocks, sizes, strict=True) if 2 * each >= max(sizes))


def in_step(rows: Rows, blocks: list[range], main: range) -> Rows:
    """`rows` with only `main`, and the blocks that are full down to its last row and end there."""
    last = max(i for i, row in enumerate(rows) if any(row[main.start : main.stop]))
    after = set[int]().union(*(compress(count(), row) for row in rows[last + 1 :]))
    full = set(compress(count(), rows[last])) - after
    kept = [i for block in blocks if block == main or full.issuperset(block) for i in block]
    return [[row[i] for i in kept if i < len(row)] for row in rows]


def other_tables(rows: Rows, blocks: list[range], main: range) -> list[int]:
    """The columns that are no part of the table in `main`, whose names are in the first row."""
    header = rows[0]
    last = max((i for i in main if i < len(header) and header[i]), default=main.stop - 1)
    # A lone cell past the end of the first row comes from a stray separator, which is refused.
    others = [b for b in blocks if b != main and (len(b) > 1 or b.stop <= len(header))]
    if len(unnamed := range(last + 1, min(main.stop, len(header)))) > 1:
        others.append(unnamed)
    runs = [any(row[main.start : last + 1]) for row in rows[1:]] if others else []
    names = set(header[main.start : main.stop]) - {""}
    found: list[int] = []
    for block in others:
        columns = [[row[i] if i < len(row) else "" for row in rows] for i in block]
        if not _belongs(columns, names, runs):
            found += block
    return found


def _belongs(columns: Rows, names: set[str], runs: list[bool]) -> bool:
    """Whether `columns` are more of a table with these `names`, whose rows are marked in `runs`.

    An empty column proves nothing: people also put one between the factors and the results.
    """
    named = {name: cells for name, *cells in columns if name}
    if named.keys() == names or all(all(compress(cells, runs)) for _, *cells in columns):
        return True
    if 2 * len(named) < len(columns) or names & named.keys():
        return False
    if all(all(compress(cells, runs)) for cells in named.values()):
        return True
    overhangs = any(any(compress(cells, map(not_, runs))) for cells in named.values())
    # Results start with a column of numbers, and a summary with the names of its few rows.
    words = [cell for cell in columns[0][1:] if cell and cell.casefold() not in MARKS]
    has_row_names = 0 < len(words) < sum(runs) and not any(map(is_number, words))
    return not overhangs and not (has_row_names and len(columns) > 1)


def without(grid: Grid, columns: list[int]) -> Grid:
    """`grid` with those columns empty, and without the rows that then hold nothing."""
    gone, width = set(columns), len(grid.rows[0])
    rows = [["" if i in gone else cell for i, cell in enumerate(row)] for row in grid.rows]
    rows = [row if any(row[width:]) else row[:width] for row in rows]
    kept = [True, *map(any, rows[1:])]
    merges = [merge for merge in grid.merges if merge.column not in gone]
    lines, rows = list(compress(grid.lines, kept)), list(compress(rows, kept))
    return replace(grid, lines=lines, rows=rows, merges=merges)
