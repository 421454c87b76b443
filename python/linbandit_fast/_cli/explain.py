"""`linbandit explain`: which factors matter, their best settings, and a forecast for every row."""

import argparse
from typing import Any

import numpy as np

from linbandit_fast._cli.output import add_plot_option, check_plot, save_plot, say
from linbandit_fast._cli.run_sheet import Reward, add_run_sheet_options, check_run_sheet_options
from linbandit_fast._cli.table_options import load_table

_EXAMPLES = """examples:
  linbandit explain reactions.xlsx --reward yield --plot effects.png
  linbandit explain reactions.csv --reward impurity --minimize --output forecasts.csv"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "explain",
        help="say which factors matter, from the results so far",
        description="Print each factor's importance and best setting, and how well the model fits.",
        epilog=_EXAMPLES,
    )
    add = parser.add_argument
    add("--reward", action=Reward, required=True, metavar="COLUMN", help="the column of results")
    add("--minimize", action="store_true", help="smaller results are better")
    add_plot_option(parser, "the effects and the fit")
    add_run_sheet_options(parser, output="write every row with its forecast here, as .csv or .xlsx")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from linbandit_fast._experiments.planning import make_report, twin_notes
    from linbandit_fast._tables.runs import FORECASTS, Runs

    check_run_sheet_options(args)
    check_plot(args.plot, args.file, args.output)
    table = load_table(args.file, args.reward, args, missing_rewards=True)
    say(*twin_notes(table))
    report = make_report(table, minimize=args.minimize, seed=args.seed)
    if args.output is not None:
        forecasts = {name: report.predictions[name].to_numpy() for name in FORECASTS}
        Runs(table.sheet, np.arange(len(table)), added=forecasts).save(args.output)
    print(report)
    if args.plot is not None:
        save_plot(report.plot(), args.plot)
    return 0
