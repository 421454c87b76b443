"""The `linbandit` command: picks a subcommand, and turns errors and warnings into single lines."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextvars import copy_context
from importlib import import_module
from typing import Any, NoReturn

from linbandit_fast import __version__
from linbandit_fast._cli.output import say
from linbandit_fast._support.options import flags

_COMMANDS = ("compare", "identify", "design", "suggest", "explain", "certify", "report", "plugins")
_NOT_FLAGS = {"argv", "file", "results", "run", "store"}

_EXAMPLES = """examples:
  linbandit compare --plot regret.png
  linbandit suggest experiments.xlsx --reward yield --batch 5

`linbandit COMMAND --help` describes a command."""


class _Parser(argparse.ArgumentParser):
    """Keeps the line breaks of examples, and reports bad usage in one line."""

    def __init__(self, **settings: Any) -> None:
        settings.setdefault("formatter_class", argparse.RawDescriptionHelpFormatter)
        # An abbreviation that works today would break when a later option shares its prefix.
        settings.setdefault("allow_abbrev", False)
        super().__init__(**settings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}; see `{self.prog} --help`\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 2 for bad input, 130 after Ctrl-C."""
    parser = _Parser(
        prog="linbandit",
        description="Compare linear bandit policies, and plan experiments from a table.",
        epilog=_EXAMPLES,
    )
    parser.add_argument("--version", action="version", version=f"linbandit-fast {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS:
        import_module(f"{__name__}.{name}").add_parser(commands)
    args, rest = parser.parse_known_args(argv)
    # argparse takes positional arguments only in one stretch, but results files get added last.
    if rest and ("results" not in args or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        args.results = [*args.results, *rest]
    args.argv = list(sys.argv[1:] if argv is None else argv)  # for a command that quotes itself
    return copy_context().run(_run, args)


def _run(args: argparse.Namespace) -> int:
    flags.set(vars(args).keys() - _NOT_FLAGS)
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may lack the letters of a table
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda text, *_, **__: say(f"linbandit: warning: {text}")
        try:
            status: int = args.run(args)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader, such as `head`, has left. Python flushes again at exit, and must not fail.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except (ValueError, TypeError, IndexError, OSError, ImportError) as error:
            text = str(error)
            if isinstance(error, OSError) and error.filename:
                text = f"{error.filename}: {error.strerror}"
            say(f"linbandit: error: {text}")
            return 2
        except MemoryError as error:
            advice = f"out of memory; use fewer arms, features or runs. {error}"
            say(f"linbandit: error: {advice.rstrip()}")
            return 2
        except KeyboardInterrupt:
            return 130
    return status
