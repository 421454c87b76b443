"""Descriptors: numeric columns that say what each level of one text factor is like."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.text import listed
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io.sheet import Sheet

_FEWEST, _COMPONENTS = 4, 3
# A name that determines every other setting, and only this few, is a sample's label.
_MOST_SETTINGS = 12
# The rows that are compared first, and the cells that are then compared at a time.
_QUICK_LOOK, _PIECE = 64, 2**15


@dataclass(frozen=True)
class Descriptors:
    """The `columns` that describe the `levels` of `factor`, and each level's coordinates."""

    factor: str
    columns: list[str]
    levels: list[str]
    coordinates: Floats

    def of(self, levels: list[str]) -> Floats:
        """The coordinates of these levels. One that has no descriptors is put in the middle."""
        places = pd.Index(self.levels).get_indexer(pd.Index(levels))
        return np.where(places[:, None] < 0, 0.0, self.coordinates[places])

    @property
    def note(self) -> str:
        return f"{self.factor}: {len(self.columns):,} descriptors ({listed(self.columns, 3)})"


def find_descriptors(sheet: Sheet, owners: set[str], others: list[str]) -> list[Descriptors]:
    """The descriptors, among the columns `others`, of each of `owners` that is text."""
    if len(others) < _FEWEST or not len(sheet.cells):
        return []
    frames = sheet.cells.select_dtypes("number"), sheet.cells.select_dtypes(exclude="number")
    cells = frames[0].to_numpy(float).T, frames[1].to_numpy(object, na_value="").T
    names, left, found = [np.array(each.columns, object) for each in frames], set(others), []
    # A column belongs to the coarsest factor that determines it.
    for owner in _text_factors(sheet, [name for name in names[1] if name in owners]):
        codes, levels = owner.levels()
        firsts = np.unique(codes, return_index=True)[1]
        numbers, texts = (
            _determined(block, [name in left for name in each], firsts[codes])
            for block, each in zip(cells, names, strict=True)
        )
        by_level = dict(zip(names[0][numbers], cells[0][:, firsts][numbers], strict=True))
        by_level |= _read(sheet, names[1][texts].tolist(), firsts)
        table = np.array([*by_level.values()]).reshape(-1, len(levels)).T
        varies = np.fmax.reduce(table) > np.fmin.reduce(table)
        if varies.sum() >= _FEWEST and not _is_label(sheet, owner, by_level, others):
            columns = [*compress(by_level, ~np.isnan(table).all(axis=0))]
            found.append(Descriptors(owner.name, columns, levels, _components(table[:, varies])))
            left -= {*columns}
    return found


def without(sheet: Sheet, descriptors: list[Descriptors]) -> Sheet:
    """The sheet less those columns."""
    taken = {name for each in descriptors for name in each.columns}
    return replace(sheet, cells=sheet.cells.loc[:, [n not in taken for n in sheet.names]])


def _determined(columns: NDArray[Any], wanted: list[bool], firsts: Ints) -> Ints:
    """The `wanted` columns in which each row is as its first. Constants alone count for nothing."""
    places = np.flatnonzero(wanted)
    some = slice(None, None, 1 + len(firsts) // _QUICK_LOOK)
    places = places[_alike(columns[:, some], columns[:, firsts[some]])[places]]
    levels = columns[:, np.unique(firsts)][places]
    if _alike(levels, levels[:, :1]).all():
        return places[:0]
    parts = np.array_split(places, 1 + len(places) * len(firsts) // _PIECE)
    return np.concatenate([p[_alike(b := columns[p], b.take(firsts, axis=1))] for p in parts])


def _alike(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each row of one is that of the other, gaps and all."""
    return np.asarray(((a == b) | ((a != a) & (b != b))).all(axis=1))


def _read(sheet: Sheet, names: list[str], rows: Ints) -> dict[str, Floats]:
    """The numeric ones among these columns of text, in `rows`."""
    few, numbers = replace(sheet, cells=sheet.cells[names].iloc[rows], parsed={}), {}
    for name in names:
        try:
            if (column := Column(few, name)).is_numeric:
                numbers[name] = column.numbers()
        except ValueError:  # the whole column gives the right row, or settles a doubt
            numbers[name] = Column(sheet, name).numbers()[rows]
    return numbers


def _text_factors(sheet: Sheet, names: list[str]) -> list[Column]:
    """Those with no gaps whose levels recur, with the fewest levels first."""
    # Text is told by its first rows, since a file may have thousands of columns of numbers.
    head = pd.Series(sheet.cells[names].head(_QUICK_LOOK).to_numpy().ravel(), dtype=object)
    numeric = pd.to_numeric(head, errors="coerce").notna().to_numpy().reshape(-1, len(names) or 1)
    plain = numeric.all(axis=0) & (sheet.cells[names].dtypes != "category").to_numpy()
    columns = [Column(sheet, name) for name, skip in zip(names, plain, strict=False) if not skip]
    texts = [c for c in columns if not c.is_numeric and "" not in c.levels()[1]]
    recurring = [c for c in texts if 1 < len(c.levels()[1]) <= len(sheet.cells) / 2]
    return sorted(recurring, key=lambda column: len(column.levels()[1]))


def _is_label(sheet: Sheet, owner: Column, numbers: Collection[str], others: list[str]) -> bool:
    """Whether `owner` only names samples, whose settings these `numbers` are."""
    if len(numbers) > _MOST_SETTINGS:
        return False
    rest = (Column(sheet, name) for name in others if name not in numbers and name != owner.name)
    return all(column.is_label or "" in column.levels()[1] for column in rest) and (
        owner.is_named_as_label or 4 * len(owner.levels()[1]) >= len(sheet.cells)
    )


def _components(table: Floats) -> Floats:
    """The leading principal components of the standardised columns, in which a gap is average."""
    table = np.where(np.isfinite(table), table, np.nan)
    table = table / np.nanmax(np.abs(table), axis=0)
    spread = np.nanstd(table, axis=0)
    spread[~(spread > 1e-12)] = np.inf
    scaled = np.nan_to_num((table - np.nanmean(table, axis=0)) / spread)
    left, sizes, _ = np.linalg.svd(scaled, full_matrices=False)
    count = min(_COMPONENTS, int(np.sum(sizes > 1e-6 * sizes[0])))
    components: Floats = (left * sizes)[:, :count].round(9)
    return components
