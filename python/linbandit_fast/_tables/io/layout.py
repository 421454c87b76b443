"""Where the table is in a file: which row names the columns, and which cells are no data."""

import re
import statistics
from collections import Counter
from dataclasses import replace
from itertools import islice, zip_longest

import pandas as pd

from linbandit_fast._support import checks
from linbandit_fast._support.options import option
from linbandit_fast._support.text import listed
from linbandit_fast._tables.io import neighbours
from linbandit_fast._tables.io.sheet import SAMPLE, Grid, Sheet
from linbandit_fast._tables.io.spelling import MARKS, is_number

_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)
_SUMMARY_ROWS = 5  # at the foot of a table, among which a summary may start
# These are a summary only below one of those: alone, N and Se are elements.
_SPREAD = re.compile(
    r"(s\.?d\.?|st(d|\.)?[. ]*(dev\.?)?|standard \w+|sem?|(% ?)?(cv|rsd)|variance|n|count):?",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"[(\[]?(?:[a-z. ]{0,5}%|°.?|℃|deg ?[CF]?|K|equiv\.?|eq\.?|ppm|rpm|bar|[kM]?Pa|psi|a\.u\."
    r"|min|hrs?|h|[kmµμun]?(?:g|[lL]|M|mol|m|s|V|A|W|J|S)(?:/\w+)?)[)\]]?"
)


def find_table(grid: Grid, header_row: int | None) -> Sheet:
    """The table in `grid`, with notes on whatever was skipped or filled in."""
    if not grid.rows:
        raise ValueError(f"{grid.source}: it is empty; it needs column names and rows")
    blocks = neighbours.blocks(grid.rows)
    main = neighbours.main_block(grid.rows[:SAMPLE], blocks)
    if header_row is None:
        start = _header_index(neighbours.in_step(grid.rows[:SAMPLE], blocks, main))
    elif (line := checks.count(header_row, "header_row")) in grid.lines:
        start = grid.lines.index(line)
    else:
        fix = f"{option('header_row')} counts lines from 1"
        raise ValueError(f"{grid.source}: line {line} is empty; {fix}")
    notes = [f"{grid.source}: the column names are on line {grid.lines[start]}"] if start else []
    grid = replace(grid, lines=grid.lines[start:], rows=grid.rows[start:])
    beside: list[str] = []
    if others := neighbours.other_tables(grid.rows, blocks, main):
        beside = [row[i] for row in grid.rows for i in others if i < len(row) and row[i]]
        grid = neighbours.without(grid, others)
    if beside:
        notes.append(
            f"{grid.source}: the cells beside the table ({listed(beside, 3)}) are left out"
        )

    (header, *body), (line, *lines) = grid.rows, grid.lines
    _refuse_merges(grid, line)
    notes += _square_up(grid.source, len(header), body, lines)
    if header_row is None:
        _refuse_odd_header(grid)
    kept = [i for i, name in enumerate(header) if name or any(row[i] for row in body)]
    frame = pd.DataFrame(body, columns=header, dtype=object).iloc[:, kept]
    cells = Sheet(
        grid.source, frame, lines, grid.notes + notes, grid.delimiter, grid.errors, beside
    )
    refuse_second_header(cells)
    if header_row is None:
        _refuse_summary_row(cells, line)
    return cells


def _header_index(rows: list[list[str]]) -> int:
    """The first row as full as the rest: titles and export details are narrower."""
    filled = [sum(map(bool, row)) for row in rows]
    enough = max(statistics.median_high(filter(None, filled)), min(2, max(filled)))
    # A first column of row names often has no name of its own.
    first = next(
        i for i, row in enumerate(rows) if filled[i] and filled[i] + (not row[0]) >= enough
    )
    # If its cells under those of the row above are data, that row is no title after all.
    while first and filled[first - 1] > 1:
        under = [
            cell if above else "" for cell, above in zip(rows[first], rows[first - 1], strict=False)
        ]
        if not _is_data(under, rows[first + 1 :]):
            break
        first -= 1
    return first


def _is_data(header: list[str], body: list[list[str]]) -> bool:
    """Whether `header` is more like the rows below it than like their names."""
    if not body or all(name == str(i) for i, name in enumerate(filter(None, header))):
        return False  # pandas numbers columns that have no names
    alike = 0
    for name, *column in zip_longest(header, *body, fillvalue=""):
        if name and not is_number(name) and any(map(is_number, column[:5])):
            return False
        alike += bool(name) and (is_number(name) or name in column)
    return 2 * alike >= sum(map(bool, header))


