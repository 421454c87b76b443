"""`linbandit design`: the runs that say the most about every row of a table."""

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
  linbandit design reactions.csv --reward yield --batch 48 --output plate.csv
  linbandit design reactions.csv --columns base,ligand --interactions --batch 96 --no-repeats"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "design",
        help="choose the runs that best predict every row of a table",
        description="Write N runs that make a G-optimal design, and report their efficiency.",
        epilog=_EXAMPLES,
    )
    add = parser.add_argument
    add("--batch", type=int, required=True, metavar="N", help="how many runs")
    add("--reward", action=Reward, metavar="COLUMN", help="a column of results, not a factor")
    add("--no-repeats", dest="repeats", action="store_false", help="run no row twice")
    add_run_sheet_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from linbandit_fast._experiments.planning import plan_design

    check_run_sheet_options(args)
    table = load_table(args.file, args.reward, args, missing_rewards=True)
    runs, notes = plan_design(table, args.batch, repeats=args.repeats, seed=args.seed)
    write(runs, args)
    say(*notes)
    return 0
