"""`linbandit certify`: the best row with its guarantee, or the next batch towards one."""

import argparse
import json
import math
import shlex
import sys
from typing import Any

import numpy as np

from linbandit_fast._cli.output import say
from linbandit_fast._cli.run_sheet import (
    Reward,
    add_run_sheet_options,
    check_run_sheet_options,
    write,
)
from linbandit_fast._cli.table_options import load_table

_EXAMPLES = """examples:
  linbandit certify table.csv --reward yield --epsilon 3 --output 1.csv
  linbandit certify table.csv 1.csv --reward yield --epsilon 3 --output 2.csv
  linbandit certify table.csv --reward yield --epsilon 5 --best-possible 100

Fill in each batch's rewards, then give every batch so far, oldest first, with the same options.
The exit status is 1 if the results refute the model, --noise-sd or --best-possible."""

_OPTIONS = (
    "noise_sd epsilon delta batch minimize linear interactions model_free best_possible top "
    "encoding seed"
)


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "certify",
        help="find a row that is provably close to the best, batch by batch",
        description="Write the best row with its guarantee, or else the next batch to run.",
        epilog=_EXAMPLES,
    )
    add = parser.add_argument
    add("--reward", action=Reward, required=True, metavar="COLUMN", help="the column of results")
    add("--noise-sd", type=float, metavar="S", help="at least that of repeats (default: learnt)")
    add("--epsilon", type=float, required=True, metavar="E", help="how close to the best will do")
    add("--delta", type=float, default=0.05, help="the chance of being wrong (default: 0.05)")
    add("--batch", type=int, metavar="N", help="runs in the next batch (default: growing)")
    add("--minimize", action="store_true", help="smaller results are better")
    add("--json", action="store_true", help="print done, best, gap_bound and lack_of_fit")
    add_run_sheet_options(parser)
    add("results", nargs="*", default=[], metavar="RESULTS", help="filled-in batches, oldest first")
    add = parser.add_argument_group("what to guarantee (default: --top 5%)").add_argument
    add("--top", type=_share, metavar="SHARE", help="settle for this best share: 0.05 or 5%%")
    add("--best-possible", type=float, metavar="B", help="the best row, if none can pass B")
    add("--model-free", action="store_true", help="the best row, by running every row")
    add("--linear", action="store_true", help="the best row, if the linear model holds")
    parser.set_defaults(run=run)


def _share(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write a share as 0.05 or 5%, not {text!r}") from None


def run(args: argparse.Namespace) -> int:
    from linbandit_fast._experiments.certification import replay
    from linbandit_fast._tables.runs import Runs

    check_run_sheet_options(args, *args.results)
    table = load_table(args.file, args.reward, args, missing_rewards=True, may_be_new=True)
    options = {name: getattr(args, name) for name in _OPTIONS.split()}
    standing = replay(table, args.reward, args.results, **options)
    say(*standing._notes)

    shows_runs = args.output is not None or not args.json
    if shows_runs and not standing.rejected:
        best = Runs(table.sheet, np.array([standing.best]))
        write(best if standing.done else standing._next, args)
    if standing._lacks_model:
        _offer_to_carry_on(args.argv)
    say(*standing._report)
    if size := len(standing._next.rows):
        task = f"run the next batch of {size:,}, fill it in, and add its file to RESULTS"
        say(f"Not finished: {task}.")
        if not shows_runs:
            say("With --json, the batch is written only if you give --output.")
    if args.json:
        figures = {"gap_bound": standing.gap_bound, "lack_of_fit": standing.lack_of_fit}
        known = {name: value if math.isfinite(value) else None for name, value in figures.items()}
        print(json.dumps({"done": standing.done, "best": standing.best, **known}))
    return 1 if standing.rejected else 0


def _offer_to_carry_on(words: list[str]) -> None:
    end = words.index("--") if "--" in words else len(words)
    options = [word for word in words[:end] if len(word) < 3 or not "--linear".startswith(word)]
    command = shlex.join(["linbandit", *options, "--top", "5%", *words[end:]])
    print("To carry on with the same files, towards a row in the best 5%:", file=sys.stderr)
    print(f"  {command}", file=sys.stderr)
