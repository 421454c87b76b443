"""The options shared by every command that reads a table."""

import argparse
import csv
from typing import TYPE_CHECKING, Any

from linbandit_fast._cli.flags import say

if TYPE_CHECKING:
    from linbandit_fast._tables import Table


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how a table's columns become features."""
    group = parser.add_argument_group("factors (default: every column but the reward and labels)")
    group.add_argument("--columns", type=_names, metavar="A,B", help="the columns that are factors")
    group.add_argument("--interactions", action="store_true", help="add products of two factors")
    group.add_argument("--formula", help="the model in full, such as 'base * ligand + log(dose)'")


def _names(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True))  # quotes let a name hold a comma


def table_kwargs(args: argparse.Namespace) -> dict[str, Any]:
    """Those options, as the library takes them."""
    return {"columns": args.columns, "interactions": args.interactions, "formula": args.formula}


def load_table(path: str, reward: str | None, args: argparse.Namespace, **how: Any) -> "Table":
    """Load the table at `path`, as `_tables.load` does, and say how each column was taken."""
    from linbandit_fast._tables import load

    table = load(path, reward, **table_kwargs(args), **how)
    say(args, *table.notes)
    return table