def _square_up(source: str, width: int, body: list[list[str]], lines: list[int]) -> list[str]:
    """Give every row `width` cells, in place, and return a note if any had too few."""
    # One long row means a stray delimiter has moved its cells, even if the last ones are empty.
    all_long = all(len(row) > width for row in body)
    short = [line for line, row in zip(lines, body, strict=True) if len(row) < width]
    for i, row in enumerate(body):
        if len(row) > width and (any(row[width:]) or not all_long):
            raise ValueError(
                f"{source}, row {i} (line {lines[i]}): {len(row)} cells under {width} column "
                "names; put quotes around a cell that holds the separator, or name every column"
            )
        row[width:] = [""] * (width - len(row))
    if not short:
        return []
    return [f"{source}: missing cells at the end of line {short[0]} and its like count as empty"]


def _refuse_odd_header(grid: Grid) -> None:
    (header, *body), line = grid.rows, grid.lines[0]
    if _is_data(header, [row for row in body[:SAMPLE] if row != header]):
        raise ValueError(
            f"{grid.source}, line {line}: this looks like data, not column names; put a row above "
            "it that names every column or, if these are the names, give "
            f"{option('header_row', line)}"
        )
    if header in body:  # two exports were joined
        again = grid.lines[grid.rows.index(header, 1)]
        raise ValueError(f"{grid.source}, line {again}: it repeats the column names; delete it")


def _refuse_merges(grid: Grid, header: int) -> None:
    """A cell merged down the body belongs to each of its rows. Others could mean anything."""
    for merge in grid.merges:
        if merge.top <= header < merge.bottom or (merge.across and merge.top == header):
            fix = f"unmerge them or, if the names are lower down, give {option('header_row')}"
        elif merge.across and merge.top > header:
            fix = "unmerge them and give each column its own value, or delete the row"
        else:
            continue
        raise ValueError(f"{grid.source}: the cells {merge.name} are merged; {fix}")


def refuse_second_header(sheet: Sheet, *, names_are_known: bool = False) -> None:
    """Refuse a first row that describes the columns, with their units or types.

    Until the names are known to be right, a row of different words may be the real ones.
    """
    if len(sheet.cells) < 2 or any(is_number(str(cell).strip()) for cell in sheet.cells.iloc[0]):
        return
    top = sheet.cells.head(SAMPLE)
    first, below = {}, {}
    for name, (word, *rest) in top.astype(object).map(str).mask(top.isna(), "").items():
        if (word := word.strip()) and word.casefold() not in MARKS:
            first[name], below[name] = word, set(rest) - {""}
    numeric = [n for n in below if all(is_number(x) or x.casefold() in MARKS for x in below[n])]
    # A row of types is full, and none of its words comes again in its column.
    is_apart = len(first) >= max(2, top.shape[1] - 1) and not any(
        first[n] in below[n] for n in first
    )
    all_wrong = names_are_known and sum(bool(below[name]) for name in numeric) > 1
    times = Counter(first.values())
    for name, word in first.items():
        if name in numeric and _UNIT.fullmatch(word):
            message = f"{word!r} is not a number but a unit; delete that row of units"
            raise sheet.error(message, 0, str(name))
        is_type = (
            (times[word] > 1 or all_wrong)
            if name in numeric
            else times[word] > 2 and word.isupper()
        )
        if is_apart and is_type:
            raise sheet.error(
                f"{word!r} seems to describe its column; delete that row", 0, str(name)
            )


def _refuse_summary_row(sheet: Sheet, header: int) -> None:
    cell = ""
    for last in islice(reversed(range(len(sheet.cells))), _SUMMARY_ROWS):
        name, cell = next((name, cell) for name, cell in sheet.cells.iloc[last].items() if cell)
        if not _SPREAD.fullmatch(cell):
            break
    if _SUMMARY.fullmatch(cell) and (sheet.cells[name] == cell).sum() == 1:
        fix = f"delete the summary or, if it is a candidate, give {option('header_row', header)}"
        raise sheet.error(f"{cell!r} seems to start a summary; {fix}", last, str(name))
