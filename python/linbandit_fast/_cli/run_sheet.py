"""What the commands for experiments share: a table comes in, and a list of runs goes out."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from linbandit_fast._cli.output import check_destination, say
from linbandit_fast._cli.table_options import add_table_options

if TYPE_CHECKING:
    from linbandit_fast._tables.runs import Runs

_NOT_WRITTEN = (".gz", ".bz2", ".xz", ".xls", ".xlsm", ".ods")


class Reward(argparse.Action):
    """Keeps the last --reward, and warns someone who hopes to improve two at once."""

    def __call__(self, parser: Any, args: Any, value: Any, option_string: Any = None) -> None:
        if args.reward not in (None, value):
            say(
                f"linbandit: warning: --reward is one column, so {value!r} replaces "
                f"{args.reward!r}; to weigh both, make one combined column and name that",
            )
        args.reward = value


def add_run_sheet_options(
    parser: argparse.ArgumentParser, output: str = "write the runs here, as .csv or .xlsx"
) -> None:
    """Add FILE, the options for its columns, --output and --seed."""
    parser.add_argument("file", metavar="FILE", help="CSV or .xlsx, with one candidate in each row")
    parser.add_argument("--output", metavar="FILE", help=output)
    parser.add_argument("--seed", type=int, default=0, help="for random choices (default: 0)")
    add_table_options(parser)


def check_run_sheet_options(args: argparse.Namespace, *other_inputs: str) -> None:
    """Refuse a bad --output before any work is done, above all one that is an input."""
    if args.output is None:
        return
    if args.output.lower().endswith(_NOT_WRITTEN):
        raise ValueError(f"--output is plain CSV, or a workbook if it ends in .xlsx: {args.output}")
    check_destination("--output", args.output, args.file, *other_inputs)


def write(runs: "Runs", args: argparse.Namespace) -> None:
    """Put `runs` into --output, or on the screen."""
    if args.output is None:
        runs.write(sys.stdout)
    else:
        runs.save(args.output)
