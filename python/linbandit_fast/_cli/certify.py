"""`linbandit certify`: the best row with its guarantee, or the next batch towards one."""

import argparse
import json
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from linbandit_fast import _checks
from linbandit_fast._cli.flags import say
from linbandit_fast._cli.run_sheet import add_run_sheet_options, check_run_sheet_options, write
from linbandit_fast._cli.table_options import load_table

if TYPE_CHECKING:
    from linbandit_fast._experiments.certification import Standing

_EXAMPLES = """examples:
  linbandit certify table.csv --reward yield --noise-sd 2 --epsilon 3 --output 1.csv
  linbandit certify table.csv 1.csv --reward yield --noise-sd 2 --epsilon 3 --output 2.csv

Fill in each batch's rewards, then give every batch so far, oldest first, with the same options.
The exit status is 1 if the results reject the model."""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "certify",
        help="find a row that is provably close to the best, batch by batch",
        description="Write the best row with its guarantee, or else the next batch to run.",
        epilog=_EXAMPLES,
    )
    add = parser.add_argument
    add("--reward", required=True, metavar="COLUMN", help="the column of results")
    add("--noise-sd", type=float, required=True, metavar="S", help="at least that of repeat runs")
    add("--epsilon", type=float, required=True, metavar="E", help="how close to the best will do")
    add("--delta", type=float, default=0.05, help="the chance of being wrong (default: 0.05)")
    add("--batch", type=int, metavar="N", help="runs in the next batch (default: growing)")
    add("--minimize", action="store_true", help="smaller results are better")
    add("--json", action="store_true", help="print done, best, gap_bound and lack_of_fit")
    add_run_sheet_options(parser)
    add("results", nargs="*", default=[], metavar="RESULTS", help="filled-in batches, oldest first")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from linbandit_fast._experiments.certification import replay
    from linbandit_fast._identifiers.gap_elimination import GapElimination
    from linbandit_fast._tables.results import read_results
    from linbandit_fast._tables.runs import Runs

    check_run_sheet_options(args, *args.results)
    goal = {
        "delta": _checks.probability(args.delta, "--delta"),
        "epsilon": _checks.non_negative(args.epsilon, "--epsilon"),
        "noise_sd": _checks.positive(args.noise_sd, "--noise-sd"),
    }
    table = load_table(args.file, args.reward, args, missing_rewards=True, may_be_new=True)
    if table.doubt:
        raise table.sheet.error(
            "a guarantee needs the factors to be certain; name them with --columns"
        )
    reward = table.reward or args.reward
    batches = read_results(args.results, table, reward)
    for batch in batches:
        for note in batch.sheet.notes:
            say(args, note)
    sign = -1 if args.minimize else 1
    search = GapElimination(table.features, **goal, seed=args.seed)
    standing = replay(search, ((batch.rows, sign * batch.rewards) for batch in batches))

    rows = np.array([standing.best]) if standing.done else _next_batch(standing, args.batch)
    if len(rows) and (args.output is not None or not args.json):
        write(Runs(table.sheet, rows, blank=None if standing.done else reward), args)
    _report(standing, len(rows), args)
    if args.json:
        print(json.dumps(_summary(standing)))
    return 1 if standing.misfit else 0


def _next_batch(standing: "Standing", size: int | None) -> _checks.Ints:
    if standing.misfit:
        return np.empty(0, dtype=np.int64)
    try:
        return standing.search.next_batch(size)
    except ValueError as error:  # too few runs, said of the argument that --batch sets
        raise ValueError(str(error).replace("size", "--batch", 1)) from None


def _report(standing: "Standing", runs: int, args: argparse.Namespace) -> None:
    p_value, bound = standing.search.lack_of_fit, standing.gap_bound
    if unused := args.results[standing.batches :]:
        say(args, f"Not used, as the campaign had already ended: {', '.join(unused)}")
    if standing.misfit:
        richer = "a fuller --formula" if args.interactions or args.formula else "--interactions"
        say(
            args,
            f"No guarantee: the results reject the linear model (lack of fit p = {p_value:.2g}). "
            f"Start again with {richer}, or with a larger --noise-sd if repeat runs vary more.",
        )
        return
    if not math.isnan(p_value):
        say(args, f"The results do not reject the linear model (lack of fit p = {p_value:.2g}).")
    elif standing.batches or standing.done:
        say(
            args,
            "The fit could not be tested: the model can match any results on the rows run so far.",
        )
    claim = f"within {bound:.3g} of the best" if bound else "the best"
    claim += f", at {100 * (1 - args.delta):.10g}% confidence"
    if standing.done:
        say(
            args,
            f"Finished: row {standing.best} is {claim}, provided that the model holds and the "
            f"noise has a standard deviation of at most {args.noise_sd:g}.",
        )
        return
    if math.isfinite(bound):
        left = len(standing.search.survivors)
        say(args, f"Row {standing.best} leads and is {claim}; {left:,} rows may still be best.")
    elif standing.batches:
        say(
            args,
            "No bound yet: each file is fitted alone, and these are too small to compare all rows. "
            "Join the parts of one batch into one file.",
        )
    say(
        args,
        f"Not finished: run the next batch of {runs:,}, fill it in, and add its file to RESULTS.",
    )
    if args.json and args.output is None:
        say(args, "With --json, the batch is written only if you give --output.")


def _summary(standing: "Standing") -> dict[str, object]:
    figures = {"gap_bound": standing.gap_bound, "lack_of_fit": standing.search.lack_of_fit}
    known = {name: value if math.isfinite(value) else None for name, value in figures.items()}
    return {"done": standing.done, "best": standing.best, **known}
