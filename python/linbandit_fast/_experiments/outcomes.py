"""The best results so far, as they were measured."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from linbandit_fast._experiments.experiment import Experiment
from linbandit_fast._experiments.trade_offs import unbeaten
from linbandit_fast._support.checks import Ints
from linbandit_fast._tables.columns import Column
from linbandit_fast._tables.io.sheet import Sheet
from linbandit_fast._tables.rewards import Mask

_ORDER = re.compile(r"(run|batch|round|plate)?[ _.]*(order|no\.?|number)?|date", re.IGNORECASE)


@dataclass(frozen=True)
class RunOrder:
    """The finished `rows` in the order of the column `by`, or of the table if that is None."""

    rows: Ints
    by: str | None


def run_order(sheet: Sheet, finished: Mask) -> RunOrder:
    """By the first column that is named like one of run numbers, and orders every finished row."""
    rows = np.flatnonzero(finished)
    for name in filter(_ORDER.fullmatch, sheet.names):
        texts = pd.Series(Column(sheet, name).texts[rows])
        dates = pd.to_datetime(texts, format="ISO8601", errors="coerce")
        for keys in (pd.to_numeric(texts, errors="coerce"), dates):
            if keys.notna().all():
                return RunOrder(rows[keys.argsort(kind="stable")], name)
    return RunOrder(rows, None)


def outcomes(experiment: Experiment, among: Mask) -> pd.DataFrame:
    """Each reward's mean for the conditions that kept every limit, by the first row of each."""
    rows = np.flatnonzero(experiment.successes & among)
    _, firsts, groups = np.unique(
        experiment.conditions[1][rows], return_index=True, return_inverse=True
    )
    results = pd.DataFrame({goal.name: goal.values[rows] for goal in experiment.rewards})
    return results.groupby(rows[firsts][groups]).mean()


def best_trade_offs(experiment: Experiment, among: Mask) -> pd.DataFrame:
    """The `outcomes` that no other beats in every reward."""
    results = outcomes(experiment, among)
    return results.iloc[unbeaten(results.to_numpy() * [goal.sign for goal in experiment.rewards])]
