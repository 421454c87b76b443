"""`linbandit compare`: the regret of policies on one problem."""

import argparse
from typing import Any

from linbandit_fast._cli.labelled import LABEL_POLICIES
from linbandit_fast._cli.study_options import add_study_options, is_on_space, run_study

_POLICIES = ["lints", "linucb", "gaussian-ts", "phased-elimination", "uniform"]

_EXAMPLES = """examples:
  linbandit compare --plot regret.png
  linbandit compare --problem sphere:n_arms=1000,dim=16 --noise gaussian:sd=0.5 \\
      --policy lints --policy linucb:exploration=1
  linbandit compare --table reactions.csv --reward yield --horizon 2000
  linbandit compare --table tickets.csv --label team --horizon 2000"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "compare",
        help="simulate policies and compare their regret",
        description="Simulate policies on one problem and compare their cumulative regret.",
        epilog=_EXAMPLES,
    )
    parser.add_argument(
        "--horizon", type=int, default=10_000, metavar="N", help="rounds per run (default: 10000)"
    )
    add_study_options(
        parser,
        problem="sphere:n_arms=200,dim=8",
        policies=f"{', '.join(_POLICIES)}; with --label: {', '.join(LABEL_POLICIES)}",
    )
    parser.add_argument(
        "--label",
        metavar="COLUMN",
        help="in place of --reward: each round shows a row of the table, and its label pays 1",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from linbandit_fast._simulation import simulate

    return run_study(simulate, args, _default_policies, horizon=args.horizon)


def _default_policies(problem: Any) -> list[str]:
    if hasattr(problem, "contexts"):
        return LABEL_POLICIES
    return ["lints", "uniform"] if is_on_space(problem) else _POLICIES
