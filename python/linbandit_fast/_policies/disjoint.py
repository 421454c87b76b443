"""The linear policies with one θ for each arm, and one context vector for each round."""

from __future__ import annotations

from numpy.typing import ArrayLike

from linbandit_fast._models.posterior import Model
from linbandit_fast._policies.base import WithContext
from linbandit_fast._policies.per_arm import PerArm, Posteriors
from linbandit_fast._policies.rules import Optimism, Thompson, optimism
from linbandit_fast._support.checks import Seed
from linbandit_fast._support.settings import Setting


class Disjoint(WithContext):
    """What the disjoint policies add to the methods of every policy with a context."""

    _SHAPE = PerArm
    _shape: PerArm

    @property
    def posteriors(self) -> Posteriors:
        """What the policy knows about each arm. They are live, and each can be assigned."""
        return Posteriors(self._shape)

    def add_arm(self) -> int:
        """Adds an arm that starts from the prior, and returns its row."""
        return self._shape.add()


class DisjointLinTS(Disjoint):
    """`LinTS` with a separate model for each of `n_arms` arms. A context is `dim` numbers.

    >>> policy = DisjointLinTS(2, 1, noise_sd=0.1, prior_sd=1, seed=0)
    >>> policy.update_many(arms=[0, 1], rewards=[1, -1], contexts=[[1], [1]])
    >>> policy.select([1]), policy.select([-1])
    (0, 1)
    """

    _RULE = Thompson

    def __init__(
        self,
        n_arms: int,
        dim: int,
        *,
        noise_sd: float | None = None,
        prior_sd: float | None = None,
        prior_mean: ArrayLike | None = None,
        forgetting: float = 1.0,
        exploration: float = 1.0,
        auto: bool | None = None,
        seed: Seed = None,
    ) -> None:
        shape = PerArm.fresh(n_arms, dim, Model(noise_sd, prior_sd, prior_mean, forgetting, auto))
        self._hold(Thompson(exploration), shape, seed)


class DisjointLinUCB(Disjoint):
    """`LinUCB` with a separate model for each arm, and contexts as in `DisjointLinTS`.

    The proven radius gives each arm's model an equal share of `delta`.
    """

    _RULE = Optimism
    delta, theta_bound = Setting[float]("_rule"), Setting[float | None]("_rule")

    def __init__(
        self,
        n_arms: int,
        dim: int,
        *,
        noise_sd: float | None = None,
        prior_sd: float | None = None,
        prior_mean: ArrayLike | None = None,
        forgetting: float = 1.0,
        exploration: float | None = None,
        delta: float | None = None,
        theta_bound: float | None = None,
        auto: bool | None = None,
        seed: Seed = None,
    ) -> None:
        model = Model(noise_sd, prior_sd, prior_mean, forgetting, auto)
        rule, model = optimism(exploration, delta, theta_bound, model)
        self._hold(rule, PerArm.fresh(n_arms, dim, model), seed)
