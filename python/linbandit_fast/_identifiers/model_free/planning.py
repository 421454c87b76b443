"""How a batch is shared among auditing, repeating and searching. It affects only the cost."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from linbandit_fast._batch.evidence import Evidence
from linbandit_fast._batch.noise import NoiseScale
from linbandit_fast._identifiers.model_free.bounds import Bounds
from linbandit_fast._identifiers.model_free.tally import Tally
from linbandit_fast._support.checks import Floats, Ints

# Numbers of pulls at which costs are worked out.
_PULLS = np.unique(np.round(np.sqrt(2) ** np.arange(81)))
# The best of many averages is too high, so each is marked down by this many standard errors.
_MARKDOWN = 0.5
# The most of a batch that goes to searching, while the audit is under way and otherwise.
_SEARCH_IN_AUDIT, _MOST_SEARCH = 0.25, 0.7
# Repeats that fit in the batch are scaled up by this, since half of all forecasts fall short.
_MARGIN = 2
# Until there are repeats, the noise is guessed to be this share of the results' range.
_GUESSED_NOISE = 0.03


@dataclass(frozen=True)
class Route:
    """A way to finish, if averages stay as they are: `repeats` of some `rows`, and first pulls.

    The first of `rows` is the arm that would win.
    """

    rows: Ints
    repeats: Floats
    unaudited: Ints

    @property
    def cost(self) -> float:
        """The number of pulls, which may be infinite."""
        return float(self.repeats.sum()) + len(self.unaudited)


class Planner:
    """Plans from one `tally`, in which `leader` has the largest lower bound.

    Repeats also tighten the bound on an unknown noise, so each route is costed at the bound that
    its winner's repeats should leave.
    """

    def __init__(
        self,
        bounds: Bounds,
        epsilon: float,
        tally: Tally,
        leader: int,
        noise: NoiseScale,
        evidence: Evidence,
    ) -> None:
        self._bounds, self._epsilon, self._tally = replace(bounds, noise_sd=1.0), epsilon, tally
        counts, estimate = tally.every.counts, noise.given or _noise_estimate(evidence)
        self._scales = np.append(bounds.noise_sd, noise.forecast(evidence, estimate, _PULLS))
        self._unaudited = bounds.audit[counts[bounds.audit] == 0]
        self._errors = estimate / np.sqrt(np.maximum(counts, 1))
        self._estimates = np.where(counts, tally.every.means - _MARKDOWN * self._errors, -np.inf)
        self._hopefuls = sorted({int(self._estimates.argmax()), leader}) if counts.any() else []

    def runs_left(self) -> int:
        """Estimate the pulls that remain if no better arm is found, and so the audit is needed."""
        costs = [self._by_audit(arm).cost for arm in self._hopefuls]
        return math.ceil(min(min(costs, default=len(self._unaudited) + 2), _PULLS[-1]))

    def share(self, size: int, untried: int, rng: np.random.Generator) -> tuple[Ints, int]:
        """Return `size` pulls, as counts by arm and how many of the `untried` the guide may add."""
        counts, none = np.zeros_like(self._tally.nominations), self._unaudited[:0]
        routes = [way(arm) for arm in self._hopefuls for way in (self._by_audit, self._by_bound)]
        first = Route(none, np.empty(0), self._unaudited)
        route = min(routes, key=lambda route: route.cost, default=first)
        repeats = self._repeats(route, size, rng)

        # An audit of every arm may go in any order, so the guide chooses it.
        if not self._bounds.audits_all:
            search = 0 if route.cost <= size else self._search(route, size, rng)
            audited = rng.permutation(route.unaudited)[: max(size - repeats - search, 0)]
            counts[audited], size, untried = 1, size - len(audited), untried - len(audited)
        search = min(size - repeats, untried)

        if len(route.rows):
            needs = np.clip(route.repeats, 0, _PULLS[-1])
            counts[route.rows] += _apportion(size - search, needs, rng)
        else:  # a first batch with more pulls than there are arms to try
            rows = self._bounds.audit
            counts[rows] += _apportion(size - search, np.ones(len(rows)), rng)
        return counts, search

    def _repeats(self, route: Route, size: int, rng: np.random.Generator) -> int:
        """Return how many pulls to keep for arms that have been tried."""
        if not len(route.rows):
            return 0
        if route.cost <= size:
            return min(int(_MARGIN * route.repeats.sum()), size - len(route.unaudited))
        if len(route.unaudited):  # the winner may change yet, but one repeat gives it a bound
            return int(size > 2 and not self._tally.nominations[route.rows[0]])
        return size - self._search(route, size, rng)

    def _search(self, route: Route, size: int, rng: np.random.Generator) -> int:
        """Return how many pulls to spend on finding an arm that would need fewer repeats.

        That is worth more the more repeats are needed, and less the longer it has gone on.
        """
        searched = np.count_nonzero(self._tally.every.counts)
        if not self._bounds.audits_all:
            searched -= len(self._bounds.audit) - len(self._unaudited)
        share = 1 - (searched + 1) / (route.repeats.sum() + searched + 1)
        most = _SEARCH_IN_AUDIT if len(route.unaudited) else _MOST_SEARCH
        return int(size * min(share, most) + rng.random())

    def _reach(self, arm: int) -> tuple[Floats, Floats, Floats]:
        """Return numbers of further pulls, and after each the noise and `arm`'s bound + epsilon."""
        tally, more = self._tally, np.append(0, _PULLS)
        useful = np.isfinite(self._scales) & (tally.counted.counts[arm] + more > 0)
        more, scales = more[useful], self._scales[useful]
        pulls = tally.counted.counts[arm] + more
        average = (tally.counted.sums[arm] + more * self._estimates[arm]) / pulls
        nomination = tally.nominations[arm] or tally.nominations.max() + 1
        lost = scales * self._bounds.lower_allowance(pulls, nomination)
        return more, scales, average - lost + self._epsilon

    def _by_bound(self, arm: int) -> Route:
        """Return the route that lifts `arm` to within epsilon of the best possible."""
        more, _, reach = self._reach(arm)
        repeats = more[reach >= self._bounds.best_possible].min(initial=np.inf)
        return Route(np.array([arm]), np.array([max(repeats, 1)]), self._unaudited[:0])

    def _by_audit(self, arm: int) -> Route:
        """Return the cheapest route that lifts `arm` to within epsilon of every audited arm."""
        bounds, every = self._bounds, self._tally.every
        more, scales, reach = self._reach(arm)
        rivals = bounds.audit[(every.counts[bounds.audit] > 0) & (bounds.audit != arm)]
        allowances = bounds.upper_allowance(every.counts[rivals])
        close = every.means[rivals] + scales[0] * allowances > reach.min()
        rivals, allowances = rivals[close], allowances[close]
        # A gap within its standard error is taken to be that error, which keeps ties finite.
        doubt = np.hypot(self._errors[arm], self._errors[rivals])
        averages = every.means[rivals]
        means = np.minimum(averages, self._estimates[arm] + self._epsilon - doubt)
        sharpness = 1 / bounds.upper_allowance(_PULLS)

        best = Route(np.array([arm]), np.array([np.inf]), self._unaudited)
        for own, scale, level in zip(more, scales, reach, strict=True):
            if own >= best.cost:
                break
            above = averages + scale * allowances > level
            if (room := level - means[above]).min(initial=1) > 0:
                pulls = np.interp(scale / room, sharpness, _PULLS) - every.counts[rivals[above]]
                repeats = np.append(own if above.any() else max(own, 1), np.ceil(pulls).clip(1))
                route = Route(np.append(arm, rivals[above]), repeats, self._unaudited)
                best = min(best, route, key=lambda route: route.cost)
        return best


def _noise_estimate(evidence: Evidence) -> float:
    if (squares := evidence.residual).freedom:
        return math.sqrt(squares.total / squares.freedom)
    return _GUESSED_NOISE * float(np.ptp(evidence.extremes)) if len(evidence.extremes) > 1 else 1.0


def _apportion(total: int, weights: Floats, rng: np.random.Generator) -> Ints:
    """Return whole numbers that sum to `total`, each its share of it on average."""
    ends = np.minimum(np.cumsum(weights) / weights.sum() * total + rng.random(), total)
    ends[-1] = total
    counts: Ints = np.diff(ends.astype(np.int64), prepend=0)
    return counts
