"""Descriptors: numeric columns that say what each level of one text factor is like."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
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
_QUICK_LOOK = 64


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


def find_descriptors(
    sheet: Sheet, owners: Collection[str], others: Collection[str]
) -> list[Descriptors]:
    """The descriptors, among the columns `others`, of each of `owners` that is text."""
    if len(others) < _FEWEST or not len(sheet.cells):
        return []
    typed = set(sheet.cells.select_dtypes("number").columns)
    blocks = [
        _Block(sheet, [n for n in others if (n in typed) == kind], kind) for kind in (True, False)
    ]
    found = []
    # A column belongs to the coarsest factor that determines it.
    for owner in _text_factors(sheet, [name for name in owners if name not in typed]):
        codes, levels = owner.levels()
        firsts = np.unique(codes, return_index=True)[1]
        numbers = {k: v for block in blocks for k, v in block.by_level(firsts, codes).items()}
        table = np.array([*numbers.values()]).reshape(-1, len(levels)).T
        varies = np.fmax.reduce(table) > np.fmin.reduce(table)
        if varies.sum() < _FEWEST or _is_label(sheet, owner, numbers, others):
            continue
        found.append(Descriptors(owner.name, [*numbers], levels, _components(table[:, varies])))
        for block in blocks:
            block.taken |= numbers.keys()
    return found


def without(sheet: Sheet, descriptors: list[Descriptors]) -> Sheet:
    """The sheet less those columns."""
    names = [name for each in descriptors for name in each.columns]
    return replace(sheet, cells=sheet.cells.drop(columns=names)) if names else sheet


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


def _is_label(
    sheet: Sheet, owner: Column, numbers: Collection[str], others: Collection[str]
) -> bool:
    if len(numbers) > _MOST_SETTINGS:
        return False
    rest = (Column(sheet, name) for name in others if name not in numbers and name != owner.name)
    return all(column.is_label or "" in column.levels()[1] for column in rest) and (
        owner.is_named_as_label or 4 * len(owner.levels()[1]) >= len(sheet.cells)
    )


class _Block:
    """Columns that are compared all at once: those that a frame holds as numbers, or the rest."""

    def __init__(self, sheet: Sheet, names: list[str], typed: bool) -> None:
        self._sheet, self._names, self._typed = sheet, np.array(names, dtype=object), typed
        kind, gap = (float, np.nan) if typed else (object, "")
        self._cells: NDArray[Any] = sheet.cells[names].to_numpy(kind, na_value=gap)
        self.taken: set[str] = set()

    def by_level(self, firsts: Ints, codes: Ints) -> dict[str, Floats]:
        """Each numeric column that `codes` determine, on the first row of each level."""
        places = np.flatnonzero([name not in self.taken for name in self._names])
        for step in (1 + len(codes) // _QUICK_LOOK, 1):
            cells = self._cells.T[:, ::step][places]
            expected = self._cells[firsts].T[places].take(codes[::step], axis=1)
            same = cells == expected
            if self._typed and not same.all():
                same |= np.isnan(cells) & np.isnan(expected)
            places = places[same.all(axis=1)]
        names = self._names[places].tolist()
        values = self._cells[firsts][:, places]
        numbers = (
            dict(zip(names, values.T, strict=True)) if self._typed else self._read(names, values)
        )
        return {name: each for name, each in numbers.items() if not np.isnan(each).all()}

    def _read(self, names: list[str], cells: NDArray[Any]) -> dict[str, Floats]:
        frame = pd.DataFrame(cells, columns=names, dtype=object)
        levels = replace(self._sheet, cells=frame, parsed={})
        numbers = {}
        for name in names:
            try:
                if (column := Column(levels, name)).is_numeric:
                    numbers[name] = column.numbers()
            except ValueError:  # the whole column gives the right row, or settles a doubt
                numbers[name] = self._whole(name, cells[:, names.index(name)])
        return numbers

    def _whole(self, name: str, wanted: NDArray[Any]) -> Floats:
        values = dict(
            zip(self._sheet.cells[name], Column(self._sheet, name).numbers(), strict=True)
        )
        return np.array([values.get(cell, np.nan) for cell in wanted])


def _components(table: Floats) -> Floats:
    """The leading principal components of the standardised columns, in which a gap is average."""
    table = np.where(np.isfinite(table), table, np.nan)
    table = table / np.nanmax(np.abs(table), axis=0)
    spread = np.nanstd(table, axis=0)
    scaled = np.nan_to_num(
        (table - np.nanmean(table, axis=0)) / np.where(spread > 1e-12, spread, np.inf)
    )
    left, sizes, _ = np.linalg.svd(scaled, full_matrices=False)
    count = min(_COMPONENTS, int(np.sum(sizes > 1e-6 * sizes[0])))
    components: Floats = (left * sizes)[:, :count].round(9)
    return components
