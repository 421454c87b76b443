"""The next rows to run: new conditions first, chosen by models of the results so far."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from linbandit_fast._experiments.experiment import Experiment
from linbandit_fast._experiments.goals import Goal
from linbandit_fast._experiments.models import GoalModel
from linbandit_fast._experiments.trade_offs import TradeOffs, affordable
from linbandit_fast._models.interactions.model import Progress, quiet, stage, stages
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._tables.rewards import Mask

Chooser = GoalModel | TradeOffs

# Once a batch has gone through every condition this often, their order is not worth a choice.
_MOST_PASSES = 10


@dataclass(frozen=True)
class Suggestion:
    """Rows, and for each measured goal the mean and standard deviation of each row's result.

    Those are NaN while unknown. The last `repeats` rows repeat a condition, as no new one was left.
    """

    rows: Ints
    forecasts: dict[Goal, tuple[Floats, Floats]]
    repeats: int


def choose_batch(
    experiment: Experiment, size: int, groups: Ints, seed: int, progress: Progress
) -> Suggestion:
    """`size` different allowed rows that have no result and no mark, all from one of `groups`."""
    free = experiment.allowed & ~experiment.used
    if size > (left := np.bincount(groups, free).max()):
        raise ValueError(f"size must be at most {left:,.0f}, the rows that are left, not {size:,}")
    # A stream for each stage of a campaign, so that one seed does not repeat the same draws.
    rng = np.random.default_rng([seed, int(experiment.used.sum())])
    models = {goal: experiment.model(goal, rng) for goal in experiment.measured}
    chooser = _chooser(experiment, models, rng)
    if groups.any():
        free &= groups == _best_group(experiment, chooser, groups, free, size)
    if not experiment.used.any():
        free = affordable(experiment, free, size)
    rows, repeats = _fill(experiment, chooser, free, size, stage(progress, 0, 0.7))

    forecasts = dict.fromkeys(models, (np.full(size, np.nan),) * 2)
    shares = stages(stage(progress, 0.7, 1), len(models))
    for (goal, model), share in zip(models.items(), shares, strict=True):
        if model.data.vary:
            mean, sd = model.forecast(rows, share)
            forecasts[goal] = goal.direction * model.data.unit * mean, model.data.unit * sd
    return Suggestion(rows, forecasts, repeats)


def _chooser(
    experiment: Experiment, models: Mapping[Goal, GoalModel], rng: np.random.Generator
) -> Chooser:
    """A goal's own model chooses if there is nothing to weigh against it, or nothing known yet."""
    informed = {goal: model for goal, model in models.items() if model.data.vary}
    rewards = [goal for goal in experiment.rewards if goal.known or goal in informed]
    if not informed or not rewards:
        return models[experiment.measured[0]]
    if rewards == [*informed] and len(rewards) == 1 and not rewards[0].is_limited:
        return informed[rewards[0]]
    return TradeOffs(experiment, informed, rng)


def _best_group(
    experiment: Experiment, chooser: Chooser, groups: Ints, free: Mask, size: int
) -> int:
    """The group of the most promising row, among the groups that are able to fill a batch."""
    new = _first_rows(experiment, free, avoid=experiment.used)
    able = np.bincount(groups[new], minlength=groups.max() + 1) >= size
    if not able.any():
        able = np.bincount(groups, free) >= size
    [row], _ = _fill(experiment, chooser, free & able[groups], 1, quiet)
    return int(groups[row])


def _fill(
    experiment: Experiment, chooser: Chooser, free: Mask, size: int, progress: Progress
) -> tuple[Ints, int]:
    """`size` of the `free` rows, and how many of them repeat a condition."""
    running = np.flatnonzero(experiment.running)
    free, rows = free.copy(), np.empty(0, dtype=np.int64)
    offered = new = _first_rows(experiment, free, avoid=experiment.used)
    passes = 0
    while len(rows) < size:
        passes += 1
        if len(offered):
            count = min(size - len(rows), len(offered))
            share = stage(progress, len(rows) / size, (len(rows) + count) / size)
            chosen = offered[:count]
            if passes <= _MOST_PASSES:
                chosen = chooser.choose(offered, np.concatenate([running, rows]), count, share)
            rows, free[chosen] = np.concatenate([rows, chosen]), False
        # Conditions are repeated once each before any is repeated twice, and those set aside last.
        if not len(offered := _first_rows(experiment, free, avoid=experiment.set_aside)):
            offered = _first_rows(experiment, free, avoid=np.zeros_like(free))
    return rows, max(size - len(new), 0)


def _first_rows(experiment: Experiment, free: Mask, avoid: Mask) -> Ints:
    """The first free row of each condition that has no row to `avoid`."""
    conditions = experiment.conditions[1]
    rows = np.flatnonzero(free & ~np.isin(conditions, conditions[avoid]))
    return rows[np.unique(conditions[rows], return_index=True)[1]]
