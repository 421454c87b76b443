"""Phased elimination, and the steps that it shares with other methods that fit phases alone."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._batch.engine import BatchPolicy
from linbandit_fast._batch.noise import NoiseScale
from linbandit_fast._batch.pulls import MOST_PULLS, Batch
from linbandit_fast._batch.records import History, Verdict
from linbandit_fast._batch.refutation import Refutation, refute_noise
from linbandit_fast._design import g_optimal_design, span_coordinates
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.settings import Setting


class PhasedElimination(BatchPolicy):
    """Phased elimination, which tolerates means that are only nearly linear.

    From Lattimore, Szepesvári and Weisz (2020), "Learning with good feature representations in
    bandits and in RL with a generative model". Phase l = 0, 1, ... pulls a G-optimal design on
    the surviving arms until each mean is known to e = `noise_sd` / 2^l, and drops the arms that
    are clearly behind. Each phase is a batch: only the pulls that it owes can be reported.

    `arms` is an `ArmSet` or a (K, d) array. `noise_sd` is the noise's sub-Gaussian scale, `delta`
    the allowed chance of failure, and `misspecification` a bound on how far any mean is from
    linear. `seed` sets the order of the pulls.

    If `noise_sd` is left out, it is bounded from the repeats, and the guarantee is for normal noise
    of one unknown size. If they refute the one given, there is a `MisfitWarning` and `rejected`
    says why; play goes on.

    **Guarantee.** Suppose that the noise is independent and `noise_sd`-sub-Gaussian, and that for
    some θ every mean is within ε = `misspecification` of ⟨x, θ⟩. Then with probability
    1 - `delta` the best arm always survives, and every survivor of a phase is within
    4e + 4ε(1 + √g) of it. Here g is the `design_value` of that phase's pulls on the arms that
    entered it, which is close to their rank. Regret after phase 0 is
    O(σ√(dT log(K log T / δ)) + εT√d).

    **The allowance ε** buys that guarantee: if it is too low, the best arm can be dropped for good.
    It costs regret, often many times over, since arms that seem within 2ε(1 + √g) of the leader
    are never dropped, however many pulls there are. Leave it at 0 unless you need the guarantee.

    >>> import linbandit_fast as lb
    >>> means = np.array([1.0, 0.0, 0.7])
    >>> rng = np.random.default_rng(0)
    >>> policy = lb.PhasedElimination([[1, 0], [0, 1], [0.7, 0.7]], noise_sd=0.5, seed=0)
    >>> for phase in range(4):
    ...     rows = policy.select_many(10_000)
    ...     policy.update_many(rows, rng.normal(means[rows], 0.5))
    >>> policy.survivors
    array([0])
    """

    delta = Setting[float]()
    misspecification = Setting[float]()

    def __init__(
        self,
        arms: ArmSet | ArrayLike,
        *,
        noise_sd: float | None = None,
        delta: float = 0.05,
        misspecification: float = 0.0,
        seed: checks.Seed = None,
    ) -> None:
        self._delta = checks.probability(delta, "delta")
        self._noise = NoiseScale(noise_sd, self._delta)
        self._noise_sd, self._learns_noise = self._noise.given, noise_sd is None
        self._misspecification = checks.non_negative(misspecification, "misspecification")
        super().__init__(arms, seed)

    @property
    def noise_sd(self) -> float:
        """The noise scale in use: the one given, or a bound on it, which is at first infinite."""
        return self._noise.sd(self._history.evidence)

    @property
    def survivors(self) -> Ints:
        """The rows that have not been dropped, in increasing order."""
        return self._history.verdict.survivors.copy()

    def _plan(self, history: History) -> Batch:
        phase, survivors = len(history.batches), history.verdict.survivors
        points = span_coordinates(self._arms.features[survivors])
        if points.shape[1] == 0:
            # Zero vectors leave nothing to measure, but a phase must still pull something.
            shares = np.full(len(survivors), 1 / len(survivors))
        else:
            design = g_optimal_design(points, tolerance=1e-2)
            shares = design.value * design.weights
        events = 2 * len(self._candidates) * (phase + 1) * (phase + 2)
        level = math.log(events) - math.log(self._noise.delta)
        return Batch.planned(survivors, whole_pulls(2 * shares * level * phase_growth(phase)))

    def _judge(self, history: History) -> Verdict:
        phase, batch = len(history.batches) - 1, history.batches[-1]
        survivors = history.verdict.survivors
        estimates, variances = estimate_in_span(self._arms.features, survivors, batch)
        accuracy = self._noise.sd(history.evidence) / math.sqrt(phase_growth(phase))
        # The bias depends on the whole pulls that were made, not on the ideal design.
        bias = self._misspecification * (1 + math.sqrt(batch.size * float(variances.max())))
        dropped = estimates.max() - estimates > 2 * (accuracy + bias)
        return Verdict(survivors[~dropped], int(survivors[history.best(estimates)]))

    def _refute(self, history: History) -> Refutation | None:
        return refute_noise(history.evidence, self._noise, len(self._candidates))


def phase_growth(phase: int) -> float:
    """Return 4^phase, held where it stays finite however long a tie lasts."""
    return 4.0 ** min(phase, 400)


def whole_pulls(pulls: Floats | float) -> Ints:
    """Round up to counts whose total cannot overflow."""
    counts: Ints = np.ceil(np.minimum(pulls, MOST_PULLS // np.size(pulls))).astype(np.int64)
    return counts


def estimate_in_span(
    features: NDArray[np.floating], rows: Ints, batch: Batch
) -> tuple[Floats, Floats]:
    """Return each row's least-squares mean from `batch`, and its variance over sigma squared."""
    points = span_coordinates(features[np.concatenate([rows, batch.rows])])
    wanted, pulled = points[: len(rows)], points[len(rows) :]
    fit = batch.fit(pulled)
    return wanted @ fit.theta, fit.variance(wanted)
