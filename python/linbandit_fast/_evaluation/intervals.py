"""Intervals for a policy's mean reward: one that is guaranteed, and one that is approximate."""

import math
from statistics import NormalDist

import numpy as np

from linbandit_fast._support.checks import Floats

# The bets that `lower_bound` mixes. The best is near sqrt(12 / (n × variance)), so the small ones,
# which only long logs with large weights need, share little of the stake.
_BETS = 2.0 ** -np.arange(1, 19)
_STAKES = np.maximum(np.arange(1, 19) - 9, 1) ** -2.0
_STAKES /= _STAKES.sum()
# The share of delta that pays for the error of chances that are frequencies.
_FOR_DRAWS = 0.2


def guaranteed(
    weights: Floats, rewards: Floats, delta: float, shared_draws: int | None
) -> tuple[float, float]:
    """For rewards from 0 to 1. The upper end is a lower bound on what the policy fails to earn."""
    alpha = delta / 2 * (1 if shared_draws is None else 1 - _FOR_DRAWS)
    low = lower_bound(weights * rewards, alpha)
    high = 1 - lower_bound(weights * (1 - rewards), alpha)
    if shared_draws is not None:
        # The frequencies' worth is an average of independent draws' worth. Chernoff's bound, with
        # KL(p, q) >= (p - q)² / (2 max(p, q)), limits how far that is from the policy's.
        slack = math.log(2 / (_FOR_DRAWS * delta)) / shared_draws
        low -= math.sqrt(2 * low * slack)
        high += slack + math.sqrt(slack**2 + 2 * high * slack)
    return max(low, 0.0), min(high, 1.0)


def lower_bound(values: Floats, alpha: float) -> float:
    """A bound from 0 to 1 that passes the average of the values' means with chance `alpha` at most.

    No value is negative, and each has a mean m of its own, at most 1, given the earlier ones. For
    a bet b under 1 and any guess g from 0 to 1 made from earlier values, the product of
    (1 + b(value - g)) / exp(b(m - g)) is a non-negative supermartingale, as 1 + x <= exp(x). So
    is a mixture over bets, which by Ville's inequality reaches 1 / alpha with chance alpha at most.
    It falls as the average of the m rises, and the bound is where it crosses 1 / alpha.
    """
    n = len(values)
    guesses = np.minimum(np.concatenate([[0.0], values[:-1].cumsum() / np.arange(1, n)]), 1)
    # The logarithm of each bet's part of the mixture, if every mean were 0.
    gains = _BETS * guesses.sum() + np.log(_STAKES)
    # In blocks that stay in the cache, with one logarithm for four factors.
    for errors in np.pad(values - guesses, (0, -n % 2048)).reshape(-1, 4, 512):
        gains += np.log((1 + np.multiply.outer(_BETS, errors)).prod(axis=1)).sum(axis=1)
    low, high = 0.0, 1.0
    for _ in range(60):
        middle = (low + high) / 2
        refuted = np.logaddexp.reduce(gains - _BETS * n * middle) >= -math.log(alpha)
        low, high = (middle, high) if refuted else (low, middle)
    return low


def approximate(value: float, terms: Floats, delta: float) -> tuple[float, float]:
    """The normal interval for a `value` whose error is that of the mean of `terms`."""
    if len(terms) == 1 or math.isnan(value):
        return -math.inf, math.inf
    half = -NormalDist().inv_cdf(delta / 2) * float(terms.std(ddof=1)) / math.sqrt(len(terms))
    return value - half, value + half
