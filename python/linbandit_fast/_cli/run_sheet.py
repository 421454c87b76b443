"""What `design`, `suggest` and `certify` share: a table comes in, and a list of runs goes out."""

import argparse
import io
import os
import sys
from typing import TYPE_CHECKING

from linbandit_fast import _checks
from linbandit_fast._cli.table_options import add_table_options

if TYPE_CHECKING:
    from linbandit_fast._tables.runs import Runs

_MAX_RUNS = 1_000_000  # about what a spreadsheet can open
_NOT_CSV = (".gz", ".bz2", ".xz", ".xls", ".xlsx", ".ods")


def add_run_sheet_options(parser: argparse.ArgumentParser) -> None:
    """Add FILE, the options for its columns, --output and --seed."""
    parser.add_argument("file", metavar="FILE", help="a CSV table with one candidate in each row")
    parser.add_argument("--output", metavar="FILE", help="write the runs here, not to the screen")
    parser.add_argument("--seed", type=int, default=0, help="for random choices (default: 0)")
    add_table_options(parser)


def check_run_sheet_options(args: argparse.Namespace, *other_inputs: str) -> None:
    """Refuse bad options before any work is done, above all an output that is an input."""
    _checks.count(args.seed, "--seed", least=0)
    if args.batch is not None:
        _checks.count(args.batch, "--batch", most=_MAX_RUNS)
    if args.output is not None and args.output.lower().endswith(_NOT_CSV):
        raise ValueError(f"--output is plain CSV, so end its name in .csv, not as in {args.output}")
    if args.output is not None and os.path.exists(args.output):
        for path in (args.file, *other_inputs):
            if os.path.samefile(args.output, path):
                raise ValueError(f"--output would overwrite the input {path}; choose another file")


def write(runs: "Runs", args: argparse.Namespace) -> None:
    """Put `runs` into --output, or on the screen: in UTF-8, whatever the locale."""
    if args.output is not None:
        runs.save(args.output)
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    runs.write(sys.stdout)
