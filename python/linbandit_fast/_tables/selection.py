"""Which columns are factors, when no formula says."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import pandas as pd

from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.encoding import Factor, Term, refuse_too_many
from linbandit_fast._tables.sheet import Sheet


def default_columns(sheet: Sheet, reward: str | None) -> list[Column]:
    """Every column but the reward, labels and empty columns."""
    columns = [Column(sheet, name) for name in sheet.names if name != reward]
    columns = [column for column in columns if not column.is_empty]
    if factors := [column for column in columns if not column.is_label]:
        return factors
    candidates = [column for column in columns if not column.is_named_as_label] or columns
    if len(candidates) != 1:
        raise sheet.error("no column looks like a factor; name the factors with --columns")
    return candidates


def doubtful_label(sheet: Sheet, reward: str | None, factors: list[Column]) -> str | None:
    """A column of names that was taken for a label, though it alone tells some rows apart."""
    used = {reward, *(factor.name for factor in factors)}
    for column in (Column(sheet, name) for name in sheet.names if name not in used):
        if not (column.is_empty or column.is_numeric or column.is_named_as_label):
            levels = pd.DataFrame({factor.name: factor.levels()[0] for factor in factors})
            return column.name if levels.duplicated().any() else None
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


def standard_terms(sheet: Sheet, columns: list[Column], *, interactions: bool) -> list[Term]:
    """An intercept, each factor, and with `interactions` each product of two."""
    factors = [Factor.of_column(column) for column in columns]
    terms: list[Term] = [(), *((factor,) for factor in factors)]
    if interactions:
        # Counted before they are listed: a wide table has millions of pairs.
        widths = [len(factor.names) for factor in factors]
        pairs = (sum(widths) ** 2 - sum(width**2 for width in widths)) // 2
        refuse_too_many(sheet, 1 + sum(widths) + pairs, factors)
        terms += combinations(factors, 2)
    return terms
