"""`linbandit suggest`: the next rows to run, from a table whose results are partly filled in."""

import argparse
from typing import Any

from linbandit_fast._cli.output import say
from linbandit_fast._cli.run_sheet import (
    Reward,
    add_run_sheet_options,
    check_run_sheet_options,
    write,
)
from linbandit_fast._cli.table_options import load_table

_EXAMPLES = """examples:
  linbandit suggest reactions.csv --reward yield --batch 5
  linbandit suggest reactions.csv --reward impurity --minimize --batch 8 --output next.csv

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
    add("--reward", action=Reward, required=True, metavar="COLUMN", help="the column of results")
    add("--batch", type=int, required=True, metavar="N", help="how many rows")
    add("--minimize", action="store_true", help="smaller results are better")
    add_run_sheet_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from linbandit_fast._experiments.planning import plan_suggestions

    check_run_sheet_options(args)
    table = load_table(args.file, args.reward, args, missing_rewards=True)
    runs, notes = plan_suggestions(table, args.batch, minimize=args.minimize, seed=args.seed)
    write(runs, args)
    say(*notes)
    return 0
