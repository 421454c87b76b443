"""`linbandit design`: the runs that say the most about every row of a table."""

import argparse
from typing import Any

import numpy as np

from linbandit_fast._cli.run_sheet import (
    add_run_sheet_options,
    check_run_sheet_options,
    output,
    say,
)
from linbandit_fast._cli.table_options import load_candidates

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
    parser.add_argument("--batch", type=int, required=True, metavar="N", help="how many runs")
    parser.add_argument("--reward", metavar="COLUMN", help="a column of results, not a factor")
    parser.add_argument("--no-repeats", action="store_true", help="run no row twice")
    add_run_sheet_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from linbandit_fast._experiments.efficiency import design_batch
    from linbandit_fast._tables.writing import write_runs

    check_run_sheet_options(args)
    table = load_candidates(args.file, args.reward, args)
    if args.no_repeats and args.batch > len(table.features):
        raise table.sheet.error(
            f"it has only {len(table.features):,} rows; lower --batch or drop --no-repeats"
        )
    rng = np.random.default_rng(args.seed)
    batch = design_batch(table.features, args.batch, repeats=not args.no_repeats, rng=rng)
    with output(args, table.sheet) as stream:
        write_runs(stream, table.sheet, batch.rows)

    random = batch.random_efficiencies
    say(
        f"{args.batch:,} runs on {len(np.unique(batch.rows)):,} rows, of full rank {batch.rank}: "
        f"G-efficiency {batch.efficiency:.1%}"
    )
    say(
        f"{args.batch:,} random rows: G-efficiency {np.median(random):.1%} "
        f"(median of {len(random)} tries, of which {np.sum(random == 0)} lose rank)"
    )
    return 0
