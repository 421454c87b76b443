"""`linbandit plugins`: what is registered, and by whom."""

import argparse
from typing import Any


def add_parser(commands: Any) -> None:
    summary = "list the registered policies, noises, misspecifications and problems"
    parser = commands.add_parser(
        "plugins",
        help=summary,
        description="List the registered policies, noises, misspecifications and problems,\n"
        "with the package that provides each and the options that a spec can set.",
        epilog="examples:\n  linbandit plugins\n"
        "  LINBANDIT_PLUGINS=0 linbandit plugins    # the built-in names alone",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from linbandit_fast._registry.specs import listing
    from linbandit_fast._support.text import aligned

    print(aligned([("kind", "name", "provided by", "options"), *listing()], left=4))
    return 0
