"""The options shared by every command that reads a table."""

import argparse
import csv
import sys
from typing import TYPE_CHECKING, Any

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


def load_table(
    path: str, reward: str | None, args: argparse.Namespace, *, missing_rewards: bool = False
) -> "Table":
    """Load the table at `path` and say how each column was taken."""
    from linbandit_fast._tables import load

    return _announced(load(path, reward, missing_rewards=missing_rewards, **_model(args)))


def load_candidates(
    path: str, reward: str | None, args: argparse.Namespace, *, may_be_new: bool = False
) -> "Table":
    """As `load_table`, without reading the rewards. With `may_be_new` they need no column."""
    from linbandit_fast._tables.reading import read_sheet
    from linbandit_fast._tables.table import build

    sheet = read_sheet(path)
    if reward is not None and may_be_new and sheet.match(reward) is None:
        if close := sheet.closest(reward):  # a misspelt reward would become a factor
            raise sheet.error(
                f"there is no column {reward!r}; did you mean {close!r}? If not, add it, empty"
            )
        sheet.notes.append(f"{reward}: the reward, which {path} does not have")
        reward = None
    return _announced(build(sheet, None if reward is None else sheet.find(reward), **_model(args)))


def _model(args: argparse.Namespace) -> dict[str, Any]:
    return {"columns": args.columns, "interactions": args.interactions, "formula": args.formula}


def _announced(table: "Table") -> "Table":
    print(*table.notes, sep="\n", file=sys.stderr)
    return table
