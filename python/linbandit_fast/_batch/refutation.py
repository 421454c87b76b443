"""Tests of what a guarantee assumes, which hold however often the results are looked at.

The proofs are in docs/methods/guarantees.md.
"""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import numpy as np

from linbandit_fast._batch.evidence import ROUNDING, Evidence, Squares
from linbandit_fast._batch.noise import NoiseScale, noise_bound
from linbandit_fast._models.least_squares import LeastSquares
from linbandit_fast._support.checks import Floats

# No search makes more than five tests, so they share a chance of 0.001 of a false alarm.
LOG_ODDS = math.log(5 / 0.001)
# Each suits squares that are 1 / (1 - bet) times what the noise would give.
_BETS = (0.25, 0.5, 0.75, 0.95)
# The ρ of the test on all pulls, which then suits arms with a few pulls.
_RHO = 0.25


class Refutation(NamedTuple):
    """An assumption that the results of one `arm`, or of all together, contradict.

    `value` is a lower bound on that arm's mean, or the standard deviation among the repeats.
    """

    setting: Literal["best_possible", "noise_sd", "model"]
    arm: int | None = None
    value: float = math.nan

    def __str__(self) -> str:
        if self.setting == "model":
            return (
                "the results reject the linear model, so the guarantee does not hold. Start again "
                "with more features, such as an intercept or interactions, or use ModelFreeSearch"
            )
        if self.setting == "best_possible":
            found = f"the mean of arm {self.arm} is at least"
        else:
            whose = "the arms" if self.arm is None else f"arm {self.arm}"
            found = f"repeats of {whose} have a standard deviation of"
        return (
            f"the results refute {self.setting}: {found} {self.value:.4g}, so the guarantee does "
            f"not hold. Mend a wrong result, or start again with a larger {self.setting} or none"
        )


def scale_for_tests(evidence: Evidence, noise: NoiseScale) -> float:
    """Return the given noise, or a bound on it from repeats alone, which no misfit inflates."""
    sd = noise.given or noise_bound(evidence, evidence.pure_error, LOG_ODDS)
    return max(sd, ROUNDING * max(map(abs, evidence.extremes.tolist()), default=0))


def too_large(squares: Squares, sd: float, tests: int = 1) -> bool:
    """Whether noise of this scale is too small to explain the squares, in one of so many `tests`.

    For sub-Gaussian noise, (1 − bet)^(freedom / 2) · exp(bet · total / 2σ²) is a supermartingale.
    """
    scaled, freedom = float(squares.total) / sd / sd, float(squares.freedom)
    best = max([bet * scaled + freedom * math.log1p(-bet) for bet in _BETS]) / 2
    return best >= LOG_ODDS + math.log(len(_BETS) * tests)


def refute_noise(evidence: Evidence, noise: NoiseScale, arms: int) -> Refutation | None:
    """Test a given noise against the repeats of each of `arms`, of all, and within batches.

    Across batches, an arm's scatter is at most the sum of its squared errors.
    """
    if noise.given is None:
        return None
    sd, pulls = scale_for_tests(evidence, noise), evidence.pulls
    scatter, counts = pulls.scatter, pulls.counts
    # No bet wins on an arm under this limit, which spares testing nearly all of them.
    suspects = (scatter / (counts + 2 * LOG_ODDS) > sd * sd).nonzero()[0]
    for arm in sorted(suspects, key=scatter.item, reverse=True):
        if too_large(Squares(scatter[arm], counts[arm]), sd, arms):
            spread = math.sqrt(scatter[arm] / (counts[arm] - 1))
            return Refutation("noise_sd", int(pulls.rows[arm]), spread)
    every = Squares(scatter.sum(), pulls.size)
    if too_large(every, sd) or too_large(evidence.repeats, sd):
        return Refutation("noise_sd", None, math.sqrt(every.total / (pulls.size - len(counts))))
    return None


def refute_model(
    evidence: Evidence, noise: NoiseScale, points: Floats, fit: LeastSquares
) -> Refutation | None:
    """Test the linear model within batches, and on all the pulls, which have this `fit`."""
    pulls = evidence.pulls
    if len(pulls.rows) == fit.rank or math.isinf(sd := scale_for_tests(evidence, noise)):
        return None
    if too_large(evidence.misfit, sd):
        return Refutation("model")

    weights = pulls.counts / (1 + _RHO / pulls.counts)
    limit = sd * math.sqrt(np.log1p(pulls.counts / _RHO).sum() + 2 * LOG_ODDS)

    def is_too_far(theta: Floats) -> bool:
        return math.sqrt(weights @ (pulls.means - points @ theta) ** 2) >= limit

    # Every θ must be too far. The usual fit nearly always settles that one is not.
    if is_too_far(fit.theta) and is_too_far(
        LeastSquares(points, weights, weights * pulls.means).theta
    ):
        return Refutation("model")
    return None
