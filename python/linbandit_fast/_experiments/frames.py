"""The public view of experiments: a path or a data frame in, data frames out."""

from typing import Unpack

import pandas as pd

from linbandit_fast._experiments.explanation import Report
from linbandit_fast._experiments.planning import make_report, plan_design, plan_suggestions
from linbandit_fast._support.checks import Seed
from linbandit_fast._tables.io.reading import Source
from linbandit_fast._tables.io.sheet import issue_warnings
from linbandit_fast._tables.options import TableOptions
from linbandit_fast._tables.runs import Runs
from linbandit_fast._tables.table import Table, load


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
    loaded = _load(table, reward, options)
    return _frame(loaded, *plan_design(loaded, batch, repeats=repeats, seed=seed))


def suggest(
    table: Source,
    reward: str,
    *,
    batch: int,
    minimize: bool = False,
    seed: Seed = 0,
    **options: Unpack[TableOptions],
) -> pd.DataFrame:
    """The next `batch` rows to run, among those that have no `reward` yet.

    The result is like that of `design`, whose options it shares. It adds the mean and standard
    deviation of each run's result, as `predicted` and `uncertainty`; they are NaN until two
    results differ. The choice is a heuristic. Its model has every interaction, whatever
    `interactions` says, unless `formula` gives a linear one.

    In the column `reward`, `running` marks a run under way, and `failed` or `skip` one to set
    aside. `pending` means not yet run if no cell is empty, and otherwise under way. Rows with equal
    factors are one condition, which is repeated, with a warning, only when no new one is left.
    """
    loaded = _load(table, _named(reward), options)
    return _frame(loaded, *plan_suggestions(loaded, batch, minimize=minimize, seed=seed))


def explain(
    table: Source,
    reward: str,
    *,
    minimize: bool = False,
    seed: Seed = 0,
    **options: Unpack[TableOptions],
) -> Report:
    """What the results so far say, under the model of `suggest`, whose options it shares.

    The report's `factors` is a frame with each factor's `importance`, its share of the predictions'
    variance, and its `best` level or value. Its `predictions` has every row's `predicted` and
    `uncertainty`. Printing the report, or its `plot()`, shows each factor's effect, and how well
    each result is predicted when it is left out.
    """
    loaded = _load(table, _named(reward), options)
    return make_report(loaded, minimize=minimize, seed=seed)


def _named(reward: str | None) -> str:
    if reward is None:
        raise TypeError("reward must be the name of the column of results, not None")
    return reward


def _load(source: Source, reward: str | None, options: TableOptions) -> Table:
    table = load(source, reward, missing_rewards=True, **options)
    issue_warnings(table.notes)
    return table


def _frame(table: Table, runs: Runs, notes: list[str]) -> pd.DataFrame:
    issue_warnings(notes)
    frame = runs.frame()
    frame.attrs["notes"] = [*table.notes, *notes]
    return frame
