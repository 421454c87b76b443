"""`certify`: where a campaign stands, worked out afresh by replaying its batches."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Unpack

import narwhals as nw
import pandas as pd

from linbandit_fast._experiments.batch_files import BatchFile, read_batch_files
from linbandit_fast._experiments.campaigns import Campaign, LinearCampaign, ModelFreeCampaign
from linbandit_fast._support import checks
from linbandit_fast._support.options import flags, named, option
from linbandit_fast._tables.io.reading import Source
from linbandit_fast._tables.io.sheet import issue_warnings
from linbandit_fast._tables.options import TableOptions
from linbandit_fast._tables.runs import MAX_RUNS, Runs
from linbandit_fast._tables.table import Table, load

# The share of the rows that will do, unless an option asks for another guarantee.
_DEFAULT_TOP = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Standing:
    """What `certify` knows after the batches so far. Printing it says so in plain words."""

    done: bool
    best: int | None
    gap_bound: float
    lack_of_fit: float
    rejected: str | None
    _next: Runs
    _lacks_model: bool
    _report: list[str]
    _notes: list[str]

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The next batch, to be filled in. It is empty once the campaign is done or rejected."""
        return self._next.frame()

    def __repr__(self) -> str:
        unfinished = f"Not finished: the next batch, in `runs`, has {len(self._next.rows):,}."
        return "\n".join(self._report + [unfinished] * bool(len(self._next.rows)))


def certify(
    table: Source,
    reward: str,
    results: Sequence[Source] = (),
    *,
    noise_sd: float | None = None,
    epsilon: float,
    delta: float = 0.05,
    batch: int | None = None,
    minimize: bool = False,
    linear: bool = False,
    model_free: bool = False,
    best_possible: float | None = None,
    top: float | None = None,
    seed: int = 0,
    **options: Unpack[TableOptions],
) -> Standing:
    """Find a row of `table` that is provably close to the best, with probability 1 - `delta`.

    Fill in the `reward` column of the result's `runs`, add that frame or its file to `results`,
    oldest first, and call again with the same options. `batch` is the size of the next batch.
    `noise_sd` is at least the standard deviation of repeat runs. If it is left out, the repeats
    bound it, and the guarantee is for normal noise of one size.

    The result has `done`; `best`, the leading row or None; `gap_bound`, how far that may be behind;
    `lack_of_fit`, the linear model's p-value or nan; and `rejected`, which is None or says why the
    results refute the model, `noise_sd` or `best_possible`. There is then no guarantee.

    By default the row is within `epsilon` of the best 5% of the rows, whatever their means; `top`
    sets that share. Three options aim at the very best row instead. `best_possible` is a bound
    that no mean passes, such as a yield of 100, or the least with `minimize`. `model_free` runs
    every row. `linear` needs means that are linear in the features; `formula` and `interactions`
    imply it, unless one of the other options is given.

    The other arguments are as in `design`. The table, `delta`, `top` and `seed` must stay as they
    were at the start.

    >>> import pandas as pd
    >>> table, batches = pd.DataFrame({"dose": range(10, 100, 10)}), []
    >>> goal = {"noise_sd": 1, "epsilon": 5, "best_possible": 100}
    >>> while not (standing := certify(table, "yield", batches, **goal)).done:
    ...     runs = standing.runs
    ...     batches.append(runs.assign(**{"yield": 99 - abs(runs["dose"] - 60)}))
    >>> standing.best
    5
    """
    loaded = load(table, reward, missing_rewards=True, may_be_new=True, **options)
    is_one = isinstance(results, str | os.PathLike) or nw.dependencies.is_into_dataframe(results)
    if not (is_one or isinstance(results, Iterable)):
        raise TypeError(f"results must be a list of paths or data frames, not {results!r}")
    standing = replay(
        loaded,
        reward,
        [results] if is_one else list(results),
        encoding=options.get("encoding"),
        batch=batch,
        minimize=minimize,
        linear=linear,
        interactions=options.get("interactions", False),
        model_free=model_free,
        best_possible=best_possible,
        top=top,
        noise_sd=noise_sd,
        epsilon=epsilon,
        delta=delta,
        seed=seed,
    )
    issue_warnings([*loaded.notes, *standing._notes])
    return standing


