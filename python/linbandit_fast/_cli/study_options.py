"""What `compare` and `identify` share: the problem, the runs and the report."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from linbandit_fast._cli.labelled import labelled_study
from linbandit_fast._cli.output import add_plot_option, check_plot, save_plot
from linbandit_fast._cli.run_sheet import Reward
from linbandit_fast._cli.table_options import add_table_options, load_table, table_kwargs
from linbandit_fast._support.options import named

if TYPE_CHECKING:
    from linbandit_fast._simulation import Problem


def add_study_options(parser: argparse.ArgumentParser, *, problem: str, policies: str) -> None:
    """Add the shared options. `problem` is the default spec; `policies` describes the default."""
    add = parser.add_argument
    add(
        "--policy",
        action="append",
        metavar="SPEC",
        help=f"a name from `linbandit plugins`, with options; repeat it (default: {policies})",
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--problem",
        default=problem,
        metavar="SPEC",
        help="sphere:n_arms=K,dim=D[,seed=S], ball:dim=D, soare[:dim=D,angle=A,scale=S] or "
        "another name from `linbandit plugins` (default: %(default)s)",
    )
    source.add_argument("--table", metavar="FILE", help="a table with one arm on each row")
    add("--reward", action=Reward, metavar="COLUMN", help="the table's column of mean rewards")
    add("--minimize", action="store_true", help="smaller rewards are better")
    add_table_options(parser)
    add(
        "--noise",
        metavar="SPEC",
        help="such as gaussian:sd=0.5, uniform or bernoulli "
        "(default: Gaussian with sd 1, or for a table a tenth of the rewards' sd)",
    )
    add(
        "--misspecification",
        metavar="NAME:epsilon=E",
        help="move each mean by at most E, such as adversarial:epsilon=0.1",
    )
    add("--runs", type=int, default=20, metavar="N", help="runs of each policy (default: 20)")
    add("--seed", type=int, default=0, help="seed of the runs (default: 0)")
    add("--jobs", type=int, metavar="N", help="worker processes; -1 uses every core (default: 1)")
    add("--checkpoint", metavar="FOLDER", help="keep finished runs here, and carry on from them")
    add_plot_option(parser, "the result")
    add("--json", action="store_true", help="print JSON in place of the table")


def run_study(
    study: Callable[..., Any],
    args: argparse.Namespace,
    defaults: Callable[[Any], list[str]],
    **goal: Any,
) -> int:
    """Call `simulate` or `identify`, and report. `defaults` gives the policies for a problem."""
    check_plot(args.plot, args.table)
    runs = {"runs": args.runs, "seed": args.seed, "jobs": args.jobs, "checkpoint": args.checkpoint}
    if args.table is not None and getattr(args, "label", None) is not None:
        problem, policies = labelled_study(args)
    else:
        problem = _problem(args)
        policies = args.policy or defaults(problem)
    result = study(problem, policies, **runs, **goal)
    print(json.dumps(result.to_dict(), allow_nan=False) if args.json else result)
    if args.plot is not None:
        # A bare Figure needs no display, whatever backend pyplot would choose.
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7, 4.5), layout="constrained")
        result.plot(figure.add_subplot())
        save_plot(figure, args.plot)
    return 0


def is_on_space(problem: Any) -> bool:
    from linbandit_fast._arms.spaces import Space

    return isinstance(getattr(problem, "arms", None), Space)


def _problem(args: argparse.Namespace) -> Any:
    from linbandit_fast._registry.specs import parse, unparse
    from linbandit_fast._simulation import Problem

    problem = _generated(args) if args.table is None else _tabulated(args)
    for option in ("minimize", "misspecification"):
        if getattr(args, option) and not isinstance(problem, Problem):
            raise ValueError(f"--{option} needs one Problem, which {args.problem} is not: drop it")
    if args.minimize:
        problem = problem._mirrored()
    if args.misspecification is None:
        return problem
    name, options = parse(args.misspecification)
    if "epsilon" not in options:
        raise ValueError(f"--misspecification needs its size: write {name}:epsilon=0.1")
    epsilon, seed = options.pop("epsilon"), options.pop("seed", 0)
    return problem.misspecified(unparse(name, options), epsilon, seed=seed)


def _generated(args: argparse.Namespace) -> Any:
    from linbandit_fast._registry.hooks import PROBLEM
    from linbandit_fast._registry.registrations import look_up
    from linbandit_fast._registry.specs import check_options, parse

    for option in ("reward", "label", *table_kwargs(args)):
        if getattr(args, option, None):
            raise ValueError(f"{named(option)} describes a table: add --table FILE, or drop it")
    name, options = parse(args.problem)
    factory = look_up(PROBLEM, name)
    if args.noise is not None:
        options["noise"] = args.noise
    check_options(name, factory, options)
    return factory(**options)


def _tabulated(args: argparse.Namespace) -> Problem:
    from linbandit_fast._simulation import Problem

    if args.reward is None:
        raise ValueError("--table needs --reward COLUMN, the column that holds each row's reward")
    table = load_table(args.table, args.reward, args)
    return Problem._from_rows(table.features, table.rewards, args.noise)
