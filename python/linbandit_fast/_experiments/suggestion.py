"""The next rows to run: new conditions first, chosen by a model of the results so far."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._experiments.models import EveryInteraction, Linear, Measurements
from linbandit_fast._models.interactions.factors import Factor
from linbandit_fast._models.interactions.model import Progress, quiet, stage
from linbandit_fast._support.checks import Floats, Ints


@dataclass(frozen=True)
class Suggestion:
    """Rows, with the mean and standard deviation of each one's result; NaN while unknown.

    The last `repeats` of them repeat a condition, because no new one was left.
    """

    rows: Ints
    predicted: Floats
    uncertainty: Floats
    repeats: int


def suggest(
    factors: Sequence[Factor],
    rewards: Floats,
    size: int,
    *,
    seed: int,
    running: NDArray[np.bool_] | None = None,
    set_aside: NDArray[np.bool_] | None = None,
    features: Floats | None = None,
    progress: Progress | None = None,
) -> Suggestion:
    """`size` different rows that have no reward and no mark. Larger rewards are better.

    With `features`, the model is linear in them, and the factors only tell conditions apart.
    """
    progress, data = progress or quiet, Measurements(factors, rewards)
    running, set_aside = (
        np.zeros_like(data.done) if m is None else m for m in (running, set_aside)
    )
    used = data.done | running | set_aside
    if size > (left := np.count_nonzero(~used)):
        raise ValueError(f"size must be at most {left:,}, the rows that are left, not {size:,}")
    # A stream for each stage of a campaign, so that one seed does not repeat the same draws.
    rng = np.random.default_rng([seed, int(used.sum())])
    model = (
        EveryInteraction(factors, data, rng) if features is None else Linear(features, data, rng)
    )

    new = _first_free_rows(data.conditions, used, avoid=used)
    free, rows = new, np.empty(0, dtype=np.int64)
    while len(rows) < size:
        if len(free):
            planned = np.concatenate([np.flatnonzero(running), rows])
            count = min(size - len(rows), len(free))
            share = stage(progress, *(0.7 * (len(rows) + n) / size for n in (0, count)))
            rows = np.concatenate([rows, model.choose(free, planned, count, share)])
            used[rows] = True
        # Conditions are repeated once each before any is repeated twice, and those set aside last.
        if not len(free := _first_free_rows(data.conditions, used, avoid=set_aside)):
            free = _first_free_rows(data.conditions, used, avoid=np.zeros_like(used))

    predicted = uncertainty = np.full(size, np.nan)
    if data.vary:
        predicted, uncertainty = model.forecast(rows, stage(progress, 0.7, 1))
    return Suggestion(rows, data.unit * predicted, data.unit * uncertainty, max(size - len(new), 0))


def _first_free_rows(conditions: Ints, used: NDArray[np.bool_], avoid: NDArray[np.bool_]) -> Ints:
    """Return the first unused row of each condition that has no row to `avoid`."""
    rows = np.flatnonzero(~used & ~np.isin(conditions, conditions[avoid]))
    return rows[np.unique(conditions[rows], return_index=True)[1]]
