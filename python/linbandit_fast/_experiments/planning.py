"""What `design`, `suggest` and `explain` make of a table, with lines that say how things stand."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from linbandit_fast._design import g_optimal_design, span_coordinates
from linbandit_fast._experiments.explanation import Report, explain
from linbandit_fast._experiments.suggestion import suggest
from linbandit_fast._models.least_squares import LeastSquares
from linbandit_fast._support import checks
from linbandit_fast._support.options import option
from linbandit_fast._support.progress import bar
from linbandit_fast._support.text import listed
from linbandit_fast._tables.runs import MAX_RUNS, Runs
from linbandit_fast._tables.table import Table

_RANDOM_BATCHES = 21  # odd, so that the median is one of them
_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"


def plan_design(
    table: Table, batch: int, *, repeats: bool, seed: checks.Seed
) -> tuple[Runs, list[str]]:
    """Runs from the G-optimal design, rated beside random batches of the same size."""
    batch, rng = checks.count(batch, "batch", most=MAX_RUNS), checks.generator(seed)
    allowed = np.flatnonzero(~table.set_aside)
    if not (size := len(allowed)):
        raise table.sheet.error("every row is set aside; add candidates", column=table.reward)
    if batch > size and not repeats:
        fix = f"lower {option('batch')} or drop {option('repeats', False)}"
        raise table.sheet.error(f"it has only {size:,} rows; {fix}")
    arms = table.features[allowed] if size < len(table) else table.features
    with _progress("design", delay=0) as progress:  # the solver does not report on its way
        design = g_optimal_design(arms)
        if batch < design.rank:
            raise ValueError(
                f"{batch} runs cannot fit this model, which has rank {design.rank}; "
                f"use {option('batch', design.rank)} or more, or fewer factors"
            )
        progress(0.3)
        counts = design.round(batch, repeats=repeats)
        span, random = span_coordinates(arms), []
        for tried in range(_RANDOM_BATCHES):
            progress(0.6 + 0.4 * tried / _RANDOM_BATCHES)
            rows = rng.choice(size, batch, replace=batch > size)
            random.append(_efficiency(span, np.bincount(rows, minlength=size)))
    notes = [
        *filter(None, [table.curve_advice()]),
        f"{batch:,} runs on {np.count_nonzero(counts):,} rows, of full rank {design.rank}: "
        f"G-efficiency {_efficiency(span, counts):.1%}",
        f"{batch:,} random rows: G-efficiency {np.median(random):.1%} "
        f"(median of {len(random)} tries, of which {random.count(0)} lose rank)",
    ]
    return Runs(table.sheet, np.repeat(allowed, counts)), notes


def _efficiency(span: checks.Floats, counts: checks.Ints) -> float:
    """The least possible worst variance, which is the rank, over that of these runs.

    `design_value` would find the arms' span again for each batch, which is most of its work.
    """
    shares = counts[counts > 0] / counts.sum()
    fit = LeastSquares(span[counts > 0], shares, np.zeros_like(shares))
    return float(fit.rank / fit.variance(span).max()) if fit.rank == span.shape[1] else 0.0


def plan_suggestions(
    table: Table, batch: int, *, minimize: bool, seed: checks.Seed
) -> tuple[Runs, list[str]]:
    """The next rows to run, with a forecast for each."""
    if (batch := checks.count(batch, "batch", most=MAX_RUNS)) > (left := int(table.free.sum())):
        fix = (
            f"use {option('batch', left)} or less"
            if left
            else "add candidates with an empty result"
        )
        raise table.sheet.error(f"{left} rows are left to run; {fix}", column=table.reward)
    sign = -1 if minimize else 1
    with _progress("suggest") as progress:
        chosen = suggest(
            list(table.variables.values()),
            sign * table.rewards,
            batch,
            seed=checks.whole_seed(seed),
            running=table.running,
            set_aside=table.set_aside,
            features=None if table.formula is None else table.features,
            progress=progress,
        )
    notes = twin_notes(table)
    if chosen.repeats:
        notes.append(
            f"warning: no new condition is left for {chosen.repeats:,} of these {batch:,} runs, "
            "so they repeat one"
        )
    results = np.count_nonzero(~np.isnan(table.rewards))
    if np.isnan(chosen.predicted).all():
        reason = "No two results differ yet" if results else "No results yet"
        notes.append(f"{reason}, so these rows are a design: spread out, with no predictions.")
    else:
        best = int(np.nanargmax(sign * table.rewards))
        notes.append(
            f"{results:,} results so far; the best is {table.rewards[best]:g}, in row {best}."
        )
    forecasts = {"predicted": sign * chosen.predicted, "uncertainty": chosen.uncertainty}
    return Runs(table.sheet, chosen.rows, added=forecasts), notes


def make_report(table: Table, *, minimize: bool, seed: checks.Seed) -> Report:
    """What the results so far say about each factor and each row."""
    if table.reward is None or len(np.unique(table.rewards[~np.isnan(table.rewards)])) < 2:
        message = "no two results differ yet, so there is nothing to explain; run more rows"
        raise table.sheet.error(message, column=table.reward)
    with _progress("explain") as progress:
        return explain(
            table.variables,
            table.rewards,
            levels=table.levels,
            reward=table.reward,
            minimize=minimize,
            seed=checks.whole_seed(seed),
            index=table.sheet.cells.index,
            features=None if table.formula is None else table.features,
            progress=progress,
        )


def twin_notes(table: Table) -> list[str]:
    """A line for each set of columns that count as one factor."""
    return [
        f"{first.name}: one factor with {listed([twin.name for twin in twins], 5)}, "
        "since they match one to one"
        for first, *twins in table.twins
        if twins
    ]


@contextmanager
def _progress(name: str, delay: float = 1) -> Iterator[Callable[[float], None]]:
    """A function that shows a share from 0 to 1, if standard error is a terminal."""
    with bar(desc=name, total=100, delay=delay, bar_format=_BAR) as shown:
        yield lambda share: shown.update(int(100 * share) - shown.n)