def replay(
    table: Table,
    reward: str,
    results: Sequence[Source],
    *,
    encoding: str | None,
    batch: int | None,
    minimize: bool,
    linear: bool,
    interactions: bool,
    model_free: bool,
    best_possible: float | None,
    top: float | None,
    seed: int,
    **goal: Any,
) -> Standing:
    """Enter the batches until the campaign is done or rejected, and plan the next."""
    if not isinstance(reward, str | int):
        raise TypeError(f"reward must be the name of a column, not {reward!r}")
    batch = None if batch is None else checks.count(batch, "batch", most=MAX_RUNS)
    # Only a fixed number gives every call the same search.
    goal["seed"] = checks.count(seed, "seed", least=0)
    without_model = model_free or best_possible is not None or top is not None
    if checks.flag(linear, "linear") and without_model:
        others = f"{option('top')}, {option('best_possible')} or {option('model_free')}"
        raise ValueError(f"{named('linear')} cannot go with {others}, which use no model")
    linear = not without_model and (linear or interactions or table.formula is not None)
    by_default, sign = not (linear or without_model), -1 if minimize else 1
    # The linear model assumes that rows with equal factors are equal. Without it nothing does.
    if doubt := table.doubt or (None if linear else table.merged_rows):
        raise table.sheet.error(f"a guarantee needs certain factors, but {doubt}")
    batches = read_batch_files(results, table, reward := table.reward or str(reward), encoding)

    campaign: Campaign = (
        LinearCampaign(table, sign, **goal)
        if linear
        else ModelFreeCampaign(
            table, sign, best_possible, _DEFAULT_TOP if by_default else top, **goal
        )
    )
    if by_default and batches and not campaign.search.done:
        _refuse_another_campaign(campaign, batches[0], batch)
    report = []
    for each in batches:
        if campaign.search.done:
            report.append(f"Not used, as the campaign had already ended: {each.sheet.source}")
        else:
            each.refuse_copies(partial(campaign.asks_for, each, [batch, None]))
            campaign.enter(each)

    rejected, found = campaign.rejection(), campaign.search.refutation
    rows = campaign.next_rows(batch)
    best = None if rejected else campaign.leader()
    notes = [note for each in batches for note in each.sheet.notes]
    if linear:
        notes += _marks_unheeded(table, rows.tolist() + ([] if best is None else [best]))
    to_fill_in = [reward, *(column.name for column in table.second_results)]
    return Standing(
        done=campaign.search.done and not rejected,
        best=best,
        gap_bound=campaign.search.gap_bound,
        lack_of_fit=campaign.lack_of_fit(),
        rejected=rejected,
        _next=Runs(table.sheet, rows, blank=to_fill_in),
        _lacks_model=linear and found is not None and found.setting == "model",
        _report=[*report, *([f"No guarantee: {rejected}"] if rejected else campaign.findings())],
        _notes=notes,
    )


def _refuse_another_campaign(campaign: Campaign, first: BatchFile, batch: int | None) -> None:
    """A file does not record its rule, and one campaign must not pass for another unnoticed."""
    if not campaign.asks_for(first, [len(first.rows), batch, None]):
        top = option("top", f"{_DEFAULT_TOP:.0%}" if flags.get() else _DEFAULT_TOP)
        raise first.sheet.error(
            f"it is not the first batch of the default campaign; add {option('linear', True)} to "
            f"carry on with the linear model, or {top} to use these results without one"
        )


def _marks_unheeded(table: Table, rows: list[int]) -> list[str]:
    """Warn if the linear model, whose rows must never change, picks one that is set aside."""
    if not (marked := table.set_aside[rows]).any():
        return []
    return [
        f"warning: row {rows[marked.argmax()]} is marked failed or skip, but the linear guarantee "
        "covers every row; delete such rows before a campaign starts, or use no model"
    ]
