"""The public view of experiments: a path or a data frame in, data frames out."""

from collections.abc import Sequence
from typing import Unpack

import pandas as pd

from linbandit_fast._experiments.goals import GoalOptions, Limits
from linbandit_fast._experiments.planning import make_report, plan_design, plan_suggestions
from linbandit_fast._experiments.ranges import Vary
from linbandit_fast._experiments.report import Report
from linbandit_fast._support.checks import Seed
from linbandit_fast._tables.io.reading import Source, open_sheet
from linbandit_fast._tables.io.sheet import issue_warnings
from linbandit_fast._tables.options import TableOptions
from linbandit_fast._tables.runs import Runs
from linbandit_fast._tables.table import load


def design(
    table: Source,
    *,
    batch: int,
    reward: str | None = None,
    repeats: bool = True,
    seed: Seed = 0,
    **options: Unpack[TableOptions],
) -> pd.DataFrame:
    """The `batch` runs from which a linear model best predicts every row of `table`.

    `table` is a CSV file, a workbook or a data frame, with one candidate in each row. The result
    has `row`, which counts those rows from 0, and then the table's columns. Its `attrs["notes"]`
    say how each column was taken, and give the design's G-efficiency.

    A row may appear more than once unless `repeats` is false. `reward` names a column that is no
    factor; rows that it marks `failed` or `skip` are left out.

    The `options` say how the table is taken. `columns` names the factors, or `ignore` the columns
    that are none. `sequences` splits a column of strings of one length into a factor for each
    position. `interactions` and `formula` are as in `tables.features`, and `sheet`, `encoding` and
    `header_row` as in `tables.read`.

    >>> import pandas as pd
    >>> design(pd.DataFrame({"temp": [40, 60, 80, 100, 120]}), batch=3, formula="poly(temp, 2)")
       row  temp
    0    0    40
    1    2    80
    2    4   120
    """
    notes, loaded = _Notes(), load(table, reward, missing_rewards=True, **options)
    notes(*loaded.notes)
    runs, lines = plan_design(loaded, batch, repeats=repeats, seed=seed)
    notes(*lines)
    return notes.frame(runs)


def suggest(
    table: Source,
    reward: str | Sequence[str],
    *,
    batch: int,
    minimize: bool | str | Sequence[str] = False,
    at_least: Limits = None,
    at_most: Limits = None,
    same: str | Sequence[str] | None = None,
    vary: Vary | None = None,
    seed: Seed = 0,
    **options: Unpack[TableOptions],
) -> pd.DataFrame:
    """The next `batch` rows to run, among those that have no `reward` yet.

    The result is like that of `design`, whose options it shares. It adds the mean and standard
    deviation of each run's result, as `predicted` and `uncertainty`; they are NaN until two
    results differ. The choice is a heuristic. Its model has every interaction, whatever
    `interactions` says, unless `formula` gives a linear one.

    With a list of rewards, the batch aims at the rows that no other beats in all of them, and the
    forecasts are `predicted NAME` and `uncertainty NAME`. `minimize` names the rewards in which
    smaller is better, or is true for all. `at_least` and `at_most` are dicts from a column to its
    limit. A column that is filled beforehand, such as a cost, is not modelled, and its limits are
    never broken. Other limits weigh each row by its chance of keeping them.

    `same` names the factors that the whole batch shares. With `vary`, the table holds only past
    runs, and the batch is of new conditions: it is a dict from each factor to `(low, high)`,
    `(low, high, step)` or a list of levels.

    In a column of results, `running` marks a run under way, and `failed` or `skip` one to set
    aside. `pending` means not yet run if no cell is empty, and otherwise under way. Rows with equal
    factors are one condition, which is repeated, with a warning, only when no new one is left.
    """
    sheet, wanted = open_sheet(table, options), GoalOptions(reward, minimize, at_least, at_most)
    notes = _Notes()
    runs = plan_suggestions(
        sheet, wanted, options, notes, batch=batch, same=same, vary=vary, seed=seed
    )
    return notes.frame(runs)


def explain(
    table: Source,
    reward: str | Sequence[str],
    *,
    minimize: bool | str | Sequence[str] = False,
    at_least: Limits = None,
    at_most: Limits = None,
    seed: Seed = 0,
    **options: Unpack[TableOptions],
) -> Report:
    """What the results so far say, under the model of `suggest`, whose goals and options it shares.

    The report's `factors` is a frame with each factor's `importance`, its share of the predictions'
    variance, and its `best` level or value. Its `predictions` has every row's `predicted` and
    `uncertainty`. Printing the report, or its `plot()`, shows each level's effect with its doubt
    and its runs, how well each result is predicted when it is left out, and the best trade-offs.
    """
    sheet, wanted = open_sheet(table, options), GoalOptions(reward, minimize, at_least, at_most)
    return make_report(sheet, wanted, options, _Notes(), seed=seed)


class _Notes:
    """Keeps the lines that a command would print, and issues the warnings among them."""

    def __init__(self) -> None:
        self._lines: list[str] = []

    def __call__(self, *lines: str) -> None:
        issue_warnings(lines)
        self._lines += lines

    def frame(self, runs: Runs) -> pd.DataFrame:
        frame = runs.frame()
        frame.attrs["notes"] = self._lines
        return frame
