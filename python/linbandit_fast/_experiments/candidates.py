"""Conditions that are given by ranges, not listed: each call draws its own candidates."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linbandit_fast._experiments.goals import Goal
from linbandit_fast._experiments.ranges import Range
from linbandit_fast._experiments.trade_offs import unbeaten
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io.sheet import Sheet
from linbandit_fast._tables.runs import ROW, is_forecast

MOST_NEW = 10_000
# Half of the candidates are anywhere. The others are near one of the best results, at a distance
# between these shares of each range.
_CANDIDATES, _BEST, _NEAREST, _FARTHEST = 2000, 3, 0.01, 0.3
# The settings on offer for the factors that a batch shares.
_SHARED = 16


def with_candidates(
    sheet: Sheet,
    ranges: dict[str, Range],
    goals: list[Goal],
    same: Sequence[str],
    batch: int,
    rng: np.random.Generator,
) -> Sheet:
    """The varied and measured columns of the past runs, and below them the candidates."""
    for name in ranges:
        Column(sheet, name).refuse_empty_cells("fill it in, or delete the row")
    past = {name: each.read(Column(sheet, name)) for name, each in ranges.items()}
    count = max(_CANDIDATES, batch * (2 * _SHARED if same else 4))
    shares = _scattered(ranges, past, _best_rows(goals), count, rng)
    shares = _arranged(shares, ranges, same, batch, len(sheet.cells))
    cells: dict[str, Any] = {}
    for (name, each), row in zip(ranges.items(), shares, strict=True):
        values = np.concatenate([past[name], each.at(row)])
        cells[name] = pd.Categorical(values) if values.dtype == object else values
    for name in [goal.name for goal in goals if not goal.known]:
        cells[name] = np.append(Column(sheet, name).typed(), np.full(shares.shape[1], np.nan))
    return Sheet(sheet.source, pd.DataFrame(cells), notes=sheet.notes)


def _scattered(
    ranges: dict[str, Range],
    past: dict[str, NDArray[Any]],
    best: Ints,
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """Random shares, with a row for each range and a column for each candidate."""
    shares = rng.random((len(ranges), count))
    if len(best):
        near = shares[:, ::2]
        starts = rng.choice(best, near.shape[1])
        distances = _NEAREST * (_FARTHEST / _NEAREST) ** rng.random(near.shape[1])
        for row, (name, each) in zip(near, ranges.items(), strict=True):
            row[:] = each.moved(each.shares(past[name][starts]), distances, rng)
    return shares


def _best_rows(goals: list[Goal]) -> Ints:
    """The few best runs by each reward, and those that no other beats in all of them."""
    rows = np.flatnonzero(~np.isnan([goal.values for goal in goals]).any(axis=0))
    kept = np.all([goal.admits(goal.values[rows]) for goal in goals], axis=0)
    rows = rows[kept] if kept.any() else rows
    values = np.array([goal.sign * goal.values[rows] for goal in goals if goal.sign]).T
    return rows[np.union1d(np.argsort(-values, axis=0)[:_BEST], unbeaten(values))]


def _arranged(
    scattered: Floats, ranges: dict[str, Range], same: Sequence[str], batch: int, past: int
) -> Floats:
    """Shares among which each setting of the factors that are the `same` can fill a batch.

    Random draws would miss part of a small grid, so that is listed in full.
    """
    shared, count = np.array([name in same for name in ranges]), scattered.shape[1]
    sizes = np.array([each.size for each in ranges.values()], dtype=object)
    within = math.prod(sizes[~shared])
    repeats = math.ceil(batch / min(within, batch))
    if math.prod(sizes) * repeats <= count + 4 * past:
        return np.tile(_grid(sizes), repeats)
    if within > 4 * batch:
        scattered[shared] = scattered[shared][:, np.arange(count) % _SHARED]
        return scattered
    shares = np.repeat(scattered[:, :_SHARED], within * repeats, axis=1)
    shares[~shared] = np.tile(_grid(sizes[~shared]), _SHARED * repeats)
    return shares


def _grid(sizes: NDArray[np.object_]) -> Floats:
    places = np.indices([*sizes]).reshape(len(sizes), math.prod(sizes))
    return np.asarray((places + 0.5) / sizes.astype(float)[:, None])


def new_runs(sheet: Sheet, ranges: dict[str, Range], chosen: pd.DataFrame) -> Sheet:
    """The `chosen` candidates, written so that they can be added to the past runs in `sheet`."""
    names = [n for n in sheet.names if n in chosen or not (n == ROW or is_forecast(n))]
    cells = pd.DataFrame(np.nan, range(len(chosen)), names, dtype=object)
    for name, each in ranges.items():
        values, past = np.asarray(chosen[name]), Column(sheet, name)
        if past.is_numeric and past.has_percent and values.dtype.kind == "f":
            cells[name] = [f"{value:.15g}%" for value in values]
        else:
            cells[name] = each.written(values)
    if sheet.lines is None:
        return Sheet(sheet.source, cells)
    return Sheet(sheet.source, cells.fillna("").astype(str), range(len(cells)))
