"""`linbandit explain`: which factors matter, their best settings, and a forecast for every row."""

import argparse
from typing import Any

import numpy as np

from linbandit_fast._cli.goal_options import add_goal_options, read_input
from linbandit_fast._cli.output import add_plot_option, check_plot, save_plot, say
from linbandit_fast._cli.run_sheet import add_run_sheet_options, check_run_sheet_options

_EXAMPLES = """examples:
  linbandit explain reactions.xlsx --reward yield --plot effects.png
  linbandit explain reactions.csv --reward impurity --minimize --output forecasts.csv
  linbandit explain reactions.csv --reward yield --reward cost --smaller cost --plot both.png"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "explain",
        help="say which factors matter, from the results so far",
        description="Print each factor's importance and best setting, and how well the model fits.",
        epilog=_EXAMPLES,
    )
    add_goal_options(parser)
    add_plot_option(parser, "the effects and the fit")
    add_run_sheet_options(parser, output="write every row with its forecast here, as .csv or .xlsx")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from linbandit_fast._experiments.planning import make_report
    from linbandit_fast._tables.runs import Runs

    check_run_sheet_options(args)
    check_plot(args.plot, args.file, args.output)
    sheet, wanted, options = read_input(args)
    report = make_report(sheet, wanted, options, say, seed=args.seed)
    if args.output is not None:
        forecasts = {str(name): column.to_numpy() for name, column in report.predictions.items()}
        Runs(sheet, np.arange(len(sheet.cells)), added=forecasts).save(args.output)
    print(report)
    if args.plot is not None:
        save_plot(report.plot(), args.plot)
    return 0
