"""The chi-squared test of the linear model."""

import math

import numpy as np

from linbandit_fast._batch.records import Batch
from linbandit_fast._blocks.least_squares import LeastSquares
from linbandit_fast._checks import Floats


def lack_of_fit(points: Floats, pulls: Batch, fit: LeastSquares, noise_sd: float) -> float:
    """Return the p-value of the pulled arms' mean rewards against `fit`; nan if it is saturated."""
    freedom = len(points) - fit.rank
    if freedom == 0:
        return math.nan
    residuals = np.sqrt(pulls.counts) * (pulls.sums / pulls.counts - points @ fit.theta)
    distance = math.hypot(*residuals) / noise_sd
    return chi_squared_tail(distance * distance, freedom)


def chi_squared_tail(statistic: float, freedom: int) -> float:
    """Return P(X > statistic), by the finite series that whole degrees of freedom allow."""
    half = statistic / 2
    if half == 0 or math.isinf(half):
        return float(half == 0)
    powers = (freedom / 2 - step for step in range(1, freedom // 2 + 1))
    series = sum(math.exp(p * math.log(half) - half - math.lgamma(p + 1)) for p in powers)
    return min(1.0, series + (math.erfc(math.sqrt(half)) if freedom % 2 else 0.0))
