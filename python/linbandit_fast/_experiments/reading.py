"""From a user's table and goals to an `Experiment`, with lines on how each part was taken."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from linbandit_fast._experiments.candidates import with_candidates
from linbandit_fast._experiments.descriptors import Descriptors, find_descriptors, without
from linbandit_fast._experiments.experiment import Experiment
from linbandit_fast._experiments.goals import Goal, GoalOptions, columns_named, read_goals
from linbandit_fast._experiments.ranges import Range, Vary, read_range
from linbandit_fast._models.interactions.factors import Factor, conditions
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.options import option
from linbandit_fast._support.text import listed
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io.sheet import Sheet
from linbandit_fast._tables.options import TableOptions
from linbandit_fast._tables.rewards import Mask, unexplained
from linbandit_fast._tables.runs import ROW, is_forecast
from linbandit_fast._tables.table import Table, interpret

_BINS = 12  # into which a number is cut, to fit its main effect


@dataclass(frozen=True)
class Reading:
    """The user's `sheet`, and the `experiment` on the rows of `table`.

    Those are the sheet's rows, followed by candidates if some columns have `ranges`.
    """

    sheet: Sheet
    table: Table
    experiment: Experiment
    notes: list[str]
    ranges: dict[str, Range] = field(default_factory=dict)


def read_listed(sheet: Sheet, wanted: GoalOptions, options: TableOptions) -> Reading:
    """The experiment whose candidates are the rows of `sheet`."""
    sheet.refuse_no_rows()
    goals = read_goals(sheet, wanted)
    descriptors = _descriptors(sheet, goals, options)
    if descriptors and (columns := options.get("columns")) is not None:
        taken = {name for each in descriptors for name in each.columns}
        options = options | {"columns": [n for n in columns if sheet.find(n) not in taken]}
    table = _interpret(without(sheet, descriptors), goals, options)
    factors, notes = dict(table.variables), [*table.notes]
    were_named = options.get("columns") is not None or table.formula is not None
    # A dose and a cost may determine each other. The one with more values is the one that follows.
    for goal in sorted((g for g in goals if g.known), key=lambda g: -len(np.unique(g.values))):
        if len(gaps := np.flatnonzero(np.isnan(goal.values))):
            message = "the cell is empty, but others are known beforehand; fill it in"
            raise sheet.error(message, int(gaps[0]), goal.name)
        notes.append(f"{goal.name}: known beforehand, so not modelled")
        others = {name: factor for name, factor in factors.items() if name != goal.name}
        if goal.name in factors and not were_named and _follows(goal.values, [*others.values()]):
            factors = others
            notes[-1] += ", nor a factor, since the others determine it"
    experiment, lines = _experiment(table, factors, goals, descriptors, options)
    return Reading(sheet, table, experiment, notes + lines)


def read_varied(
    sheet: Sheet,
    wanted: GoalOptions,
    options: TableOptions,
    vary: Vary,
    *,
    same: Sequence[str],
    batch: int,
    seed: int,
) -> Reading:
    """The experiment whose past runs are in `sheet`, with candidates for one batch."""
    if not isinstance(vary, Mapping) or not vary:
        raise TypeError("vary must be a dict of (low, high), (low, high, step) or lists of levels")
    vary = {sheet.find(name): given for name, given in vary.items()}
    goals = read_goals(sheet, wanted, [*vary])
    ranges = {name: read_range(Column(sheet, name), given, goals) for name, given in vary.items()}
    taken = {*ranges, ROW, *(goal.name for goal in goals)}
    rest = [name for name in sheet.names if name not in taken and not is_forecast(name)]
    descriptors = _descriptors(_described_rows(sheet, rest), goals, options, [*ranges])
    described = {name for each in descriptors for name in each.columns}
    _refuse_unvaried(sheet, options, same, {*ranges}, described)

    rng = np.random.default_rng([seed, len(sheet.cells)])
    extended = with_candidates(sheet, ranges, goals, same, batch, rng)
    goals = read_goals(extended, wanted, [*ranges])
    options = options | {"ignore": None, "columns": None if options.get("formula") else [*ranges]}
    table = _interpret(extended, goals, options)
    # A past run with no result is under way.
    waiting = table.free & (np.arange(len(table)) < len(sheet.cells))
    table = replace(table, marks=replace(table.marks, running=table.running | waiting))
    experiment, lines = _experiment(table, table.variables, goals, descriptors, options)
    notes = [
        *sheet.notes,
        *(f"{name}: varied, {each}" for name, each in ranges.items()),
        *(f"{name}: not varied, so no factor" for name in rest if name not in described),
        *table.marks.notes,
        *(note for note in table.notes if "count as two levels" in note),
    ]
    return Reading(sheet, table, experiment, notes + lines, ranges)


def shared_settings(reading: Reading, same: Sequence[str]) -> Ints:
    """For each row, a number that it shares with the rows that are the same in these columns."""
    sheet, experiment = reading.table.sheet if reading.ranges else reading.sheet, reading.experiment
    keys: list[Factor] = [np.zeros(len(experiment), dtype=np.int64)]
    for name in same:
        if name in [goal.name for goal in experiment.measured]:
            raise sheet.error(f"it is a result, so {option('same')} cannot set it", column=name)
        (column := Column(sheet, name)).refuse_empty_cells("a batch shares it, so fill it in")
        if name in experiment.factors:
            keys.append(experiment.factors[name])
        else:
            keys.append(column.numbers() if column.is_numeric else column.levels()[0])
    return conditions(keys)[1]


def _interpret(sheet: Sheet, goals: list[Goal], options: TableOptions) -> Table:
    return interpret(sheet, [g.name for g in goals if not g.known], options, missing_rewards=True)


def _named(sheet: Sheet, options: TableOptions, argument: str) -> list[str]:
    names: Any = options.get(argument)
    return [] if names is None else columns_named(sheet, names, argument)


def _refuse_unvaried(
    sheet: Sheet, options: TableOptions, same: Sequence[str], varied: set[str], described: set[str]
) -> None:
    for name in varied.intersection(_named(sheet, options, "ignore")):
        raise sheet.error(f"it is in both {option('vary')} and {option('ignore')}", column=name)
    for name in [*same, *_named(sheet, options, "columns"), *_campaign_columns(sheet, options)]:
        if name not in varied and name not in described:
            message = f"new runs need a value for it; give one or more in {option('vary')}"
            raise sheet.error(message, column=name)


def _described_rows(sheet: Sheet, names: list[str]) -> Sheet:
    """The sheet less the rows that are mostly empty in these columns, as new runs are written."""
    filled = np.sum(sheet.cells[names].to_numpy(object, na_value="") != "", axis=1)
    rows = np.flatnonzero(2 * filled >= filled.max(initial=0))
    lines = sheet.lines and [sheet.lines[row] for row in rows.tolist()]
    return replace(sheet, cells=sheet.cells.iloc[rows], lines=lines, parsed={})


def _descriptors(
    sheet: Sheet, goals: list[Goal], options: TableOptions, varied: Sequence[str] = ()
) -> list[Descriptors]:
    if options.get("formula") is not None:
        return []
    apart = {*_named(sheet, options, "ignore"), *_named(sheet, options, "sequences")}
    apart |= {*(goal.name for goal in goals), *_campaign_columns(sheet, options)}
    names = [n for n in _named(sheet, options, "columns") or sheet.names if n not in apart]
    return find_descriptors(sheet, {*(varied or names)}, [n for n in names if n not in varied])


def _experiment(
    table: Table,
    factors: dict[str, Factor],
    goals: list[Goal],
    descriptors: list[Descriptors],
    options: TableOptions,
) -> tuple[Experiment, list[str]]:
    """The experiment, and lines on its descriptors, its factors that are one, and its campaigns."""
    notes, by_factor = [each.note for each in descriptors], {d.factor: d for d in descriptors}
    coordinates: dict[str, Floats] = {}
    for first, *twins in table.twins:
        if twins:
            names = listed([twin.name for twin in twins], 5)
            notes.append(f"{first.name}: one factor with {names}, since they match one to one")
        for twin in [twin for twin in (first, *twins) if twin.name in by_factor]:
            codes = twin.values[np.unique(first.values, return_index=True)[1]]
            coordinates[first.name] = by_factor[twin.name].of([twin.levels[c] for c in codes])
    campaigns, lines = _campaigns(table, options)
    features = None if table.formula is None else table.features
    parts = table.running, table.set_aside, table.levels, coordinates, features, campaigns
    return Experiment(factors, goals, *parts), notes + lines


def _campaign_columns(sheet: Sheet, options: TableOptions) -> list[str]:
    ignored = _named(sheet, options, "ignore")
    return [name for name in sheet.names if name.casefold() == "campaign" and name not in ignored]


def _campaigns(table: Table, options: TableOptions) -> tuple[dict[str, Mask], list[str]]:
    """The rows of the one campaign that has rows left, or of each if none has, by its name."""
    if not (found := _campaign_columns(table.sheet, options)):
        return {}, []
    column = Column(table.sheet, found[0])
    if column.name in [each.name for each in table.second_results]:
        column.refuse_empty_cells("name the campaign of every row, or leave the column out")
    codes, names = column.levels()
    unfinished = np.unique(codes[table.free if table.free.any() else table.running])
    if len(names) == 1 or len(unfinished) > 1:
        return {}, []
    if not len(unfinished):
        return {name: codes == code for code, name in enumerate(names)}, []
    name = names[unfinished[0]]
    line = f"{column.name}: rows not of {name!r} teach the model, but are not ranked"
    return {name: codes == unfinished[0]}, [line]


def _follows(values: Floats, factors: list[Factor]) -> bool:
    """Whether the factors determine `values`, as they do a cost, and not merely by all differing.

    In a sparse table any column is a function of the rest, so there they must also predict it.
    """
    distinct = len(conditions(factors)[0]) if factors else 0
    if distinct < len(conditions([*factors, values])[0]):
        return False
    codes = [np.unique(factor, return_inverse=True)[1] for factor in factors]
    if np.prod([each.max() + 1.0 for each in codes]) <= 2 * distinct:
        return True
    bins = [
        pd.Series(each * _BINS // (each.max() + 1) if factor.dtype.kind == "f" else each)
        for factor, each in zip(factors, codes, strict=True)
    ]
    left, freedom = unexplained(pd.DataFrame(values).rank(), bins)
    return bool(freedom > 1 and not left[0] > 0.5)
