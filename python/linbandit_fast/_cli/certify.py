"""`linbandit certify`: the best row with its guarantee, or the next batch towards one."""

import argparse
import json
import math
from typing import Any

from linbandit_fast._cli.flags import say
from linbandit_fast._cli.run_sheet import add_run_sheet_options, check_run_sheet_options, write
from linbandit_fast._cli.table_options import load_table

_EXAMPLES = """examples:
  linbandit certify table.csv --reward yield --noise-sd 2 --epsilon 3 --output 1.csv
  linbandit certify table.csv 1.csv --reward yield --noise-sd 2 --epsilon 3 --output 2.csv

Fill in each batch's rewards, then give every batch so far, oldest first, with the same options.
The exit status is 1 if the results reject the model."""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "certify",
        help="find a row that is provably close to the best, batch by batch",
        description="Write the best row with its guarantee, or else the next batch to run.",
        epilog=_EXAMPLES,
    )
    add = parser.add_argument
    add("--reward", required=True, metavar="COLUMN", help="the column of results")
    add("--noise-sd", type=float, required=True, metavar="S", help="at least that of repeat runs")
    add("--epsilon", type=float, required=True, metavar="E", help="how close to the best will do")
    add("--delta", type=float, default=0.05, help="the chance of being wrong (default: 0.05)")
    add("--batch", type=int, metavar="N", help="runs in the next batch (default: growing)")
    add("--minimize", action="store_true", help="smaller results are better")
    add("--json", action="store_true", help="print done, best, gap_bound and lack_of_fit")
    add_run_sheet_options(parser)
    add("results", nargs="*", default=[], metavar="RESULTS", help="filled-in batches, oldest first")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from linbandit_fast._experiments.certification import replay
    from linbandit_fast._tables.results import read_results
    from linbandit_fast._tables.runs import Runs

    check_run_sheet_options(args, *args.results)
    table = load_table(args.file, args.reward, args, missing_rewards=True, may_be_new=True)
    reward = table.reward or args.reward
    batches = read_results(args.results, table, reward)
    say(args, *(note for batch in batches for note in batch.sheet.notes))
    names = "delta", "epsilon", "noise_sd", "seed", "batch", "minimize"
    standing = replay(table, batches, **{name: getattr(args, name) for name in names})

    written = len(standing.rows) and (args.output is not None or not args.json)
    if written:
        write(Runs(table.sheet, standing.rows, blank=None if standing.done else reward), args)
    say(args, *standing.report)
    if not (standing.done or standing.rejected):
        task = f"run the next batch of {len(standing.rows):,}, fill it in, and add its file"
        say(args, f"Not finished: {task} to RESULTS.")
        if not written:
            say(args, "With --json, the batch is written only if you give --output.")
    if args.json:
        figures = {"gap_bound": standing.gap_bound, "lack_of_fit": standing.lack_of_fit}
        known = {name: value if math.isfinite(value) else None for name, value in figures.items()}
        print(json.dumps({"done": standing.done, "best": standing.best, **known}))
    return 1 if standing.rejected else 0
