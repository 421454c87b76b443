"""`linbandit report`: what an agent has decided and earned."""

import argparse
import json
from typing import Any

from linbandit_fast._cli.output import add_plot_option, check_plot, save_plot
from linbandit_fast._support.text import aligned, counted, figure

_EXAMPLES = """examples:
  linbandit report agent.db --plot report.png
  linbandit report postgresql://reader@localhost/shop --json"""

_PERIODS, _PERIODS_IN_A_PLOT = 10, 48
_MOST_ARMS, _MOST_ARMS_BY_PERIOD, _MOST_ARMS_IN_A_PLOT, _LONGEST_LABEL = 20, 5, 7, 24


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "report",
        help="say what an agent has decided and earned",
        description="Print an agent's decisions, rewards and arms over time, and its gain over "
        "uniform play. The store is only read.",
        epilog=_EXAMPLES,
    )
    parser.add_argument("store", metavar="STORE", help="an SQLite file, or a postgresql:// URL")
    add_plot_option(parser, "decisions, rewards and the arms' shares over time")
    parser.add_argument("--json", action="store_true", help="print JSON, with every arm")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from linbandit_fast._agent.report import Summary

    check_plot(args.plot, args.store)
    report = Summary(args.store)
    if args.plot is not None:
        from linbandit_fast._agent.report_figure import draw

        summary = report.summary(_PERIODS_IN_A_PLOT, _MOST_ARMS_IN_A_PLOT)
        save_plot(draw(summary, [_label(arm["arm"]) for arm in summary["arms"]]), args.plot)
    if args.json:
        print(json.dumps(report.summary(_PERIODS), indent=2))
    else:
        summary = report.summary(_PERIODS, _MOST_ARMS)
        parts = [_totals, _periods, _arms] if summary["settled"] else [_totals]
        print(*(part(summary) for part in parts), sep="\n\n")
    return 0


def _totals(summary: dict[str, Any]) -> str:
    lines = [
        (
            "decisions",
            "{decisions:,}: {settled:,} settled, {pending:,} pending".format_map(summary),
        ),
        ("rewards", "{rewards:,} counted, {silent:,} silent, {late:,} late".format_map(summary)),
        ("mean reward", _number(summary["mean_reward"])),
    ]
    for gain in (gains := summary["gain_over_uniform"]):
        low, high = gain["interval"]
        interval = (
            "no interval yet" if low is None else f"95% interval {figure(low)} to {figure(high)}"
        )
        scope = f", in {counted(gain['decisions'], 'slate')} of {gain['k']}" * (len(gains) > 1)
        lines.append(("gain over uniform", f"{_number(gain['value'])} ({interval}){scope}"))
    for field, count in summary["conflicts"].items():
        lines.append(("type conflict", f"{field!r}: taken as missing {counted(count, 'time')}"))
    return aligned(lines, left=2)


def _periods(summary: dict[str, Any]) -> str:
    arms = summary["arms"][:_MOST_ARMS_BY_PERIOD]
    lines = [["from (UTC)", "decisions", "mean reward", *(_label(arm["arm"]) for arm in arms)]]
    for at, period in enumerate(summary["periods"]):
        start, count = period["start"][:19].replace("T", " "), f"{period['decisions']:,}"
        shares = [_share(arm["share_by_period"][at]) for arm in arms]
        lines.append([start, count, _number(period["mean_reward"]), *shares])
    return aligned(lines)


def _arms(summary: dict[str, Any]) -> str:
    lines = [["arm", "shown", "share", "mean reward"]]
    lines += [
        [_label(arm["arm"]), f"{arm['shown']:,}", _share(arm["share"]), _number(arm["mean_reward"])]
        for arm in summary["arms"]
    ]
    others: int = summary["arms_shown"] - len(summary["arms"])
    return aligned(lines) + f"\nand {others:,} more, which --json lists" * (others > 0)


def _number(value: float | None) -> str:
    return "-" if value is None else figure(value)


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def _label(id: str | int) -> str:
    """An id, with nothing that a terminal would obey, and shortened in the middle."""
    text, half = str(id) if str(id).isprintable() else repr(id), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"
