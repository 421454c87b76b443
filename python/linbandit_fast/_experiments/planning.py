"""The runs that `design` and `suggest` choose from a table, with lines that say how they stand."""

import numpy as np

from linbandit_fast._blocks.arms import ArmSet
from linbandit_fast._blocks.design import design_value, g_optimal_design
from linbandit_fast._experiments.suggestion import suggest
from linbandit_fast._tables import Table
from linbandit_fast._tables.runs import Runs

_RANDOM_BATCHES = 21  # odd, so that the median is one of them


def plan_design(table: Table, batch: int, *, repeats: bool, seed: int) -> tuple[Runs, list[str]]:
    """Runs from the G-optimal design, rated beside random batches of the same size."""
    arms, size, rng = ArmSet(table.features), len(table.features), np.random.default_rng(seed)
    if batch > size and not repeats:
        raise table.sheet.error(f"it has only {size:,} rows; lower `batch` or drop `repeats=False`")
    design = g_optimal_design(arms)
    if batch < design.rank:
        raise ValueError(
            f"{batch} runs cannot fit this model, which has rank {design.rank}; "
            f"use `batch={design.rank}` or more, or fewer factors"
        )
    rows = np.repeat(np.arange(size), design.round(batch, repeats=repeats))
    tries = [rng.choice(size, batch, replace=batch > size) for _ in range(_RANDOM_BATCHES)]
    # G-efficiency: the optimal value, which is the rank, over the runs' own. It is 0 without rank.
    counts = (np.bincount(runs, minlength=size) for runs in [rows, *tries])
    ours, *random = (design.rank / design_value(arms, each) for each in counts)
    return Runs(table.sheet, rows), [
        f"{batch:,} runs on {len(set(rows)):,} rows, of full rank {design.rank}: "
        f"G-efficiency {ours:.1%}",
        f"{batch:,} random rows: G-efficiency {np.median(random):.1%} "
        f"(median of {len(random)} tries, of which {random.count(0)} lose rank)",
    ]


def plan_suggestions(
    table: Table, batch: int, *, minimize: bool, seed: int
) -> tuple[Runs, list[str]]:
    """The next rows to run, with a forecast for each."""
    if batch > (left := int(np.isnan(table.rewards).sum())):
        fix = f"use `batch={left}` or less" if left else "add candidates with an empty result"
        raise table.sheet.error(f"{left} rows are left to run; {fix}", column=table.reward)
    sign, results = -1 if minimize else 1, len(table.rewards) - left
    rows, rewards = np.arange(len(table.rewards)), sign * table.rewards
    chosen = suggest([rows], rewards, batch, seed=seed, features=table.features)
    if np.isnan(chosen.predicted).all():
        reason = "No two results differ yet" if results else "No results yet"
        note = f"{reason}, so these rows are a design: spread out, with no predictions."
    else:
        best = int(np.nanargmax(sign * table.rewards))
        note = f"{results:,} results so far; the best is {table.rewards[best]:g}, in row {best}."
    forecasts = {"predicted": sign * chosen.predicted, "uncertainty": chosen.uncertainty}
    return Runs(table.sheet, chosen.rows, added=forecasts), [note]
