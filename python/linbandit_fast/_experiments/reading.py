"""From a user's table and wishes to an `Experiment`, with lines on how each part was taken."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from linbandit_fast._experiments.candidates import with_candidates
from linbandit_fast._experiments.descriptors import Descriptors, find_descriptors, without
from linbandit_fast._experiments.experiment import Experiment
from linbandit_fast._experiments.goals import Goal, Wishes, columns_named, read_goals
from linbandit_fast._experiments.ranges import Range, Vary, read_range
from linbandit_fast._models.interactions.factors import Factor, conditions
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.options import option
from linbandit_fast._support.text import listed
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io.sheet import Sheet
from linbandit_fast._tables.options import TableOptions
from linbandit_fast._tables.rewards import Mask
from linbandit_fast._tables.runs import ROW, is_forecast
from linbandit_fast._tables.table import Table, interpret

_CAMPAIGN = "campaign"
_BINS, _SWEEPS = 12, 3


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


def read_listed(sheet: Sheet, wishes: Wishes, options: TableOptions) -> Reading:
    """The experiment whose candidates are the rows of `sheet`."""
    sheet.refuse_no_rows()
    goals = read_goals(sheet, wishes)
    descriptors = _descriptors(sheet, goals, options)
    if descriptors and (columns := options.get("columns")) is not None:
        taken = {name for each in descriptors for name in each.columns}
        options = options | {"columns": [n for n in columns if sheet.find(n) not in taken]}
    measured = [goal.name for goal in goals if not goal.known]
    table = interpret(without(sheet, descriptors), measured, options, missing_rewards=True)
    factors, notes = dict(table.variables), [*table.notes]
    # A dose and a cost may determine each other. The one with more values is the one that follows.
    for goal in sorted((g for g in goals if g.known), key=lambda g: -len(np.unique(g.values))):
        if len(gaps := np.flatnonzero(np.isnan(goal.values))):
            message = "the cell is empty, but others are known beforehand; fill it in"
            raise sheet.error(message, int(gaps[0]), goal.name)
        others = [factor for name, factor in factors.items() if name != goal.name]
        chosen = options.get("columns") is not None or table.formula is not None
        follows = goal.name in factors and not chosen and _follows(goal.values, others)
        if follows:
            del factors[goal.name]
        why = ", nor a factor, since the others determine it" * follows
        notes.append(f"{goal.name}: known beforehand, so not modelled{why}")
    return _reading(sheet, table, factors, goals, descriptors, notes, options)


def read_varied(
    sheet: Sheet,
    wishes: Wishes,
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
    goals = read_goals(sheet, wishes, [*vary])
    ranges = {name: read_range(Column(sheet, name), given, goals) for name, given in vary.items()}
    rest = [n for n in sheet.names if n not in [*ranges, ROW, *(g.name for g in goals)]]
    rest = [name for name in rest if not is_forecast(name)]
    descriptors = _descriptors(_described_rows(sheet, rest), goals, options, [*ranges])
    rest = [name for name in without(sheet, descriptors).names if name in rest]
    ignored = columns_named(sheet, options.get("ignore") or [], "ignore")
    campaigns = [name for name in rest if name.casefold() == _CAMPAIGN and name not in ignored]
    for name in filter(ranges.__contains__, ignored):
        raise sheet.error(f"it is in both {option('vary')} and {option('ignore')}", column=name)
    for name in [*same, *columns_named(sheet, options.get("columns") or [], "columns"), *campaigns]:
        if name not in ranges and name not in [n for each in descriptors for n in each.columns]:
            message = f"new runs need a value for it; give one or more in {option('vary')}"
            raise sheet.error(message, column=name)
    rng = np.random.default_rng([seed, len(sheet.cells)])
    extended = with_candidates(sheet, ranges, goals, same, batch, rng)
    goals = read_goals(extended, wishes, [*ranges])
    options = options | {"ignore": None, "columns": None if options.get("formula") else [*ranges]}
    table = interpret(
        extended, [g.name for g in goals if not g.known], options, missing_rewards=True
    )
    notes = [
        *sheet.notes,
        *(f"{name}: varied, {each}" for name, each in ranges.items()),
        *(f"{name}: not varied, so no factor" for name in rest),
        *table.marks.notes,
        *(note for note in table.notes if "count as two levels" in note),
    ]
    # A past run with no result is under way.
    waiting = table.free & (np.arange(len(table)) < len(sheet.cells))
    table = replace(table, marks=replace(table.marks, running=table.running | waiting))
    reading = _reading(sheet, table, table.variables, goals, descriptors, notes, options)
    return replace(reading, ranges=ranges)


def _described_rows(sheet: Sheet, names: list[str]) -> Sheet:
    """The sheet less the rows that are mostly empty in these columns, as new runs are written."""
    cells = sheet.cells[names].to_numpy(object, na_value="")
    filled = np.sum(cells != "", axis=1)
    rows = np.flatnonzero(2 * filled >= filled.max(initial=0))
    lines = sheet.lines and [sheet.lines[row] for row in rows]
    return replace(sheet, cells=sheet.cells.iloc[rows], lines=lines, parsed={})


def shared_settings(reading: Reading, same: Sequence[str]) -> Ints | None:
    """For each row, a number that it shares with the rows that are the same in these columns."""
    if not same:
        return None
    sheet, keys = reading.table.sheet if reading.ranges else reading.sheet, []
    for name in same:
        if name in [goal.name for goal in reading.experiment.measured]:
            raise sheet.error(f"it is a result, so {option('same')} cannot set it", column=name)
        (column := Column(sheet, name)).refuse_empty_cells("a batch shares it, so fill it in")
        factor = reading.experiment.factors.get(name)
        keys.append(
            factor
            if factor is not None
            else column.numbers()
            if column.is_numeric
            else column.levels()[0]
        )
    return conditions(keys)[1]


def _descriptors(
    sheet: Sheet, goals: list[Goal], options: TableOptions, varied: Sequence[str] = ()
) -> list[Descriptors]:
    if options.get("formula") is not None:
        return []
    apart = {goal.name for goal in goals}
    apart |= {*columns_named(sheet, options.get("ignore") or [], "ignore")}
    apart |= {*columns_named(sheet, options.get("sequences") or [], "sequences")}
    columns = options.get("columns")
    names = sheet.names if columns is None else columns_named(sheet, columns, "columns")
    names = [name for name in names if name not in apart and name.casefold() != _CAMPAIGN]
    return find_descriptors(
        sheet, {*(varied or names)}, [name for name in names if name not in varied]
    )


def _reading(
    sheet: Sheet,
    table: Table,
    factors: dict[str, Factor],
    goals: list[Goal],
    descriptors: list[Descriptors],
    notes: list[str],
    options: TableOptions,
) -> Reading:
    notes += [each.note for each in descriptors]
    coordinates: dict[str, Floats] = {}
    for first, *twins in table.twins:
        if twins:
            names = listed([twin.name for twin in twins], 5)
            notes.append(f"{first.name}: one factor with {names}, since they match one to one")
        for each in descriptors:
            for twin in filter(lambda twin: twin.name == each.factor, [first, *twins]):
                rows = np.unique(first.values, return_index=True)[1]
                coordinates[first.name] = each.of([twin.levels[code] for code in twin.values[rows]])
    campaigns, lines = _campaigns(table, options)
    experiment = Experiment(
        factors,
        goals,
        levels=table.levels,
        descriptors=coordinates,
        features=None if table.formula is None else table.features,
        running=table.running,
        set_aside=table.set_aside,
        campaigns=campaigns,
    )
    return Reading(sheet, table, experiment, [*notes, *lines])


def _campaigns(table: Table, options: TableOptions) -> tuple[dict[str, Mask], list[str]]:
    """The rows of the one campaign that has rows left, or of each if none has, by its name."""
    ignored = columns_named(table.sheet, options.get("ignore") or [], "ignore")
    names = [n for n in table.sheet.names if n.casefold() == _CAMPAIGN and n not in ignored]
    columns = [c for name in names if not (c := Column(table.sheet, name)).is_empty]
    if not columns:
        return {}, []
    if columns[0].name in [column.name for column in table.second_results]:
        columns[0].refuse_empty_cells("name the campaign of every row, or leave the column out")
    codes, names = columns[0].levels()
    unfinished = np.unique(codes[table.free if table.free.any() else table.running])
    if len(names) == 1 or len(unfinished) > 1:
        return {}, []
    current = {names[code]: codes == code for code in unfinished}
    lines = [
        f"{columns[0].name}: rows not of {n!r} teach the model, but are not ranked" for n in current
    ]
    return current or {name: codes == code for code, name in enumerate(names)}, lines


def _follows(values: Floats, factors: list[Factor]) -> bool:
    """Whether the factors determine `values`, as they do a cost, and not merely by all differing.

    In a sparse table any column is a function of the rest, so there they must also predict it.
    """
    if not factors or len(firsts := conditions(factors)[0]) < len(
        conditions([*factors, values])[0]
    ):
        return False
    codes = [np.unique(factor, return_inverse=True)[1] for factor in factors]
    if np.prod([each.max() + 1.0 for each in codes]) <= 2 * len(firsts):
        return True
    # Main effects, fitted in turn, on a few bins of each number.
    bins = [
        each * _BINS // (each.max() + 1) if factor.dtype.kind == "f" else each
        for factor, each in zip(factors, codes, strict=True)
    ]
    ranks = residuals = pd.Series(values).rank().to_numpy()
    for each in bins * _SWEEPS:
        residuals = (
            residuals - (np.bincount(each, residuals) / np.maximum(np.bincount(each), 1))[each]
        )
    spare = len(values) - sum(len(np.unique(each)) - 1 for each in bins)
    return bool(spare > 1 and np.sum(residuals**2) / spare <= ranks.var() / 2)
