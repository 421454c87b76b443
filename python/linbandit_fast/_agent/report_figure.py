"""The figure of `linbandit report`: decisions, mean reward and the arms' shares, over time."""

from datetime import datetime
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.figure import Figure


def draw(summary: dict[str, Any], labels: list[str]) -> Figure:
    """`labels` names the summary's arms."""
    figure = Figure(figsize=(9, 7), layout="constrained")
    counts, rewards, shares = figure.subplots(3, sharex=True, height_ratios=[2, 3, 4])
    counts.set(ylabel="decisions in a period", title=f"{summary['settled']:,} settled decisions")
    rewards.set(ylabel="mean reward")
    shares.set(ylabel="share of slots", xlabel="time of the decision (UTC)", ylim=(0, 1))
    shares.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    if not (periods := summary["periods"]):
        return figure

    times = [periods[0]["start"], *(period["end"] for period in periods)]
    edges = dates.date2num([datetime.fromisoformat(time) for time in times])  # type: ignore[no-untyped-call]
    counts.stairs([period["decisions"] for period in periods], edges, fill=True, color="0.6")
    means = np.array([period["mean_reward"] for period in periods], float)
    rewards.plot((edges[:-1] + edges[1:]) / 2, means, ".-", color="black")
    rewards.grid(axis="y", color="0.9")

    table = np.array([arm["share_by_period"] for arm in summary["arms"]], float)
    colours = [f"C{number}" for number in range(len(table))]
    if others := summary["arms_shown"] - len(table):
        table = np.vstack([table, 1 - table.sum(axis=0)])
        labels, colours = [*labels, f"{others:,} more"], [*colours, "0.85"]
    steps = np.nan_to_num(np.column_stack([table, table[:, -1]]))
    bands = shares.stackplot(edges, steps, colors=colours, step="post")
    legend = shares.legend(
        bands[::-1], [" "] * len(bands), loc="center left", bbox_to_anchor=(1, 0.5)
    )
    # Set afterwards, since a legend leaves out labels that start with _, and $ starts a formula.
    for text, label in zip(legend.get_texts(), reversed(labels), strict=True):
        text.set(text=label, parse_math=False)

    locator = dates.AutoDateLocator(maxticks=9)  # type: ignore[no-untyped-call]
    shares.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    shares.margins(x=0)
    return figure
