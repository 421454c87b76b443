"""Policies whose candidates come with each round, and share one θ."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike, NDArray

from linbandit_fast import _checks, _native
from linbandit_fast._checks import Seed
from linbandit_fast._policies.ruled import OnePosterior
from linbandit_fast._policies.rules import Model, Optimism, Thompson
from linbandit_fast._policies.with_context import WithContext


class Contextual(OnePosterior, WithContext):
    """A rule and one posterior. A context is a matrix of candidates."""

    def __init__(self, dim: int, model: Model, rule: Thompson | Optimism, seed: Seed) -> None:
        self._rule, self._posterior = rule, model.prior(dim)
        self._start(_checks.random_state(seed))

    def _read(self, context: ArrayLike) -> tuple[NDArray[Any], int]:
        candidates = _checks.features(context, "context", dim=self._posterior.dim)
        return candidates, len(candidates)

    def _assemble(self) -> _native.Policy:
        return _native.Policy.contextual(self._rule.native(), self._posterior._core)


class ContextualLinTS(Contextual):
    """`LinTS` on candidates that change every round.

    A context is a (k, `dim`) matrix, where k may vary, and an arm is one of its rows.

    >>> policy = ContextualLinTS(2, noise_sd=0.1, seed=0)
    >>> policy.update(0, 1.0, context=[[1, 0], [0, 1]])
    >>> policy.select([[-1, 0], [3, 0], [1, 0]])
    1
    """

    _rule_type = Thompson

    def __init__(
        self,
        dim: int,
        *,
        noise_sd: float = 1.0,
        prior_sd: float = 1.0,
        prior_mean: ArrayLike | None = None,
        forgetting: float = 1.0,
        exploration: float = 1.0,
        seed: Seed = None,
    ) -> None:
        model = Model(noise_sd, prior_sd, prior_mean, forgetting)
        super().__init__(dim, model, Thompson(exploration), seed)


class ContextualLinUCB(Contextual):
    """`LinUCB` on candidates that change every round, with contexts as in `ContextualLinTS`."""

    _rule_type = Optimism

    def __init__(
        self,
        dim: int,
        *,
        noise_sd: float = 1.0,
        prior_sd: float = 1.0,
        prior_mean: ArrayLike | None = None,
        forgetting: float = 1.0,
        exploration: float | None = None,
        delta: float = 0.05,
        theta_bound: float | None = None,
        seed: Seed = None,
    ) -> None:
        model = Model(noise_sd, prior_sd, prior_mean, forgetting)
        super().__init__(dim, model, Optimism(exploration, delta, theta_bound), seed)
