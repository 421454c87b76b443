"""Tests of the two things that the user may assert: `best_possible` and `noise_sd`."""

import math

import numpy as np

from linbandit_fast._batch.evidence import Evidence, Squares
from linbandit_fast._batch.noise import NoiseScale
from linbandit_fast._batch.refutation import (
    LOG_ODDS,
    Refutation,
    refute_noise,
    scale_for_tests,
    too_large,
)
from linbandit_fast._identifiers.model_free.bounds import Bounds, allowance
from linbandit_fast._identifiers.model_free.tally import Tally


def refute(
    bounds: Bounds, tally: Tally, evidence: Evidence, noise: NoiseScale
) -> Refutation | None:
    """Return what the results refute, if anything. Too much noise would explain both."""
    every, counted, sd = tally.every, tally.counted, scale_for_tests(evidence, noise)
    if found := refute_noise(evidence, noise, len(every.counts)):
        return found
    # Most arms are pulled once, and would dilute a test of all the pulls.
    scatter, count = counted.scatter.sum(), counted.counts.sum()
    if noise.given and too_large(Squares(scatter, count), sd):
        freedom = count - np.count_nonzero(counted.counts)
        return Refutation("noise_sd", None, math.sqrt(scatter / freedom))

    # Even one result refutes the bound, if it is further above it than any arm's noise could be.
    above = np.flatnonzero(every.means > bounds.best_possible)
    lower, for_any_arm = bounds.lower(tally), LOG_ODDS + math.log(len(every.counts))
    from_all = every.means[above] - sd * allowance(every.counts[above], for_any_arm)
    lower[above] = np.maximum(lower[above], from_all)
    if lower.max() > bounds.best_possible:
        return Refutation("best_possible", int(lower.argmax()), float(lower.max()))
    return None
