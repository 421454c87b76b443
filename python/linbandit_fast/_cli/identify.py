"""`linbandit identify`: the samples and errors of identifiers, beside the lower bound."""

import argparse
import warnings
from typing import Any

from linbandit_fast._cli.study_options import add_study_options, build_problem, check_plot, report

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

    check_plot(args)
    problem = build_problem(args)
    if args.epsilon == 0 and args.budget is None and problem._has_tied_best():
        warnings.warn(
            "different arms tie for best, so runs may last for 10^8 samples each; "
            "set --epsilon to the gap that you would accept",
            stacklevel=1,
        )
    result = identify(
        problem,
        args.policy or (_FIXED_CONFIDENCE if args.budget is None else _FIXED_BUDGET),
        delta=args.delta,
        epsilon=args.epsilon,
        budget=args.budget,
        runs=args.runs,
        seed=args.seed,
        jobs=args.jobs,
    )
    report(result, args)
    return 0
