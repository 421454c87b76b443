"""`linbandit identify`: the samples and errors of identifiers, beside the lower bound."""

import argparse
from typing import Any

from linbandit_fast._cli.study_options import add_study_options, is_on_space, run_study

_FIXED_CONFIDENCE = ["gap-elimination", "rage", "lingape", "static-design"]
_FIXED_BUDGET = ["od-linbai", "static-design", "online-to-batch"]

_EXAMPLES = """examples:
  linbandit identify --plot samples.png
  linbandit identify --problem soare:dim=5 --policy gap-elimination --policy rage
  linbandit identify --problem sphere:n_arms=100,dim=8 --budget 2000 --runs 200"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "identify",
        help="simulate searches for the best arm and compare their cost",
        description="Simulate searches for the best arm, and show their samples and errors\n"
        "beside the lower bound.",
        epilog=_EXAMPLES,
    )
    add = parser.add_argument
    add("--delta", type=float, default=0.05, help="allowed chance of error (default: 0.05)")
    add(
        "--epsilon",
        type=float,
        default=0.0,
        help="an arm this close to the best counts as right (default: 0)",
    )
    add("--budget", type=int, metavar="N", help="pulls for the fixed-budget methods")
    add_study_options(
        parser,
        problem="soare:dim=5,angle=0.1",
        policies=f"{', '.join(_FIXED_CONFIDENCE)}; with --budget: {', '.join(_FIXED_BUDGET)}",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from linbandit_fast._simulation import identify

    def defaults(problem: Any) -> list[str]:
        if getattr(problem, "targets", None) is not None:
            return ["gap-elimination", "rage"]
        if is_on_space(problem):
            return (
                ["static-design"] if args.budget is None else ["static-design", "online-to-batch"]
            )
        return _FIXED_CONFIDENCE if args.budget is None else _FIXED_BUDGET

    goal = {"delta": args.delta, "epsilon": args.epsilon, "budget": args.budget}
    return run_study(identify, args, defaults, **goal)
