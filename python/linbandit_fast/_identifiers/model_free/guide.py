"""Which untried arms to pull, by the model with every interaction. No bound depends on it."""

import numpy as np

from linbandit_fast._identifiers.model_free.tally import Pulls
from linbandit_fast._models.interactions.batch_choice import optimistic_rows, spread_rows
from linbandit_fast._models.interactions.factors import Factor, FactorSpace
from linbandit_fast._models.interactions.model import InteractionModel, sample
from linbandit_fast._models.interactions.results import Results
from linbandit_fast._support.checks import Floats, Ints

# The model is fitted afresh for every batch, so it is shown no more arms than this.
_MOST_RESULTS = 200
# Features that make more factors than this, as embeddings do, give way to their principal axes.
_MOST_FACTORS, _AXES, _ROWS_FOR_AXES = 32, 12, 1000


def promising_arms(
    space: FactorSpace,
    pulls: Pulls,
    untried: Ints,
    planned: Ints,
    size: int,
    rng: np.random.Generator,
) -> Ints:
    """Return `size` of the `untried` arms, given that the `planned` arms will be pulled too."""
    rows = np.flatnonzero(pulls.counts)
    results = Results(rows, pulls.counts[rows], pulls.means[rows], pulls.scatter[rows])
    if len(np.unique(results.means)) < 2:
        return spread_rows(space, untried, np.union1d(rows, planned), size, rng)
    results = results.rescaled(0.0, np.abs(results.means).max()).unskewed()
    shown = results[sample(results.means, _MOST_RESULTS, _MOST_RESULTS // 2, rng)]
    return optimistic_rows(InteractionModel(space, shown, rng), untried, planned, size, rng)


def factors_of(features: Floats) -> list[Factor]:
    """Return a text factor for each run of one-hot columns, and a number for each other column."""
    factors: list[Factor] = []
    levels = None  # of the run so far: 0 in the rows where none of its columns is 1
    for place, column in enumerate(features.T, start=1):
        if column.min() == column.max():
            continue
        ones = column == 1
        if not (ones | (column == 0)).all():
            factors.append(column.astype(np.float64))
            levels = None
        else:
            if levels is None or levels[ones].any():
                factors.append(levels := np.zeros(len(column), dtype=np.int64))
            levels[ones] = place
        if len(factors) > _MOST_FACTORS:
            return _principal_axes(features)
    return factors or [np.zeros(len(features), dtype=np.int64)]


def _principal_axes(features: Floats) -> list[Factor]:
    some = features[:: 1 + len(features) // _ROWS_FOR_AXES].astype(np.float64)
    scales = np.ptp(some, axis=0)
    scales[scales == 0] = np.inf
    axes = np.linalg.svd((some - some.mean(axis=0)) / scales, full_matrices=False).Vh[:_AXES]
    return list((axes / scales) @ features.T)
