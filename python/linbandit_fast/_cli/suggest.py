"""`linbandit suggest`: the next rows to run, from a table whose results are partly filled in."""

import argparse
from typing import Any

import numpy as np

from linbandit_fast._checks import Floats
from linbandit_fast._cli.run_sheet import (
    add_run_sheet_options,
    check_run_sheet_options,
    output,
    say,
)
from linbandit_fast._cli.table_options import load_table

_EXAMPLES = """examples:
  linbandit suggest reactions.csv --reward yield --batch 5
  linbandit suggest reactions.csv --reward impurity --minimize --batch 8 --output next.csv

Run the rows, type their results into FILE, and ask again."""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "suggest",
        help="choose the next rows to run, from the results so far",
        description="Write the next N different rows to run, among those whose reward is empty.",
        epilog=_EXAMPLES,
    )
    parser.add_argument("--reward", required=True, metavar="COLUMN", help="the column of results")
    parser.add_argument("--batch", type=int, required=True, metavar="N", help="how many rows")
    parser.add_argument("--minimize", action="store_true", help="smaller results are better")
    add_run_sheet_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from linbandit_fast._experiments.suggestion import suggest
    from linbandit_fast._tables.writing import FORECASTS, write_runs

    check_run_sheet_options(args)
    table = load_table(args.file, args.reward, args, missing_rewards=True)
    if args.batch > (left := int(np.isnan(table.rewards).sum())):
        fix = f"use --batch {left} or less" if left else "add candidates with an empty result"
        raise table.sheet.error(f"{left} rows are left to run; {fix}", column=table.reward)
    sign = -1 if args.minimize else 1
    batch = suggest(table.features, sign * table.rewards, args.batch, seed=args.seed)
    added = dict(
        zip(FORECASTS, map(_cells, [sign * batch.predicted, batch.uncertainty]), strict=True)
    )
    with output(args, table.sheet) as stream:
        write_runs(stream, table.sheet, batch.rows, added=added)

    results = len(table.rewards) - left
    if np.isnan(batch.predicted).all():
        reason = "No two results differ yet" if results else "No results yet"
        say(f"{reason}, so these rows are a design: spread out, with no predictions.")
    else:
        best = int(np.nanargmax(sign * table.rewards))
        say(f"{results:,} results so far; the best is {table.rewards[best]:g}, in row {best}.")
    return 0


def _cells(values: Floats) -> list[str]:
    return ["" if np.isnan(value) else f"{value:.6g}" for value in values]
