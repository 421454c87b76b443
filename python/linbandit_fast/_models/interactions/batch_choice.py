"""The next batch under the model with every interaction: spread out at first, then optimistic."""

import math

import numpy as np

from linbandit_fast._models.interactions.factors import FactorSpace
from linbandit_fast._models.interactions.model import (
    InteractionModel,
    Progress,
    quiet,
    sample,
    stage,
)
from linbandit_fast._models.interactions.priors import Priors
from linbandit_fast._support.checks import Floats, Ints

# A row's score is its mean plus this many standard deviations. A late row of a large batch helps
# only by beating all before it, so from the sixth on, each doubling adds a little.
_OPTIMISM, _PER_DOUBLING = 2.0, 0.35
# Limits on the cost: the covariances that are held, the fewest rows that are scored in full, and
# the most rows, among those under way and in a batch, whose effect on the others is worked out.
_MOST_HELD, _FEWEST_SCORED, _MOST_UPDATES = 2**22, 2000, 256


def spread_rows(
    space: FactorSpace, free: Ints, taken: Ints, size: int, rng: np.random.Generator
) -> Ints:
    """Return `size` of the `free` rows, each the least like those `taken` and those before it."""
    prior = Priors.typical(space)
    free = rng.permutation(free)[: max(4 * _FEWEST_SCORED, 2 * size)]
    points = space.points[:, free]

    def likeness(row: int) -> Floats:
        squares: Floats = (prior.covariance(space.points[:, [row]], points)[0, 0] - 1) ** 2
        return squares

    crowding = sum(map(likeness, rng.permutation(taken)[:_FEWEST_SCORED]), np.zeros(len(free)))
    rows = np.empty(size, dtype=np.int64)
    for i in range(size):
        place = _best(-crowding)
        rows[i] = free[place]
        crowding += likeness(free[place])
        crowding[place] = np.inf
    return rows


def optimistic_rows(
    model: InteractionModel,
    free: Ints,
    running: Ints,
    size: int,
    rng: np.random.Generator,
    progress: Progress = quiet,
) -> Ints:
    """Return `size` of the `free` rows, by upper confidence bounds averaged over the priors.

    A row that is `running`, or already in the batch, lowers variances and leaves means alone.
    """
    running = rng.permutation(running)[:_MOST_UPDATES]
    per_update = math.ceil(size / _MOST_UPDATES)
    updates = len(running) + math.ceil(size / per_update)
    room = _MOST_HELD // (len(model.priors) * (model.centres.shape[1] + updates))
    if len(free) > (most := max(room, _FEWEST_SCORED, 2 * size)):
        means = model.rough_scores(model.priors.space.points[:, free], stage(progress, 0, 0.6))
        free = free[sample(means, most, 3 * most // 4, rng)]
    rows = np.concatenate([running, rng.permutation(free)])

    belief = Belief(model, rows, updates)
    for place in range(len(running)):
        belief.expect(place)
    taken = np.arange(len(rows)) < len(running)
    batch = np.empty(size, dtype=np.int64)
    for i in range(size):
        optimism = _OPTIMISM + _PER_DOUBLING * math.log2(max((i + 1) / 5, 1))
        place = _best(np.where(taken, -np.inf, belief.mean + optimism * belief.sd))
        batch[i], taken[place] = rows[place], True
        if i % per_update == 0:
            progress(0.6 + 0.4 * i / size)
            belief.expect(place)
    return batch


class Belief:
    """The standardised `mean` and `sd` of some rows, as runs are planned on them."""

    def __init__(self, model: InteractionModel, rows: Ints, updates: int) -> None:
        self._model, self._points = model, model.priors.space.points[:, rows]
        self._k = model.priors.covariance(self._points, model.centres)
        means, self._variances = model.moments(self._k)
        self.mean = means.mean(axis=0)
        # The rows that planned runs add to the Cholesky factor of the covariance.
        self._factor = np.empty((len(model.priors), updates, len(rows)))
        self._used = 0
        self.sd = self._sd()

    def _sd(self) -> Floats:
        sd: Floats = np.sqrt(self._variances * self._model.unit_variance[:, None]).mean(axis=0)
        return sd

    def expect(self, place: int) -> Floats:
        """Plan a run, and return how each mean would move if its result were one sd too high."""
        model, k, factor = self._model, self._k, self._factor[:, : self._used]
        shared = model.priors.covariance(self._points[:, [place]], self._points)
        shared -= k[:, [place]] @ model.gain @ k.mT + factor[:, :, [place]].mT @ factor
        new = shared[:, 0] / np.sqrt(self._variances[:, place] + model.priors.noise)[:, None]
        self._factor[:, self._used] = new
        self._used += 1
        self._variances = np.maximum(self._variances - new**2, 0)
        self.sd = self._sd()
        moves: Floats = np.mean(new * np.sqrt(model.unit_variance)[:, None], axis=0)
        return moves


def _best(scores: Floats) -> int:
    """Return the first place of the best score, up to rounding. The rows are in random order."""
    return int(np.argmax(scores >= scores.max() - 1e-7))
