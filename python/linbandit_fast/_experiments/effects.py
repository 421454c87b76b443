"""What each factor does to a fitted model's predictions.

A factor and its descriptors are several rows of the model's points. `owners` gives each row's
factor, and the rows of one factor always change together.
"""

import numpy as np

from linbandit_fast._models.interactions.factors import Factor, Points
from linbandit_fast._models.interactions.model import InteractionModel, Progress
from linbandit_fast._support.checks import Floats, Ints

# Sample sizes are cut to keep each function to about this many arithmetic operations.
_WORK = 2.5e8
_MOST_VALUES = 41


def _affordable(model: InteractionModel, predictions_each: float, least: int, most: int) -> int:
    cost = model.centres.shape[1] * (len(model.priors.space.owners) + 4 * len(model.priors))
    return int(np.clip(_WORK / (cost * predictions_each), least, most))


def importances(
    model: InteractionModel,
    points: Points,
    owners: Ints,
    rng: np.random.Generator,
    progress: Progress,
) -> Floats:
    """Return each factor's share of the predictions' variance, if factors varied independently.

    These are Shapley effects: an interaction is shared equally among its factors. They are
    estimated by walking from one random point to another, a factor at a time in random order.
    """
    count, most = owners.max() + 1, min(2**12, 2**22 // len(owners))
    walks = _affordable(model, 1 + model.priors.space.variety.sum(), 256, most)
    draws = (rng.integers(points.shape[1], size=(count, walks))[owners] for _ in range(2))
    here, there = (np.take_along_axis(points, rows, axis=1) for rows in draws)
    first = model.predict(here)
    before, shares = first.copy(), np.zeros(count)
    for step, factors in enumerate(rng.random((count, walks)).argsort(axis=0)):
        progress(step / count)
        changes = (owners[:, None] == factors) & (here != there)
        moving = np.flatnonzero(changes.any(axis=0))
        here[changes] = there[changes]
        after = model.predict(here[:, moving])
        gains = (first[moving] - after) ** 2 - (first[moving] - before[moving]) ** 2
        shares += np.bincount(factors[moving], gains, count)
        before[moving] = after
    shares = np.maximum(shares, 0)
    return shares / (shares.sum() or 1.0)


def settings(factor: Factor) -> tuple[Ints, Ints]:
    """Return a row for each level, or for evenly ranked values of a number; and each row's."""
    _, rows, places = np.unique(factor, return_index=True, return_inverse=True)
    if factor.dtype.kind == "f" and len(rows) > _MOST_VALUES:
        places = np.rint(places * (_MOST_VALUES - 1) / (len(rows) - 1)).astype(np.intp)
        rows = rows[np.linspace(0, len(rows) - 1, _MOST_VALUES).round().astype(int)]
    return rows, places


def averages(
    model: InteractionModel,
    points: Points,
    owners: Ints,
    rows_by_factor: list[Ints],
    rng: np.random.Generator,
    progress: Progress,
) -> list[Floats]:
    """Return the average prediction and its doubt, with a factor as in each of its given rows."""
    size = _affordable(model, sum(map(len, rows_by_factor)), 4, 64)
    sample = points[:, rng.permutation(points.shape[1])[:size]]
    found = []
    for j, rows in enumerate(rows_by_factor):
        progress(j / len(rows_by_factor))
        own = (owners == j)[:, None]
        pairs = [model.average(np.where(own, points[:, [row]], sample)) for row in rows]
        found.append(np.transpose(pairs))
    return found
