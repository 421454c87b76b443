"""Tests of the two things that the user asserts: `best_possible` and `noise_sd`."""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast._identifiers.model_free.bounds import Bounds, allowance
from linbandit_fast._identifiers.model_free.tally import Tally
from linbandit_fast._support.checks import Floats

# Four tests share a chance of 0.001 of a false alarm, however long the search goes on.
_LOG_ODDS = math.log(4 / 0.001)
# Each suits noise whose variance is 1 / (1 - bet) times what was asserted.
_BETS = np.array([0.25, 0.5, 0.75, 0.95])


class Refutation(NamedTuple):
    """A `setting` that the results of one `arm`, or of all together, contradict.

    `value` is a lower bound on that arm's mean, or the standard deviation among the repeats.
    """

    setting: Literal["best_possible", "noise_sd"]
    arm: int | None
    value: float

    def __str__(self) -> str:
        if self.setting == "best_possible":
            found, remedy = f"the mean of arm {self.arm} is at least", "or none"
        else:
            whose = "the arms" if self.arm is None else f"arm {self.arm}"
            found, remedy = (
                f"repeats of {whose} have a standard deviation of",
                "or mend a wrong result",
            )
        return (
            f"the results refute {self.setting}: {found} {self.value:.4g}. The guarantee does not "
            f"hold; start again with a larger {self.setting}, {remedy}"
        )


def refute(bounds: Bounds, tally: Tally) -> Refutation | None:
    """Return what the results refute, if anything. Too much noise would explain both."""
    every, noise_sd = tally.every, bounds.noise_sd
    for_any_arm = _LOG_ODDS + math.log(len(every.counts))

    repeated = np.flatnonzero(every.counts >= 2)
    evidence = _evidence_of_noise(every.scatter[repeated], every.counts[repeated], noise_sd)
    if (evidence >= for_any_arm).any():
        arm = int(repeated[evidence.argmax()])
        return Refutation("noise_sd", arm, math.sqrt(every.scatter[arm] / (every.counts[arm] - 1)))
    for pulls in (tally.counted, every):
        scatter, count = pulls.scatter.sum(), pulls.counts.sum()
        if _evidence_of_noise(scatter, count, noise_sd) >= _LOG_ODDS:
            freedom = count - np.count_nonzero(pulls.counts)
            return Refutation("noise_sd", None, math.sqrt(scatter / freedom))

    # Even one result refutes the bound, if it is further above it than any arm's noise could be.
    above = np.flatnonzero(every.means > bounds.best_possible)
    lower = bounds.lower(tally)
    from_all = every.means[above] - noise_sd * allowance(every.counts[above], for_any_arm)
    lower[above] = np.maximum(lower[above], from_all)
    if lower.max() > bounds.best_possible:
        return Refutation("best_possible", int(lower.argmax()), float(lower.max()))
    return None


def _evidence_of_noise(scatter: ArrayLike, pulls: ArrayLike, noise_sd: float) -> Floats:
    """Return the log of a value that passes x, at any time, with chance at most 1 / x.

    For sub-Gaussian noise e, the product of √(1 − bet)·exp(bet·e² / 2σ²) is a supermartingale,
    and the scatter about each arm's average is at most Σe².
    """
    with np.errstate(over="ignore"):
        gains = np.multiply.outer(np.divide(scatter, noise_sd**2), _BETS)
    logs = (gains + np.multiply.outer(pulls, np.log1p(-_BETS))) / 2
    evidence: Floats = logs.max(axis=-1) - math.log(len(_BETS))
    return evidence
