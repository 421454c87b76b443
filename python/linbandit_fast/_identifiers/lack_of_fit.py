"""Pulls that put the linear model to the test, and the p-value that reports on it."""

import math

import numpy as np

from linbandit_fast._batch.evidence import Evidence
from linbandit_fast._batch.noise import ENOUGH_REPEATS, NoiseScale
from linbandit_fast._batch.pulls import Batch
from linbandit_fast._identifiers.distinct_arms import DistinctArms
from linbandit_fast._models.least_squares import squared_norms
from linbandit_fast._support.checks import Floats, Ints

_NEW_ARMS = 3


def is_untested(arms: DistinctArms, evidence: Evidence, noise: NoiseScale) -> bool:
    """Whether the model could be wrong, and these pulls could not have shown it."""
    if len(arms.rows) == arms.rank or not len(evidence.pulls.rows):
        return False
    return _fits_anything(arms, evidence.pulls) or _repeats_lacking(evidence, noise) > 0


def probe(arms: DistinctArms, evidence: Evidence, noise: NoiseScale, size: int | None) -> Batch:
    """Return at most `size` pulls: new arms twice each, and repeats to measure them against."""
    pulls = evidence.pulls
    new = _farthest(arms, pulls.rows) if _fits_anything(arms, pulls) else pulls.rows[:0]
    lacking = _repeats_lacking(evidence, noise) - len(new)
    repeats = np.full(lacking + 1 if lacking > 0 else 0, pulls.rows[pulls.counts.argmax()])
    return Batch.planned(
        *np.unique(np.append(np.repeat(new, 2), repeats)[:size], return_counts=True)
    )


def _fits_anything(arms: DistinctArms, pulls: Batch) -> bool:
    return len(pulls.rows) == arms.fit(pulls).rank


def _repeats_lacking(evidence: Evidence, noise: NoiseScale) -> int:
    """Return how many more repeats an unknown noise needs, for a test of fit to have power."""
    return 0 if noise.given else ENOUGH_REPEATS - int(evidence.pure_error.freedom + evidence.ties)


def _farthest(arms: DistinctArms, pulled: Ints) -> Ints:
    """Return new arms, each as far as it can be from those before, where a curve shows most."""
    norms, distances = squared_norms(arms.points), np.full(len(arms.rows), np.inf)

    def approach(point: Floats) -> None:
        np.minimum(
            distances, np.abs(norms - 2 * (arms.points @ point) + point @ point), out=distances
        )

    for point in arms.at(pulled):
        approach(point)
    distances[np.isin(arms.rows, arms.with_twins(pulled))] = -1
    new: list[np.intp] = []
    while len(new) < _NEW_ARMS and distances[place := distances.argmax()] >= 0:
        new.append(place)
        approach(arms.points[place])
        distances[place] = -1
    return arms.rows[new]


def p_value(arms: DistinctArms, pulls: Batch, noise_sd: float | None) -> float:
    """Return that of the usual test of fit: χ² against `noise_sd`, or else F against repeats."""
    if not len(pulls.rows) or not (misfit := arms.misfit(pulls)).freedom:
        return math.nan
    if noise_sd:
        return chi_squared_tail(misfit.total / noise_sd / noise_sd, int(misfit.freedom))
    if not (scatter := float(pulls.scatter.sum())):
        return math.nan
    repeats = pulls.size - len(pulls.rows)
    return beta_cdf(scatter / (scatter + misfit.total), repeats / 2, misfit.freedom / 2)


def chi_squared_tail(statistic: float, freedom: int) -> float:
    """Return P(X > statistic), by the finite series that whole degrees of freedom allow."""
    half = statistic / 2
    if half == 0 or math.isinf(half):
        return float(half == 0)
    powers = (freedom / 2 - step for step in range(1, freedom // 2 + 1))
    series = sum(math.exp(p * math.log(half) - half - math.lgamma(p + 1)) for p in powers)
    return min(1.0, series + (math.erfc(math.sqrt(half)) if freedom % 2 else 0.0))


def beta_cdf(x: float, a: float, b: float) -> float:
    """Return the regularised incomplete beta function, by its continued fraction."""
    if x <= 0 or x >= 1:
        return float(x >= 1)
    if flipped := x > (a + 1) / (a + b + 2):  # the fraction converges quickly on one side only
        x, a, b = 1 - x, b, a
    tail = 1.0
    for m in range(100 + 10 * math.isqrt(int(min(a, b))), 0, -1):
        tail = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / tail
        tail = 1 - (a + m - 1) * (a + b + m - 1) * x / ((a + 2 * m - 2) * (a + 2 * m - 1)) / tail
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    share = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / a / tail
    return 1 - share if flipped else share
