"""The options shared by every command that reads a table."""

import argparse
import csv
from typing import TYPE_CHECKING, Any, cast

from linbandit_fast._cli.output import say
from linbandit_fast._support.extras import needs
from linbandit_fast._tables.options import TableOptions

if TYPE_CHECKING:
    from linbandit_fast._tables.table import Table


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how a table is read, and how its columns become features."""
    add = parser.add_argument_group("factors (default: all but results and labels)").add_argument
    add("--columns", type=names, metavar="A,B", help="the columns that are factors")
    add("--ignore", type=names, action="extend", metavar="A,B", help="columns that are not")
    add("--sequences", type=names, metavar="COLUMN", help="make a factor of each letter's position")
    add("--interactions", action="store_true", help="add products of two factors to a linear model")
    add("--formula", help="a linear model in full, such as 'base * ligand + log(dose)'")
    add = parser.add_argument_group("reading the file").add_argument
    add("--sheet", metavar="NAME", help="the sheet, if a workbook has several")
    add("--encoding", metavar="NAME", help="of text that is not UTF-8, such as cp1251 or gbk")
    add("--header-row", type=int, metavar="N", help="the line of the column names, from 1")


def names(text: str) -> list[str]:
    """Names between commas. As in CSV, quotes let one hold a comma."""
    return next(csv.reader([text], skipinitialspace=True))


def table_kwargs(args: argparse.Namespace) -> TableOptions:
    """Those options, as the library takes them."""
    return cast(TableOptions, {name: getattr(args, name) for name in TableOptions.__annotations__})


def load_table(path: str, reward: str | None, args: argparse.Namespace, **how: Any) -> "Table":
    """Load the table at `path`, as `_tables.load` does, and say how each column was taken."""
    with needs("tables"):
        from linbandit_fast._tables.table import load

    table = load(path, reward, **table_kwargs(args), **how)
    say(*table.notes)
    return table
