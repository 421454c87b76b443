"""`linbandit suggest`: the next rows to run, from a table whose results are partly filled in."""

import argparse
from typing import Any

from linbandit_fast._cli.goal_options import ByColumn, add_goal_options, range_or_levels, read_input
from linbandit_fast._cli.output import say
from linbandit_fast._cli.run_sheet import add_run_sheet_options, check_run_sheet_options, write

_EXAMPLES = """examples:
  linbandit suggest reactions.csv --reward yield --batch 5
  linbandit suggest reactions.csv --reward impurity --minimize --batch 8 --output next.csv
  linbandit suggest reactions.csv --reward yield --reward cost --smaller cost --batch 8
  linbandit suggest reactions.csv --reward yield --at-least ee=90 --same temp --batch 24
  linbandit suggest past.csv --reward yield --vary temp=20..100:5 --vary base=KOH,CsF --batch 5

Run the rows, type their results into FILE, and ask again. In the reward column, "running"
marks a run under way, and "failed" or "skip" one to set aside."""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "suggest",
        help="choose the next rows to run, from the results so far",
        description="Write the next N different rows to run, among those whose reward is empty.",
        epilog=_EXAMPLES,
    )
    add = parser.add_argument
    add("--batch", type=int, required=True, metavar="N", help="how many rows")
    add("--same", action="append", metavar="COLUMN", help="a factor that the whole batch shares")
    add(
        "--vary",
        action=ByColumn,
        type=range_or_levels,
        metavar="COLUMN=RANGE",
        help="LOW..HIGH, LOW..HIGH:STEP or A,B,C for each factor; FILE then holds only past runs",
    )
    add_goal_options(parser)
    add_run_sheet_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from linbandit_fast._experiments.planning import plan_suggestions

    check_run_sheet_options(args)
    asked = {name: getattr(args, name) for name in ("batch", "same", "vary", "seed")}
    write(plan_suggestions(*read_input(args), say, **asked), args)
    return 0
