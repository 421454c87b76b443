"""The figure of `explain`: a panel for each factor, and one that checks the model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_MOST_FACTORS, _MOST_LEVELS, _LONGEST_LABEL = 8, 24, 28
_COLOUR, _BEST_COLOUR = "tab:blue", "tab:orange"


def draw(
    reward: str,
    factors: pd.DataFrame,
    averages: Mapping[str, pd.Series[float]],
    checks: pd.DataFrame,
    explained: float,
) -> Figure:
    """Draw the leading `factors` on one scale, so that a weak one looks weak."""
    shown, reward = factors.head(_MOST_FACTORS), _label(reward)
    curves = [averages[name] for name in shown.index]
    low, high = min(curve.min() for curve in curves), max(curve.max() for curve in curves)
    margin = 0.08 * (high - low) or 1.0
    limits, label = (low - margin, high + margin), f"average predicted {reward}"

    panels = len(shown) + 1
    columns = 2 if panels in (2, 4) else 3
    rows = math.ceil(panels / columns)
    figure = plt.figure(figsize=(4.6 * columns, 3.8 * rows), layout="constrained")
    for place, (name, importance, best) in enumerate(shown.itertuples()):
        axes, curve = figure.add_subplot(rows, columns, place + 1), curves[place]
        axes.set_title(f"{_label(name)}: importance {importance:.0%}")
        if curve.index.dtype.kind == "f":
            _draw_numbers(axes, curve, best)
            axes.set(xlabel=_label(name), ylabel=label, ylim=limits)
        else:
            _draw_levels(axes, curve, best)
            axes.set(xlabel=label, xlim=limits)

    axes = figure.add_subplot(rows, columns, panels)
    many = len(checks) > 1000
    axes.plot(
        checks["result"], checks["left out"], ".", alpha=0.15 if many else 0.7, rasterized=many
    )
    axes.axline((checks["result"].mean(),) * 2, slope=1, color="grey", linewidth=1)
    axes.set(xlabel=f"measured {reward}", ylabel="predicted from the other results")
    axes.set_title(f"Left out: {explained:.0%} of variance explained")
    return figure


def _draw_numbers(axes: Axes, curve: pd.Series[float], best: Any) -> None:
    axes.plot(curve.index, curve, ".-", color=_COLOUR)
    axes.plot(best, curve.loc[best], "o", color=_BEST_COLOUR)


def _draw_levels(axes: Axes, curve: pd.Series[float], best: Any) -> None:
    # The best level is at the top, whether it is the largest or the smallest.
    curve = curve.sort_values(ascending=bool(curve.loc[best] == curve.max()))
    if len(curve) > _MOST_LEVELS:
        axes.set_ylabel(f"the best and worst of {len(curve):,} levels")
        curve = pd.concat([curve.head(_MOST_LEVELS // 2), curve.tail(_MOST_LEVELS // 2)])
    colours = [_BEST_COLOUR if level == best else _COLOUR for level in curve.index]
    axes.scatter(curve, range(len(curve)), c=colours, zorder=2)
    axes.set_yticks(range(len(curve)), map(_label, curve.index), fontsize="small")
    axes.set_ylim(-0.6, len(curve) - 0.4)
    axes.grid(axis="y", color="0.9")


def _label(name: object) -> str:
    """Return a user's text, shortened in the middle, with no `$` left to start a formula."""
    text, half = str(name), _LONGEST_LABEL // 2
    if len(text) > _LONGEST_LABEL:
        text = f"{text[:half]}…{text[1 - half :]}"
    return text.replace("$", r"\$")
