"""Which row of a file holds the column names."""

import statistics
from itertools import zip_longest

from linbandit_fast._tables.numbers import is_number


def header_index(rows: list[list[str]]) -> int:
    """The first row as full as the rest: titles and export details are narrower."""
    filled = [sum(map(bool, row)) for row in rows]
    enough = max(statistics.median_high(filled), min(2, max(filled)))
    # A first column of row names often has no name of its own.
    first = next(i for i, row in enumerate(rows) if filled[i] + (not row[0]) >= enough)
    if first and 2 * filled[first - 1] > enough and is_data(rows[first], rows[first + 1 :]):
        return first - 1  # not a title after all: it leaves other columns without a name
    return first


def is_data(header: list[str], body: list[list[str]]) -> bool:
    """Whether `header` is more like the rows below it than like their names."""
    if not body or all(name == str(i) for i, name in enumerate(filter(None, header))):
        return False  # pandas numbers columns that have no names
    alike = 0
    for name, *column in zip_longest(header, *body, fillvalue=""):
        if name and not is_number(name) and any(map(is_number, column[:5])):
            return False
        alike += bool(name) and (is_number(name) or name in column)
    return 2 * alike >= sum(map(bool, header))
