"""Intervals for a policy's mean reward: one that is guaranteed, and one that is approximate."""

import math
from statistics import NormalDist

import numpy as np

from linbandit_fast._evaluation.log import ROUNDING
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
    """For rewards from 0 to 1. The upper end is a lower bound on what the policy fails to earn.

    Here and below, arrays are of (rows, slots), and only rows are taken as independent.
    """
    alpha = delta / 2 * (1 if shared_draws is None else 1 - _FOR_DRAWS)
    low = lower_bound((weights * rewards).mean(axis=1), alpha)
    high = 1 - lower_bound((weights * (1 - rewards)).mean(axis=1), alpha)
    if shared_draws is not None:
        # The frequencies' worth is an average of independent draws' worth. Chernoff's bound, with
        # KL(p, q) >= (p - q)² / (2 max(p, q)), limits how far that is from the policy's.
        slack = math.log(2 / (_FOR_DRAWS * delta)) / shared_draws
        low -= math.sqrt(2 * low * slack)
        high += slack + math.sqrt(slack**2 + 2 * high * slack)
    return max(low, 0.0), min(high, 1.0)


def guaranteed_difference(
    excess: Floats, shared: Floats, rewards: Floats, delta: float, shared_draws: list[int]
) -> tuple[float, float]:
    """For the lead of one policy over another, with rewards from 0 to 1.

    `excess` is the first one's weight less the other's, and `shared` has the mean of the chance
    that they share. The sum in `lead` is never negative, and its mean is 1 plus the lead.
    """
    alpha = delta / 2 * (1 - _FOR_DRAWS if shared_draws else 1)
    # By Hoeffding's bound, on each side of each policy whose chances are frequencies.
    slack = sum(math.sqrt(math.log(4 / (_FOR_DRAWS * delta)) / (2 * n)) for n in shared_draws)

    def lead(excess: Floats) -> float:
        sums = excess.clip(0) * rewards + (-excess).clip(0) * (1 - rewards) + shared
        return max(2 * lower_bound(sums.mean(axis=1) / 2, alpha) - 1 - slack, -1.0)

    return lead(excess), -lead(-excess)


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


def approximate(
    terms: Floats,
    weights: Floats,
    rewards: Floats,
    errors: Floats,
    shared_draws: list[int],
    delta: float,
) -> Floats:
    """How far below and above an estimate the truth may lie.

    The estimate errs as the mean of `terms` does, in which a reward's error, from `errors`, enters
    times its weight. A log that happens to lack the rare rewards also understates their variance.
    So, as in Wilson's interval, the variance is the one that would hold at each end: it is what
    results if a share of the rewards moves to the extreme that takes the estimate there.
    """
    (n, slots), z = weights.shape, -NormalDist().inv_cdf(delta / 2)
    variance = float(terms.mean(axis=1).var(ddof=1)) / n
    variance += sum(float(rewards.var()) / draws for draws in shared_draws)
    margins = []
    for side in (-1, 1):
        moves = np.where(side * weights > 0, rewards.max(), rewards.min()) - rewards
        shift = side * float(np.sum(weights * moves))
        added = float(np.sum(weights**2 * moves * (moves + 2 * errors)))
        # The variance grows by `slope` for each unit of the margin.
        slope = max(added, 0) / (shift * n * slots) if shift > 0 else 0.0
        margins.append(z**2 * slope / 2 + math.hypot(z**2 * slope / 2, z * math.sqrt(variance)))
    return np.array(margins)


def unseen_margins(weights: Floats, rewards: Floats) -> tuple[float, float]:
    """How much less and more a policy may earn through choices that the log lacks."""
    if (share := -surplus(weights)) <= ROUNDING:
        return 0.0, 0.0
    least, most = float(rewards.min()), float(rewards.max())
    if not weights.any():
        return most - least, most - least
    level = float(np.average(rewards, weights=weights))
    return share * (level - least), share * (most - level)


def surplus(weights: Floats) -> float:
    """The mean weight less 1, or 0 if chance explains that. With overlap, weights average 1."""
    by_row = weights.mean(axis=1)
    gap = float(by_row.mean()) - 1
    return gap if abs(gap) > 4 * float(by_row.std()) / math.sqrt(len(by_row)) else 0.0
