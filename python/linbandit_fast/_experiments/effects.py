"""What each factor does to a fitted model's predictions."""

import numpy as np

from linbandit_fast._models.interactions.factors import Factor
from linbandit_fast._models.interactions.model import InteractionModel, Progress
from linbandit_fast._support.checks import Floats, Ints

# Sample sizes are cut to keep each function to about this many arithmetic operations.
_WORK = 2.5e8
_MOST_VALUES = 41


def _affordable(model: InteractionModel, predictions_each: float, least: int, most: int) -> int:
    cost = model.centres.shape[1] * (len(model.priors.space.owners) + 4 * len(model.priors))
    return int(np.clip(_WORK / (cost * predictions_each), least, most))


def importances(model: InteractionModel, rng: np.random.Generator, progress: Progress) -> Floats:
    """Return each factor's share of the predictions' variance, if factors varied independently.

    These are Shapley effects: an interaction is shared equally among its factors. They are
    estimated by walking from one random point to another, a factor at a time in random order.
    """
    space = model.priors.space
    count, rows = space.points.shape
    walks = _affordable(model, 1 + space.variety.sum(), 256, min(2**12, 2**22 // count))
    here, goal = (
        np.take_along_axis(space.points, rng.integers(rows, size=(count, walks)), axis=1)
        for _ in range(2)
    )
    first = model.predict(here)
    before, shares, everyone = first.copy(), np.zeros(count), np.arange(walks)
    for step, factors in enumerate(rng.random((count, walks)).argsort(axis=0)):
        progress(step / count)
        moving = np.flatnonzero(here[factors, everyone] != goal[factors, everyone])
        here[factors, everyone] = goal[factors, everyone]
        after = model.predict(here[:, moving])
        gains = (first[moving] - after) ** 2 - (first[moving] - before[moving]) ** 2
        shares += np.bincount(factors[moving], gains, count)
        before[moving] = after
    shares = np.maximum(shares, 0)
    return shares / (shares.sum() or 1.0)


def settings(factor: Factor) -> Ints:
    """Return a row for each level of `factor`, or for evenly ranked values of a number."""
    rows = np.unique(factor, return_index=True)[1]
    if factor.dtype.kind == "f" and len(rows) > _MOST_VALUES:
        rows = rows[np.linspace(0, len(rows) - 1, _MOST_VALUES).round().astype(int)]
    return rows


def average_predictions(
    model: InteractionModel,
    rows_by_factor: list[Ints],
    rng: np.random.Generator,
    progress: Progress,
) -> list[Floats]:
    """Return the table's average prediction if a factor were set as in each of its given rows."""
    points = model.priors.space.points
    size = _affordable(model, sum(map(len, rows_by_factor)), 4, 64)
    sample = points[:, rng.permutation(points.shape[1])[:size]]
    averages = []
    for j, rows in enumerate(rows_by_factor):
        progress(j / len(rows_by_factor))
        changed = np.tile(sample, len(rows))
        changed[j] = np.repeat(points[j, rows], sample.shape[1])
        averages.append(model.predict(changed).reshape(len(rows), -1).mean(axis=1))
    return averages
