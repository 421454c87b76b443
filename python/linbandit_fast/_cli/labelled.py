"""`--label`: a table's rows as the cases of a contextual problem."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from linbandit_fast._cli.output import say
from linbandit_fast._cli.table_options import load_table, table_kwargs
from linbandit_fast._support.extras import needs
from linbandit_fast._tables.options import TableOptions

if TYPE_CHECKING:
    from linbandit_fast._simulation import ContextualProblem

LABEL_POLICIES = ["bandit", "lints:auto=true", "linucb:auto=true", "uniform"]
_NEED_NO_FEATURES = {"bandit", "uniform"}


def labelled_study(args: argparse.Namespace) -> tuple[ContextualProblem, list[str]]:
    """The problem, and the policies that are to play it.

    `bandit` is shown each row as a record, and the others its features. A table with empty cells
    or very many levels has no features, and default policies that need them are then left out.
    """
    import numpy as np

    from linbandit_fast._registry.specs import parse
    from linbandit_fast._simulation import ContextualProblem

    for option in ("reward", "noise", "misspecification", "minimize"):
        if getattr(args, option):
            raise ValueError(f"--label pays 1 for the right label and 0 otherwise: drop --{option}")
    # A formula asks for a linear model, and `bandit` would see the columns that it leaves out.
    policies = args.policy or LABEL_POLICIES[args.formula is not None :]
    names = [parse(spec)[0] for spec in policies]
    on_features = [spec for spec in policies if parse(spec)[0] not in _NEED_NO_FEATURES]
    if "bandit" not in names:
        table = load_table(args.table, args.label, args)
        return ContextualProblem.from_labels(table.features, table.results[0].texts), policies

    with needs("tables"):
        from linbandit_fast._tables.records import labelled_records

    options = TableOptions(**table_kwargs(args))
    records, labels, notes, summary = labelled_records(args.table, args.label, options)
    features = None
    try:
        features = load_table(args.table, args.label, args).features if on_features else None
    except ValueError as error:
        if args.policy or args.sequences or args.interactions:
            raise
        policies = [spec for spec in policies if spec not in on_features]
        notes.append(f"warning: {' and '.join(on_features)} cannot play this table: {error}")
    if features is None:
        say(*notes)
        features = np.zeros((len(records), 1))
    say(f"bandit is given {summary}")
    problem = ContextualProblem.from_labels(features, labels)
    problem._records = records
    return problem, policies
