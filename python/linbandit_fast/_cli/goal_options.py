"""The options that say what an experiment is after, which `suggest` and `explain` share."""

import argparse
import re
from typing import TYPE_CHECKING, Any

from linbandit_fast._cli.table_options import names, table_kwargs
from linbandit_fast._support.extras import needs
from linbandit_fast._tables.options import TableOptions

if TYPE_CHECKING:
    from linbandit_fast._experiments.goals import GoalOptions
    from linbandit_fast._tables.io.sheet import Sheet

_NUMBER = r"\s*([-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?)(?:\s*%)?\s*"
_RANGE = re.compile(rf"{_NUMBER}\.\.(?!\.){_NUMBER}(?::{_NUMBER})?")
# What is not a list of levels: nothing, several lines, or a range that is mistyped.
_SLIP = re.compile(
    rf"|.*[\r\n].*|\s*(?:[-+.\d].*)?\.\..*|{_NUMBER}(([-\u2013:]|to){_NUMBER})+", re.S
)


def add_goal_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("goals (repeat an option for more columns)").add_argument
    columns: dict[str, Any] = {"action": "append", "metavar": "COLUMN"}
    limits: dict[str, Any] = {"action": ByColumn, "type": _limit, "metavar": "COLUMN=N"}
    add("--reward", required=True, help="a column of results, or a known cost", **columns)
    add("--minimize", action="store_true", help="smaller is better, in every reward")
    add("--smaller", help="smaller is better in this reward", **columns)
    add("--at-least", help="a lower limit", **limits)
    add("--at-most", help="an upper limit", **limits)


def read_input(args: argparse.Namespace) -> tuple["Sheet", "GoalOptions", TableOptions]:
    with needs("tables"):
        from linbandit_fast._experiments.goals import GoalOptions
        from linbandit_fast._tables.io.reading import open_sheet

    if args.minimize and args.smaller:
        raise ValueError("--minimize is for every reward, and --smaller for some; give only one")
    wanted = GoalOptions(args.reward, args.smaller or args.minimize, args.at_least, args.at_most)
    options = table_kwargs(args)
    return open_sheet(args.file, options), wanted, options


class ByColumn(argparse.Action):
    """Gathers COLUMN=VALUE into a dict, and refuses to let one value replace another."""

    def __call__(self, parser: Any, args: Any, pair: Any, option_string: Any = None) -> None:
        name, value = pair
        if name in (given := getattr(args, self.dest) or {}):
            raise argparse.ArgumentError(self, f"{name!r} is given twice")
        setattr(args, self.dest, {**given, name: value})


def _limit(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    if not name or not (found := re.fullmatch(_NUMBER, value)):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form cost=0.04")
    return name, float(found[1])


def range_or_levels(text: str) -> tuple[str, tuple[float, ...] | list[str]]:
    """A value of --vary. The first = ends the name, since levels such as SMILES hold more."""
    name, _, value = text.partition("=")
    if name and (found := _RANGE.fullmatch(value)):
        return name, tuple(float(number) for number in found.groups() if number)
    if not name or _SLIP.fullmatch(value):
        forms = "temp=20..100, temp=20..100:5 or base=KOH,CsF"
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form {forms}")
    return name, names(value)
