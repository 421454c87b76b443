"""LinGapE: best-arm identification that chooses every single pull."""

from __future__ import annotations

import copy
import math
from array import array
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast import _native
from linbandit_fast._arms.arm_set import ArmSet, snapshot
from linbandit_fast._batch import files
from linbandit_fast._batch.engine import copied_pulls
from linbandit_fast._batch.evidence import Evidence
from linbandit_fast._batch.noise import NoiseScale
from linbandit_fast._batch.pulls import Batch
from linbandit_fast._identifiers import lack_of_fit
from linbandit_fast._identifiers.distinct_arms import DistinctArms
from linbandit_fast._models.posterior import Posterior
from linbandit_fast._policies.base import dump_random, restore_random
from linbandit_fast._saving import Saveable, Saved
from linbandit_fast._support import checks, warnings
from linbandit_fast._support.checks import Floats, Ints, Seed
from linbandit_fast._support.locked import Lock
from linbandit_fast._support.settings import Setting

_SETTINGS = ("delta", "epsilon", "noise_sd", "theta_bound", "prior_sd")
# The noise and the fit are reviewed when the pulls have grown by this share, or by this many.
_GROWTH, _LONGEST_STRETCH = 1 / 3, 1 << 15
# With a given noise no choice waits for a review, so they are rarer.
_FIRST_IF_GIVEN, _GROWTH_IF_GIVEN = 256, 7
# A posterior's noise and prior may be nearly this far apart.
_RATIO = 1e29


