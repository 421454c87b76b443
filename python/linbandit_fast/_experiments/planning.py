"""What `design`, `suggest` and `explain` make of a table, with lines that say how things stand."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from linbandit_fast._design import g_optimal_design, span_coordinates
from linbandit_fast._experiments.candidates import MOST_NEW, new_runs
from linbandit_fast._experiments.experiment import Experiment
from linbandit_fast._experiments.explanation import explain_goal
from linbandit_fast._experiments.goals import GoalOptions, columns_named
from linbandit_fast._experiments.outcomes import best_trade_offs, run_order
from linbandit_fast._experiments.ranges import Vary
from linbandit_fast._experiments.reading import Reading, read_listed, read_varied, shared_settings
from linbandit_fast._experiments.report import Report
from linbandit_fast._experiments.suggestion import Suggestion, choose_batch
from linbandit_fast._models.interactions.model import stages
from linbandit_fast._models.least_squares import LeastSquares
from linbandit_fast._support import checks
from linbandit_fast._support.options import named, option
from linbandit_fast._support.progress import bar
from linbandit_fast._support.text import counted, listed
from linbandit_fast._tables.io.sheet import Sheet
from linbandit_fast._tables.options import TableOptions
from linbandit_fast._tables.rewards import Mask
from linbandit_fast._tables.runs import FORECASTS, MAX_RUNS, Runs
from linbandit_fast._tables.table import Table

# Takes lines for the user, of which some start with "warning: ".
Say = Callable[..., None]

_RANDOM_BATCHES = 21  # odd, so that the median is one of them
_WITHIN = " within the limits"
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
    sheet: Sheet,
    wanted: GoalOptions,
    options: TableOptions,
    say: Say,
    *,
    batch: int,
    same: str | Sequence[str] | None,
    vary: Vary | None,
    seed: checks.Seed,
) -> Runs:
    """The next rows to run, with a forecast for each."""
    size = checks.count(batch, named("batch"), most=MAX_RUNS if vary is None else MOST_NEW)
    same = [] if same is None else columns_named(sheet, same, "same")
    seed = checks.whole_seed(seed)
    if vary is None:
        reading = read_listed(sheet, wanted, options)
    else:
        reading = read_varied(sheet, wanted, options, vary, same=same, batch=size, seed=seed)
    say(*reading.notes)
    experiment, groups = reading.experiment, shared_settings(reading, same)
    _refuse_too_few(reading, size, groups, same)
    with _progress("suggest") as progress:
        chosen = choose_batch(experiment, size, groups, seed, progress)
    if chosen.repeats:
        some = f"{chosen.repeats:,} of these {size:,} runs"
        say(f"warning: no new condition is left for {some}, so they repeat one")
    say(_summary(experiment, chosen))
    forecasts = {
        experiment.column(title, goal): values
        for goal, forecast in chosen.forecasts.items()
        for title, values in zip(FORECASTS, forecast, strict=True)
    }
    if not reading.ranges:
        return Runs(sheet, chosen.rows, added=forecasts)
    new = new_runs(sheet, reading.ranges, reading.table.sheet.cells.iloc[chosen.rows])
    return Runs(new, np.arange(size), added=forecasts, new=[*reading.ranges])


def _within_limits(reading: Reading, rows: Mask, which: str) -> Mask:
    """Those of `rows` that keep the known limits. It is an error if a limit leaves none."""
    for goal in reading.experiment.goals:
        if goal.known and goal.is_limited and rows.any():
            if not (kept := rows & goal.admits(goal.values)).any():
                span = f"they run from {goal.values[rows].min():g} to {goal.values[rows].max():g}"
                message = f"no {which} is {goal.limits()}; {span}"
                raise reading.sheet.error(message, column=goal.name)
            rows, which = kept, which.removesuffix(_WITHIN) + _WITHIN
    return rows


def _refuse_too_few(reading: Reading, size: int, groups: checks.Ints, same: list[str]) -> None:
    experiment = reading.experiment
    free = _within_limits(reading, ~experiment.used, "row that is left")
    which = _WITHIN * bool((free != ~experiment.used).any())
    left = int(np.bincount(groups, free).max())
    if size > left:
        which += f" with the same {listed(same, 5)}" * bool(same)
        fix = f"use {option('batch', left)} or less"
        fix = fix if left else "add candidates with an empty result"
        message = f"{left} rows are left to run{which}; {fix}"
        raise reading.sheet.error(message, column=experiment.measured[0].name)


def _summary(experiment: Experiment, chosen: Suggestion) -> str:
    if all(np.isnan(mean).all() for mean, _ in chosen.forecasts.values()):
        reason = "No two results differ yet" if experiment.done.any() else "No results yet"
        return f"{reason}, so these rows are a design: spread out, with no predictions."
    if not (count := int(np.sum(experiment.done & experiment.current))):
        return "No results yet in this campaign."
    results, (first, *others) = f"{counted(count, 'result')} so far", experiment.rewards
    within = _WITHIN * any(goal.is_limited for goal in experiment.goals)
    if not len(rows := np.flatnonzero(experiment.successes)):
        return f"{results}; no run has every result{within} yet."
    if others:
        best = [str(row) for row in best_trade_offs(experiment, experiment.current).index]
        listing = ", ".join(best[:12]) + f" and {len(best) - 12:,} more" * (len(best) > 12)
        return f"{results}; the best trade-offs{within}, by row: {listing}."
    row = rows[np.argmax(first.sign * first.values[rows])]
    return f"{results}; the best{within} is {first.values[row]:g}, in row {row}."


def make_report(
    sheet: Sheet, wanted: GoalOptions, options: TableOptions, say: Say, *, seed: checks.Seed
) -> Report:
    """What the results so far say about each factor and each row."""
    reading, seed = read_listed(sheet, wanted, options), checks.whole_seed(seed)
    say(*reading.notes)
    experiment = reading.experiment
    _within_limits(reading, experiment.current, "row")
    goals = [g for g in experiment.measured if len(np.unique(g.values[~np.isnan(g.values)])) > 1]
    if not goals:
        message = "no two results differ yet, so there is nothing to explain; run more rows"
        raise sheet.error(message, column=experiment.measured[0].name)
    with _progress("explain") as progress:
        shares = zip(goals, stages(progress, len(goals)), strict=True)
        found = [explain_goal(experiment, goal, seed, share) for goal, share in shares]
    order = run_order(reading.table.sheet, experiment.done & experiment.current)
    return Report(experiment, found, order, sheet.cells.index)


@contextmanager
def _progress(name: str, delay: float = 1) -> Iterator[Callable[[float], None]]:
    """A function that shows a share from 0 to 1, if standard error is a terminal."""
    with bar(desc=name, total=100, delay=delay, bar_format=_BAR) as shown:
        yield lambda share: shown.update(int(100 * share) - shown.n)
