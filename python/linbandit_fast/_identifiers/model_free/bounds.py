"""Lower bounds on nominated arms, upper bounds on audited ones, and the gap between them."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast._identifiers.gap_rule import radius
from linbandit_fast._identifiers.model_free.tally import Tally
from linbandit_fast._support.checks import Floats, Ints

# β of the proof: the chance that one audited arm's upper bound ever fails.
_AUDIT_RISK = 0.1


def top_count(top: float, arms: int) -> int:
    """Return how many arms the best share `top` holds."""
    return max(1, math.ceil(round(top * arms, 9)))  # in floats, 0.07 * 100 is above 7


def draw_audit(key: bytes, candidates: Ints, top: float, delta: float) -> Ints:
    """Return enough random `candidates` to catch one of the top share, in increasing order.

    A hash shuffles them, since NumPy's way of shuffling may change between its releases.
    """
    caught = (1 - _AUDIT_RISK) * top_count(top, len(candidates)) / len(candidates)
    size = math.ceil((math.log(delta) - math.log(2)) / math.log1p(-caught))
    tickets = np.frombuffer(hashlib.shake_256(key).digest(8 * len(candidates)), dtype="<u8")
    return np.sort(candidates[np.argsort(tickets, kind="stable")[:size]])


def allowance(pulls: ArrayLike, log_odds: Floats | float) -> Floats:
    """Return what an average of unit noise ever passes with chance exp(-`log_odds`)."""
    w = np.asarray(pulls, dtype=np.float64)
    widths = np.full(w.shape, np.inf)
    np.divide(radius(w, 1.0, log_odds), w, out=widths, where=w > 0)
    return widths


@dataclass(frozen=True, eq=False)
class Bounds:
    """The rule. Half of `delta` goes to all the lower bounds, and half to the `audit`.

    `noise_sd` is the scale in use, and every bound only widens with it.
    """

    delta: float
    noise_sd: float
    best_possible: float  # infinite if there is none
    audit: Ints
    audits_all: bool

    def lower_allowance(self, pulls: ArrayLike, nomination: ArrayLike) -> Floats:
        """Return what the k-th nominee's average loses, at the risk δ / (2k(k + 1))."""
        k = np.asarray(nomination, dtype=np.float64)
        return self.noise_sd * allowance(pulls, np.log(2 * k * (k + 1)) - math.log(self.delta))

    def upper_allowance(self, pulls: ArrayLike) -> Floats:
        """Return what an audited arm's average gains."""
        log_odds = math.log(2) - math.log(self.delta) if self.audits_all else -math.log(_AUDIT_RISK)
        return self.noise_sd * allowance(pulls, log_odds)

    def lower(self, tally: Tally) -> Floats:
        """Return every arm's lower bound, which is minus infinity until it is nominated."""
        rows, lower = np.flatnonzero(tally.nominations), np.full(len(tally.nominations), -np.inf)
        lost = self.lower_allowance(tally.counted.counts[rows], tally.nominations[rows])
        lower[rows] = tally.counted.means[rows] - lost
        return lower

    def upper(self, tally: Tally, rows: Ints) -> Floats:
        """Return the upper bounds of audited `rows`, which are infinite until they are pulled."""
        return tally.every.means[rows] + self.upper_allowance(tally.every.counts[rows])

    def gap(self, tally: Tally, leader: int, lower_bound: float) -> float:
        """Return how far `leader` may be behind the last arm of the top share."""
        if lower_bound == -np.inf:
            return np.inf
        rivals = self.upper(tally, self.audit[self.audit != leader])
        return max(0.0, min(self.best_possible, float(rivals.max(initial=-np.inf))) - lower_bound)