class LinGapE(Saveable):
    """Best-arm identification one pull at a time (Xu, Honda and Sugiyama 2018).

    The leader is the best arm under ridge regression, and the challenger is the arm whose lead over
    it has the largest upper bound. The search stops when that bound is at most `epsilon`. Until
    then it pulls the arm that most shrinks the uncertainty about that lead. A round costs O(K d²).

    The answer is within `epsilon` of the best with probability 1 − `delta`, provided that the means
    are linear, ‖θ‖ ≤ `theta_bound`, and the noise is either normal of one unknown size or
    `noise_sd`-sub-Gaussian. Results that refute the model or `noise_sd` make it `rejected`; with a
    `theta_bound` that is too small it stops early, and can be wrong. `prior_sd` sets the ridge, as
    in `Posterior`. It is by default `theta_bound`, or 1 if `noise_sd` is given. Without
    `noise_sd`, it pulls one more arm before it ends on pulls that any means would have fitted.

    >>> search = LinGapE([[1, 0], [0, 1]], theta_bound=1, seed=0)
    >>> while not search.done:
    ...     arm = search.select()
    ...     search.update(arm, reward=[0.0, 1.0][arm])
    >>> search.recommend()
    1
    """

    _plays_natively = True
    _due: int
    delta, epsilon = Setting[float](), Setting[float]()
    theta_bound, prior_sd = Setting[float](), Setting[float]()

    def __init__(
        self,
        arms: ArmSet | ArrayLike,
        *,
        delta: float = 0.05,
        epsilon: float = 0.0,
        noise_sd: float | None = None,
        seed: Seed = None,
        theta_bound: float,
        prior_sd: float | None = None,
    ) -> None:
        self._delta = checks.probability(delta, "delta")
        self._epsilon = checks.non_negative(epsilon, "epsilon")
        self._theta_bound = checks.non_negative(theta_bound, "theta_bound")
        self._noise = NoiseScale(noise_sd, self._delta)
        self._noise_sd = self._noise.given
        if prior_sd is None:
            prior_sd = 1.0 if self._noise.given else self._theta_bound or 1.0
        self._prior_sd = checks.positive(prior_sd, "prior_sd")

        self._lock, self._arms = Lock(), snapshot(arms)
        if not (active := self._arms.active).any():
            raise ValueError("every row of arms is retired; add one")
        # Identical arms count as one, so that they cannot challenge each other for ever.
        self._distinct = DistinctArms(self._arms.features, active)
        self._arms.retire(np.setdiff1d(np.arange(len(active)), self._distinct.rows))

        self._evidence = Evidence()
        self._rejected: str | None = None
        self._probe: int | None = None
        self._rows, self._rewards = array("q"), array("d")  # the pulls since the last review
        self._start(self._fitted(), checks.seed_state(seed))

    @property
    def done(self) -> bool:
        """Whether the search has finished or is `rejected`. From then on, feedback is ignored."""
        with self._lock:
            return self._rejected is not None or (self._core.verdict()[1] and self._probe is None)

    @property
    def rejected(self) -> str | None:
        """None, or why the results refute the model or the settings. There is then no guarantee."""
        return self._rejected

    @property
    def gap_bound(self) -> float:
        """`epsilon` once the search has finished, and otherwise infinite."""
        return self._epsilon if self.done and not self._rejected else math.inf

    @property
    def noise_sd(self) -> float:
        """The noise scale in use: the one given, or a bound on it, which is at first infinite."""
        return self._noise.sd(self._evidence)

    def recommend(self) -> int:
        """The leader."""
        return self._core.verdict()[0]

    def select(self) -> int:
        """The row of the arm to pull."""
        if (probe := self._probe) is not None:
            return probe
        return self.recommend() if self._rejected else self._core.select()

    def select_many(self, n: int) -> Ints:
        """`n` independent choices, as from `n` calls of `select`."""
        out = np.empty(checks.count(n, "n", least=0), np.int64)
        with self._lock:
            if self._rejected or self._probe is not None:
                out[:] = self.select()
            else:
                self._core.select_many(out)
        return out

    def update(self, arm: int, reward: float) -> None:
        """Reports the reward of one pull, of any arm and at any time."""
        row, reward = checks.row(arm, "arm", len(self._arms)), checks.number(reward, "reward")
        with self._lock:
            if self._probe is not None or not (self._rejected or self._core.verdict()[1]):
                self._core.update(row, reward)
                self._rows.append(row)
                self._rewards.append(reward)
                self._review()

    def update_many(self, arms: ArrayLike, rewards: ArrayLike) -> None:
        """Reports several pulls; or none, if one is refused."""
        rows, values = copied_pulls(arms, rewards, "arms", len(self._arms))
        with self._lock:
            if not self.done:
                self._core.update_many(rows, values)
                self._record(rows, values)

    def reseed(self, seed: Seed) -> None:
        """Starts a new sequence of the random choices that break ties."""
        with self._lock:
            self._core.set_random_state(checks.seed_state(seed))

    def _play(self, means: Floats, variates: Floats, bernoulli: bool) -> Ints:
        played = [np.empty(0, np.int64)]
        with self._lock:
            while len(variates) and not self.done:
                stretch = variates[: max(self._due - len(self._rows), 1)]
                if self._probe is None:
                    played.append(rows := self._core.play(means[np.newaxis], stretch, bernoulli))
                else:
                    played.append(rows := np.array([self._probe]))
                used, variates = variates[: len(rows)], variates[len(rows) :]
                rewards = used < means[rows] if bernoulli else means[rows] + used
                self._record(rows, rewards.astype(np.float64, copy=False))
        return np.concatenate(played)

    def _record(self, rows: Ints, rewards: Floats) -> None:
        self._rows.frombytes(rows.tobytes())
        self._rewards.frombytes(rewards.tobytes())
        self._review()

    def _review(self) -> None:
        """If it is time, or the search would end, bound the noise afresh and test what is assumed.

        A bound holds at all times, so an older one will do between reviews.
        """
        if not self._rows or (len(self._rows) < self._due and not self._core.verdict()[1]):
            return
        evidence, rows, rewards = self._evidence, np.array(self._rows), np.array(self._rewards)
        if self._noise.given:
            evidence = evidence.after_unordered(Batch.of_pulls(rows, rewards), rewards)
        while len(rows) and not self._noise.given:
            n = self._stretch(evidence)
            evidence = evidence.after_sequence(rows[:n], rewards[:n])
            rows, rewards = rows[n:], rewards[n:]
        found, before = self._every_arm.refute(evidence, self._noise), self.noise_sd
        self._evidence, self._rows, self._rewards = evidence, array("q"), array("d")
        self._due, self._rejected = self._stretch(evidence), str(found) if found else None
        if self.noise_sd != before:
            self._start(self._fitted(), self._core.random_state())
        self._probe = self._find_probe()
        if self._rejected:
            warnings.warn(self._rejected, warnings.MisfitWarning)

    def _stretch(self, evidence: Evidence) -> int:
        """Return after how many more pulls the next review is due."""
        first, growth = (_FIRST_IF_GIVEN, _GROWTH_IF_GIVEN) if self._noise.given else (2, _GROWTH)
        return min(first + int(growth * evidence.pulls.size), _LONGEST_STRETCH)

    def _find_probe(self) -> int | None:
        """Return an arm to pull, if the search would otherwise end with its fit untested."""
        evidence, grounds = self._evidence, (self._distinct, self._evidence, self._noise)
        if self._noise.given or self._rejected or not self._core.verdict()[1]:
            return None
        if self._arms.active[evidence.pulls.rows].all() and lack_of_fit.is_untested(*grounds):
            return int(lack_of_fit.probe(*grounds, size=1).rows[0])
        return None

    @cached_property
    def _every_arm(self) -> DistinctArms:
        if self._arms.active.all():
            return self._distinct
        return DistinctArms(self._arms.features, np.ones(len(self._arms), dtype=bool))

    def _fitted(self) -> Posterior:
        """Return the regression on the reviewed pulls, at the noise in use."""
        features, pulls, prior_sd = self._arms.features, self._evidence.pulls, self._prior_sd
        if math.isinf(noise_sd := self.noise_sd):
            noise_sd = prior_sd * float(np.abs(features).max())  # a ridge of about one pull
        if not self._noise.given:
            noise_sd = min(max(noise_sd, prior_sd / _RATIO, 1e-100), prior_sd * _RATIO)
        posterior = Posterior(self._arms.dim, noise_sd=noise_sd, prior_sd=prior_sd)
        if len(pulls.rows):
            posterior.update_many(features[pulls.rows], pulls.means, pulls.counts)
        return posterior

    def _start(self, posterior: Posterior, random_state: bytes | None) -> None:
        epsilon, theta_bound = self._epsilon, self._theta_bound
        if self.noise_sd > posterior.noise_sd and self._arms.active.sum() > 1:
            # With no bound on the noise it cannot stop, and so wide a radius has it pull evenly.
            epsilon, theta_bound = -math.inf, self._prior_sd * _RATIO
        delta, arms = self._noise.delta, self._arms._core
        core = _native.LinGapE(delta, theta_bound, epsilon, posterior._core, arms)
        core.set_random_state(random_state)
        self._posterior, self._core, self._due = posterior, core, self._stretch(self._evidence)

    def _dump(self) -> dict[str, Any]:
        with self._lock:
            return {
                "arms": self._arms,
                "posterior": copy.copy(self._posterior),
                **{name: getattr(self, f"_{name}") for name in _SETTINGS},
                "random": dump_random(self._core.random_state()),
                "rejected": self._rejected,
                **files.batch_fields(self._evidence.pulls),
                **files.evidence_fields(self._evidence),
                "recent_rows": np.array(self._rows),
                "recent_rewards": np.array(self._rewards),
            }

    def _restore(self, saved: Saved) -> None:
        LinGapE.__init__(self, saved.object("arms", ArmSet), **saved.values(*_SETTINGS))
        posterior, every = saved.object("posterior", Posterior), np.ones(len(self._arms), bool)
        if posterior.auto or posterior.dim != self._arms.dim:
            raise ValueError("posterior must have fixed scales, and the dim of the arms")
        self._evidence = files.evidence(saved, files.batches(saved, every))
        self._rejected = files.rejection(saved)
        rows = checks.rows(saved.array("recent_rows", (None,), np.int64), "recent_rows", len(every))
        self._rows = array("q", rows.tobytes())
        self._rewards = array("d", files.rewards(saved, "recent_rewards", len(rows)).tobytes())
        self._start(posterior, restore_random(saved))
        self._probe = self._find_probe()
