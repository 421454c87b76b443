"""The noise scale that a guarantee uses: the one given, or a bound that holds at all times.

The proof is in docs/methods/guarantees.md.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from linbandit_fast._batch.evidence import Evidence, Squares
from linbandit_fast._batch.pulls import FEW_VALUES, LARGEST_REWARD
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats
from linbandit_fast._support.options import named

# The share of delta that a bound on the noise takes.
_SHARE = 0.1
# The λ of the proof. A large one suits few degrees of freedom, and a small one many.
_RATES = 2.0 ** np.arange(-10, 7)
# After this many exact repeats with too little scatter to bound the noise, the range stands in.
ENOUGH_REPEATS = 16


class NoiseScale:
    """Noise of the `given` scale, or else of one unknown size. `delta` is what the rule may risk.

    A rule that only grows more cautious with the noise keeps its guarantee under `sd`.
    """

    def __init__(self, noise_sd: float | None, delta: float) -> None:
        self.given = None if noise_sd is None else checks.positive(noise_sd, "noise_sd")
        if self.given and not 1 / LARGEST_REWARD <= self.given <= LARGEST_REWARD:
            limits = f"from {1 / LARGEST_REWARD:g} to {LARGEST_REWARD:g}"
            raise ValueError(f"{named('noise_sd')} must be {limits}, not {self.given}")
        self.delta = delta * (1 - _SHARE) if self.given is None else delta
        self._log_odds = -math.log(_SHARE) - math.log(delta)

    def sd(self, evidence: Evidence) -> float:
        """Return the scale to use, which is infinite until the results bound it."""
        return self.given or noise_bound(evidence, evidence.residual, self._log_odds)

    def forecast(self, evidence: Evidence, estimate: float, repeats: Floats) -> Floats:
        """Guess `sd` after each number of further repeats, if the noise is at this `estimate`."""
        if self.given:
            return np.full(len(repeats), self.given)
        margins = [margin(nu, self._log_odds) for nu in evidence.residual.freedom + repeats]
        least = _least(evidence) if evidence.ties else 0.0
        bounds: Floats = np.maximum(estimate * np.array(margins), least)
        return bounds.clip(max=self.sd(evidence))


def noise_bound(evidence: Evidence, squares: Squares, log_odds: float) -> float:
    """Return what the standard deviation of normal noise ever passes with chance exp(-log_odds).

    Exact ties show that noise is not normal. Half the range, which bounds the scale of any results
    that stay within it, is then a heuristic.
    """
    if len(evidence.extremes) < 2:
        return math.inf
    if math.isinf(factor := margin(squares.freedom, log_odds)):
        return _half_range(evidence) if evidence.ties >= ENOUGH_REPEATS else math.inf
    return max(factor * math.sqrt(squares.total / squares.freedom), _least(evidence))


@lru_cache(maxsize=4096)
def margin(freedom: float, log_odds: float) -> float:
    """Return the bound on σ over its plain estimate √(S / ν), at ν degrees of `freedom`.

    With u = S / 2σ², it solves mean((1 + λ)^(ν/2) exp(-λu)) = exp(`log_odds`).
    """
    heights = freedom / 2 * np.log1p(_RATES) - math.log(len(_RATES)) - log_odds
    # The log of the mean is convex and falls with u. So Newton's steps from the left never pass
    # the root, and the bound is safe however few are taken.
    u = max(float((heights / _RATES).max()), 0.0)
    for _ in range(4):
        terms = np.exp(heights - _RATES * u)
        if (total := float(terms.sum())) <= 1:
            break
        u += math.log(total) * total / float(terms @ _RATES)
    return math.sqrt(freedom / (2 * u)) if u > 0 else math.inf


def _least(evidence: Evidence) -> float:
    few = 0 < len(evidence.extremes) <= FEW_VALUES
    return _half_range(evidence) if few else 1 / LARGEST_REWARD


def _half_range(evidence: Evidence) -> float:
    return max(float(evidence.extremes[-1] - evidence.extremes[0]) / 2, 1 / LARGEST_REWARD)
