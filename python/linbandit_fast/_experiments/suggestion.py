"""The next rows to run: spread out until there is something to learn from, then Thompson draws."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._blocks.design import g_optimal_design
from linbandit_fast._blocks.posterior import Posterior
from linbandit_fast._checks import Floats, Ints

# Heuristics, for rewards standardised to variance 1. The noise also stands for what the model
# cannot express.
_NOISE_SD = 0.5
# Draws start wide, since a few results understate the table's spread, and narrow to half the
# posterior's width, which suits campaigns that run a small share of the table.
_RESULTS, _EXPLORATION = (0, 30), (2.5, 0.5)


@dataclass(frozen=True)
class Suggestion:
    """Rows, with the mean and standard deviation of each one's result; NaN while unknown."""

    rows: Ints
    predicted: Floats
    uncertainty: Floats


def suggest(features: Floats, rewards: Floats, size: int, *, seed: int) -> Suggestion:
    """`size` different rows among those whose reward is NaN. Larger rewards are better."""
    done = ~np.isnan(rewards)
    # A stream for each stage of a campaign, so that one seed does not repeat the same draws.
    rng = np.random.default_rng([seed, int(done.sum())])
    # Under this prior a typical row's reward has variance 1, like the standardised results.
    prior_sd = np.sqrt(len(features)) / (np.linalg.norm(features) or 1.0)
    posterior = Posterior(features.shape[1], noise_sd=_NOISE_SD, prior_sd=prior_sd)

    if len(np.unique(rewards[done])) < 2:  # results that do not vary give no scale or direction
        rows = _spread(features, done, size, posterior, rng)
        return Suggestion(rows, np.full(size, np.nan), np.full(size, np.nan))

    unit = np.abs(rewards[done]).max()  # keeps squares in range
    results = rewards[done] / unit
    centre, scale = results.mean(), results.std()
    posterior.update_many(features[done], (results - centre) / scale)
    exploration = np.interp(len(results), _RESULTS, _EXPLORATION)
    mean, taken, rows = posterior.mean, done.copy(), np.empty(size, dtype=np.int64)
    for i, draw in enumerate(posterior.sample(size, seed=rng)):
        scores = features @ (mean + exploration * (draw - mean))
        rows[i] = _take_best(scores, taken, rng)
    predicted = centre + scale * posterior.predict(features[rows])
    uncertainty = scale * np.hypot(posterior.width(features[rows]), _NOISE_SD)
    return Suggestion(rows, unit * predicted, unit * uncertainty)


def _spread(
    features: Floats, done: NDArray[np.bool_], size: int, prior: Posterior, rng: np.random.Generator
) -> Ints:
    """A G-optimal batch if it is the first and can span the rows, else the least known rows."""
    if not done.any() and size >= np.linalg.matrix_rank(features.T @ features, hermitian=True):
        design = g_optimal_design(features)
        if size >= design.rank:
            return np.flatnonzero(design.round(size, repeats=False))

    # Variances do not depend on rewards, so the rows can be chosen one by one before any is run.
    if done.any():
        prior.update_many(features[done], np.zeros(done.sum()))
    taken, rows = done.copy(), np.empty(size, dtype=np.int64)
    variances = prior.width(features) ** 2
    for i in range(size):
        rows[i] = row = _take_best(variances, taken, rng)
        # A surprise of one standard deviation moves each prediction by the root of the variance
        # that it explains. That updates every row in O(d), where a fresh width takes O(d²).
        before, x = prior.mean, features[row]
        prior.update(x, x @ before + np.sqrt(variances[row] + _NOISE_SD**2))
        variances -= (features @ (prior.mean - before)) ** 2
    return rows


def _take_best(scores: Floats, taken: NDArray[np.bool_], rng: np.random.Generator) -> int:
    """Mark the best free row as taken. Ties, up to rounding, are broken at random."""
    free = np.where(taken, -np.inf, scores)
    row = int(rng.choice(np.flatnonzero(free >= free.max() - 1e-9)))
    taken[row] = True
    return row
