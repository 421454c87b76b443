"""LinGapE: best-arm identification that chooses every single pull."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast import _native
from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._identifiers.distinct_arms import DistinctArms
from linbandit_fast._models.posterior import Model
from linbandit_fast._policies.base import MODEL, PerRound, pulls, select_many
from linbandit_fast._policies.fixed import Catalogue
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints, Seed
from linbandit_fast._support.settings import Setting


@dataclass
class Goal:
    """The rule of `LinGapE`."""

    delta: float
    epsilon: float
    theta_bound: float

    def __post_init__(self) -> None:
        self.delta = checks.probability(self.delta, "delta")
        self.epsilon = checks.non_negative(self.epsilon, "epsilon")
        self.theta_bound = checks.non_negative(self.theta_bound, "theta_bound")


class Distinct(Catalogue):
    """The shape: identical arms count as one, so that they cannot challenge each other for ever."""

    def native(self, rule: Any) -> _native.Policy:
        arms = self.arms
        if self.posterior.auto:
            raise ValueError("the posterior of LinGapE must have fixed scales")
        if not arms.active.any():
            raise ValueError("every row of arms is retired; add one")
        arms.retire(np.setdiff1d(np.arange(len(arms)), DistinctArms(arms).rows))
        return _native.LinGapE(posterior=self.posterior._core, arms=arms._core, **vars(rule))


class LinGapE(PerRound):
    """Best-arm identification one pull at a time (Xu, Honda and Sugiyama 2018).

    The leader is the best arm under ridge regression, and the challenger is the arm whose lead over
    it has the largest upper bound. The search stops when that bound is at most `epsilon`. Until
    then it pulls the arm that most shrinks the uncertainty about that lead. A round costs O(K d²).

    The answer is within `epsilon` of the best with probability 1 − `delta`, provided that the means
    are linear, the noise is `noise_sd`-sub-Gaussian, and ‖θ‖ ≤ `theta_bound`. With a bound that is
    too small it stops early, and can be wrong. `prior_sd` sets the ridge, as in `Posterior`.

    >>> search = LinGapE([[1, 0], [0, 1]], theta_bound=1, seed=0)
    >>> while not search.done:
    ...     arm = search.select()
    ...     search.update(arm, reward=[0.0, 1.0][arm])
    >>> search.recommend()
    1
    """

    _RULE, _SHAPE, _plays_natively = Goal, Distinct, True
    _core: _native.LinGapE
    delta, epsilon = Setting[float]("_rule"), Setting[float]("_rule")
    theta_bound = Setting[float]("_rule")
    noise_sd, prior_sd = Setting[float](MODEL), Setting[float](MODEL)

    def __init__(
        self,
        arms: ArmSet | ArrayLike,
        *,
        delta: float = 0.05,
        epsilon: float = 0.0,
        noise_sd: float = 1.0,
        seed: Seed = None,
        theta_bound: float,
        prior_sd: float = 1.0,
    ) -> None:
        shape = Distinct.fresh(arms, Model(noise_sd, prior_sd, None, 1.0, False))
        self._hold(Goal(delta, epsilon, theta_bound), shape, seed)

    @property
    def done(self) -> bool:
        """Whether the search has ended."""
        return self._core.verdict()[1]

    def recommend(self) -> int:
        """The leader."""
        return self._core.verdict()[0]

    def select(self) -> int:
        """The row of the arm to pull."""
        return self._core.select()

    def update(self, arm: int, reward: float) -> None:
        """Reports the reward of one pull, of any arm and at any time."""
        row = checks.row(arm, "arm", self._shape.n_arms)
        self._core.update(row, checks.number(reward, "reward"))

    def select_many(self, n: int) -> Ints:
        """`n` independent choices, as from `n` calls of `select`."""
        return select_many(self, n)

    def update_many(self, arms: ArrayLike, rewards: ArrayLike) -> None:
        """Reports several pulls; or none, if one is refused."""
        self._core.update_many(*pulls(arms, rewards, self._shape.n_arms))

    def _play(self, means: Floats, variates: Floats, bernoulli: bool) -> Ints:
        return self._core.play(means[np.newaxis], variates, bernoulli)
