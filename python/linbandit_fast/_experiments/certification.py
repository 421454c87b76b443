"""Where a campaign stands, worked out afresh by replaying its batches through GapElimination."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from linbandit_fast._checks import Ints
from linbandit_fast._identifiers.gap_elimination import GapElimination
from linbandit_fast._tables import Table
from linbandit_fast._tables.results import Results


@dataclass(frozen=True)
class Standing:
    """A campaign after its batches. `rows` are the next batch, or `best` alone once `done`."""

    done: bool
    best: int | None
    gap_bound: float
    lack_of_fit: float
    rejected: bool
    rows: Ints
    report: list[str]


def replay(
    table: Table, batches: Sequence[Results], *, batch: int | None, minimize: bool, **goal: Any
) -> Standing:
    """Enter the batches until the search stops or the model is rejected, and plan the next."""
    if table.doubt:
        raise table.sheet.error("a guarantee needs certain factors; name them with `columns`")
    search, report = GapElimination(table.features, **goal), []
    for results in batches:
        if search.done or search._history.verdict.misfit:
            report.append(f"Not used, as the campaign had already ended: {results.sheet.source}")
        else:
            search._add_batch(results.rows, (-1 if minimize else 1) * results.rewards, warn=False)
    p_value = search.lack_of_fit
    if search._history.verdict.misfit:
        report.append(
            f"No guarantee: the results reject the linear model (lack of fit p = {p_value:.2g}). "
            "Start again with `interactions=True` or a fuller `formula`, or with a larger "
            "`noise_sd` if repeat runs vary more."
        )
        return Standing(False, None, math.inf, p_value, True, np.empty(0, np.int64), report)

    if batch is not None and batch < (rank := search._distinct.rank):
        raise ValueError(f"batch must be at least {rank}, the rank of the model, not {batch}")
    best = search.recommend() if batches or search.done else None
    rows = np.array([best]) if search.done else search.next_batch(batch)
    report += [] if best is None else _findings(search)
    return Standing(search.done, best, search.gap_bound, p_value, False, rows, report)


def _findings(search: GapElimination) -> Iterator[str]:
    p_value, bound, best = search.lack_of_fit, search.gap_bound, search.recommend()
    if math.isnan(p_value):
        yield "The fit could not be tested: the model can match any results on the rows run so far."
    else:
        yield f"The results do not reject the linear model (lack of fit p = {p_value:.2g})."
    claim = f"within {bound:.3g} of the best" if bound else "the best"
    claim += f", at {100 * (1 - search.delta):.10g}% confidence"
    if search.done:
        yield (
            f"Finished: row {best} is {claim}, provided that the model holds and the noise has a "
            f"standard deviation of at most {search.noise_sd:g}."
        )
    elif math.isfinite(bound):
        yield f"Row {best} leads and is {claim}; {len(search.survivors):,} rows may still be best."
    else:
        yield (
            "No bound yet: each file is fitted alone, and these are too small to compare all rows. "
            "Join the parts of one batch into one file."
        )
