"""RAGE: randomised adaptive gap elimination."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._batch.phased_elimination import phase_growth, whole_pulls
from linbandit_fast._batch.pulls import Batch
from linbandit_fast._batch.records import History, Verdict
from linbandit_fast._design import differences_design
from linbandit_fast._identifiers.batch_identifier import FixedConfidence
from linbandit_fast._models.least_squares import squared_norms
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats
from linbandit_fast._support.settings import Setting

_PAIRS_AT_ONCE = 1 << 18


class RAGE(FixedConfidence):
    """Elimination in rounds that each halve the resolution and start from no data.

    From Fiez, Jain, Jamieson and Ratliff (2019), "Sequential experimental design for transductive
    linear bandits". Each round pulls the XY design on the differences of the survivors, spread
    over all arms, and drops every arm that another is clearly ahead of. It is the usual baseline;
    `GapElimination` gives the same guarantee for fewer pulls.

    Suppose that the means are linear, and that the noise is independent, and either normal of one
    unknown size or `noise_sd`-sub-Gaussian. Then the chance that it finishes on an arm more than
    `epsilon` under the best is at most `delta`. Results that refute this make it `rejected`.
    Without `noise_sd` it also tests its fit before it ends, as `GapElimination` does.

    `arms` is an `ArmSet` or a (K, d) array, in which identical arms count as one. `seed` orders the
    pulls and breaks ties.

    With `targets`, an (m, d) array whose differences lie in the span of the arms, it pulls arms
    and recommends a row of `targets`.

    >>> import linbandit_fast as lb
    >>> means = np.array([1.0, 0.0, 0.7])
    >>> rng = np.random.default_rng(0)
    >>> search = lb.RAGE([[1, 0], [0, 1], [0.7, 0.7]], seed=0)
    >>> while not search.done:
    ...     rows = search.select_many(10_000)
    ...     search.update_many(rows, rng.normal(means[rows]))
    >>> search.recommend()
    0
    """

    targets = Setting[Floats | None]()

    def __init__(
        self,
        arms: ArmSet | ArrayLike,
        *,
        delta: float = 0.05,
        epsilon: float = 0.0,
        noise_sd: float | None = None,
        seed: checks.Seed = None,
        targets: ArrayLike | None = None,
    ) -> None:
        super().__init__(arms, delta, epsilon, noise_sd, seed, targets)
        self._tests_fit = self._learns_noise

    def _level(self, round_: int) -> float:
        """Return log(K^2 / delta_l) for round l = 1, 2, ..."""
        events = len(self._candidates) ** 2 * round_ * (round_ + 1)
        return math.log(events) - math.log(self._noise.delta)

    def _plan(self, history: History) -> Batch:
        if probe := self._probe(history):
            return probe
        round_, arms = len(history.batches) + 1, self._distinct
        places = np.searchsorted(self._choices.rows, history.verdict.survivors)
        targets = None if self._targets is None else self._choices.points
        design = differences_design(arms.points, places, targets=targets)
        wanted = whole_pulls(2.2 * phase_growth(round_) * design.value * self._level(round_))
        size = max(int(wanted), 20 * len(design.support))
        return Batch.planned(arms.rows, design.round(size))

    def _judge(self, history: History) -> Verdict:
        if self._is_settled(history):  # this batch only tested the fit
            return history.verdict
        fit, survivors = self._distinct.fit(history.batches[-1]), history.verdict.survivors
        radius = self._noise.sd(history.evidence) * math.sqrt(2 * self._level(len(history.batches)))
        points = self._choices.at(survivors)
        leader = history.best(points @ fit.theta)
        if math.isinf(radius):
            return Verdict(survivors, int(survivors[leader]))

        offsets = points - points[leader]
        # Rounding must not put a near twin ahead of the leader.
        leads = np.minimum(offsets @ fit.theta, 0)
        highest = leads + radius * np.sqrt(fit.variance(offsets))
        kept = highest >= 0
        # By the triangle inequality the leader beats whatever its victims beat, so only the
        # arms that it has spared need comparing with each other.
        measured = np.flatnonzero(kept & np.isfinite(highest))
        kept[measured] = _unbeaten(leads[measured], fit.whiten(offsets[measured]), radius)
        return Verdict(survivors[kept], int(survivors[leader]), float(highest[kept].max()))


def _unbeaten(means: Floats, points: Floats, radius: float) -> NDArray[np.bool_]:
    """Mark the points that no other leads by more than `radius` times their distance."""
    # The slack outweighs cancellation in the expanded square, which could shorten a distance.
    norms = squared_norms(points) * (1 + 1e-12)
    unbeaten = np.empty(len(means), dtype=bool)
    step = max(1, _PAIRS_AT_ONCE // len(means))
    for start in range(0, len(means), step):
        block = slice(start, start + step)
        distances = np.sqrt(np.abs(norms[block, None] + norms - 2 * points[block] @ points.T))
        unbeaten[block] = (means - means[block, None] <= radius * distances).all(axis=1)
    return unbeaten
