"""The figure of `explain`: trade-offs, and for each goal its factors, its fit and its progress."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, islice
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from linbandit_fast._experiments.experiment import Experiment
from linbandit_fast._experiments.explanation import Explanation, shortened
from linbandit_fast._experiments.goals import Goal
from linbandit_fast._experiments.outcomes import RunOrder, best_trade_offs, outcomes
from linbandit_fast._tables.rewards import Mask

Panel = Callable[[Axes], None]

_MOST_CAMPAIGNS = 3
_MOST_FACTORS, _MOST_PAIRS, _MOST_LEVELS, _MOST_COUNTS, _LONGEST_LABEL = 8, 6, 24, 12, 28
_COLOUR, _BEST_COLOUR, _UNTRIED_COLOUR = "tab:blue", "tab:orange", "0.55"


def draw(experiment: Experiment, found: list[Explanation], order: RunOrder) -> Figure:
    scopes = [*experiment.scopes.items()][-_MOST_CAMPAIGNS:]
    panels: list[Panel] = [
        partial(_trade_offs, experiment, *scope, *pair)
        for scope in scopes
        for pair in islice(combinations(experiment.rewards, 2), _MOST_PAIRS)
    ]
    for each in found:
        panels += [*_effects(each, max(_MOST_FACTORS // len(found), 2)), partial(_fit, each)]
    tracked = [goal for goal in experiment.rewards if not goal.known] or experiment.rewards
    panels += [partial(_progress, experiment, *s, goal, order) for s in scopes for goal in tracked]
    columns = 2 if len(panels) == 4 else 4 if len(panels) > 9 else 3
    rows = math.ceil(len(panels) / columns)
    figure = plt.figure(figsize=(4.6 * columns, 3.8 * rows), layout="constrained")
    for place, panel in enumerate(panels, 1):
        panel(figure.add_subplot(rows, columns, place))
    return figure


def _effects(found: Explanation, most: int) -> Iterator[Panel]:
    """The leading factors on one scale, so that a weak one looks weak."""
    names = found.factors.index[:most]
    every = pd.concat([found.settings[name] for name in names], ignore_index=True)
    low, high = (every["average"] - every["doubt"]).min(), (every["average"] + every["doubt"]).max()
    margin = 0.08 * (high - low) or 1.0
    for name in names:
        yield partial(_effect, found, name, (low - margin, high + margin))


def _effect(found: Explanation, name: str, limits: tuple[float, float], axes: Axes) -> None:
    importance, best = found.factors.loc[name]
    settings, label = found.settings[name], f"average predicted {_label(found.goal.name)}, ± 1 sd"
    axes.set_title(f"{_label(name)}: importance {importance:.0%}")
    if settings.index.dtype.kind == "f":
        _numbers(axes, settings, best)
        axes.set(xlabel=f"{_label(name)} (grey bars: runs)", ylabel=label, ylim=limits)
    else:
        _levels(axes, settings, best, found.goal.direction)
        axes.set(xlabel=label, xlim=limits)


def _numbers(axes: Axes, settings: pd.DataFrame, best: Any) -> None:
    values, (average, doubt, runs) = settings.index, settings.to_numpy().T
    axes.plot(values, average, ".-", color=_COLOUR)
    axes.fill_between(values, average - doubt, average + doubt, color=_COLOUR, alpha=0.2, lw=0)
    axes.plot(best, settings["average"].loc[best], "o", color=_BEST_COLOUR)
    foot, heights = axes.get_xaxis_transform(), 0.07 * runs / max(runs.max(), 1)
    axes.vlines(values, 0, heights, color=_UNTRIED_COLOUR, linewidth=3, transform=foot)
    if len(values) <= _MOST_COUNTS:
        for value, top, count in zip(values, heights + 0.01, runs, strict=True):
            axes.text(value, top, f"{count:,.0f}", ha="center", size="small", transform=foot)


def _levels(axes: Axes, settings: pd.DataFrame, best: Any, direction: int) -> None:
    """The best level is at the top. Those never run have no rank, and stand apart at the foot."""
    settings = settings.iloc[np.lexsort([direction * settings["average"], settings["runs"] > 0])]
    if len(settings) > _MOST_LEVELS:
        axes.set_ylabel(f"the first and last of {len(settings):,} levels")
        settings = pd.concat([settings.head(_MOST_LEVELS // 2), settings.tail(_MOST_LEVELS // 2)])
    labels = []
    for place, (level, average, doubt, runs) in enumerate(settings.itertuples()):
        colour = _UNTRIED_COLOUR if not runs else _BEST_COLOUR if level == best else _COLOUR
        face = colour if runs else "w"
        axes.errorbar(average, place, xerr=doubt, fmt="o", color=colour, mfc=face)
        labels.append(f"{_label(level)} ({f'n = {runs:,}' if runs else 'never run'})")
    if untried := int(np.sum(settings["runs"] == 0)):
        axes.axhline(untried - 0.5, color=_UNTRIED_COLOUR, linestyle=":")
    axes.set_yticks(range(len(settings)), labels, fontsize="small")
    axes.set_ylim(-0.6, len(settings) - 0.4)
    axes.grid(axis="y", color="0.93")


def _fit(found: Explanation, axes: Axes) -> None:
    results, many = found.checks["result"], len(found.checks) > 1000
    axes.plot(results, found.checks["left out"], ".", alpha=0.15 if many else 0.7, rasterized=many)
    axes.axline((results.mean(),) * 2, slope=1, color="grey", linewidth=1)
    axes.set_xlabel(f"measured {_label(found.goal.name)}")
    axes.set_ylabel("predicted from the other results")
    axes.set_title(f"Left out: {found.explained:.0%} of variance explained")


def _progress(
    experiment: Experiment, scope: str, among: Mask, goal: Goal, order: RunOrder, axes: Axes
) -> None:
    rows = order.rows[among[order.rows]]
    runs, values = 1 + np.arange(len(rows)), goal.values[rows]
    counted = np.where(experiment.successes[rows], goal.sign * values, np.nan)
    axes.plot(runs, values, ".", color=_COLOUR, alpha=0.5, rasterized=len(runs) > 1000)
    axes.step(runs, goal.sign * np.fmax.accumulate(counted), where="post", color=_BEST_COLOUR)
    by = "the table's order" if order.by is None else f"order of {_label(order.by)}"
    axes.set(xlabel=f"runs, in {by}", ylabel=_label(goal.name))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    within = " within the limits" * any(each.is_limited for each in experiment.goals)
    axes.set_title(f"{_label(scope)}Best result so far{within}")


def _trade_offs(
    experiment: Experiment, scope: str, among: Mask, up: Goal, across: Goal, axes: Axes
) -> None:
    results, best = outcomes(experiment, among), best_trade_offs(experiment, among)
    axes.plot(results[across.name], results[up.name], ".", color=_COLOUR, alpha=0.5, label="runs")
    style = "o:" if len(experiment.rewards) == 2 else "o"
    axes.plot(best[across.name], best[up.name], style, color=_BEST_COLOUR, label="unbeaten, by row")
    for row in best.index if len(best) <= _MOST_COUNTS else []:
        place = best[across.name][row], best[up.name][row]
        axes.annotate(str(row), place, (4, 3), textcoords="offset points", size="small")
    x, y = (f"{_label(goal.name)} ({goal.aim})" for goal in (across, up))
    axes.set(xlabel=x, ylabel=y, title=f"{_label(scope)}Trade-offs")
    axes.margins(0.1)
    axes.legend(fontsize="small")


def _label(name: object) -> str:
    """Return a user's text, shortened, with no `$` left to start a formula."""
    return shortened(str(name), _LONGEST_LABEL).replace("$", r"\$")
