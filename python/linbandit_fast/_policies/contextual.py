"""The linear policies whose candidates come with each round, and share one θ."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast import _native
from linbandit_fast._models.posterior import Model, Posterior
from linbandit_fast._policies.base import LIVE_POSTERIOR, WithContext
from linbandit_fast._policies.rules import Optimism, Thompson, optimism
from linbandit_fast._saving import Saved
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints, Seed
from linbandit_fast._support.settings import Setting


class Candidates(NamedTuple):
    """The shape: one posterior. A context is a matrix, with a row for each arm."""

    posterior: Posterior

    def read(self, context: ArrayLike) -> tuple[NDArray[Any], int]:
        given = self.posterior._aligned(context, "context")
        matrix = checks.features(given, "context", dim=self.posterior.dim, finite=False)
        return matrix, len(matrix)

    def read_many(self, contexts: Any) -> list[Floats]:
        contexts, shape = self.posterior._aligned(contexts, "contexts"), (None, self.posterior.dim)
        if isinstance(contexts, list | tuple):
            return [checks.array(each, "contexts", shape)[np.newaxis] for each in contexts]
        stack = checks.array(contexts, "contexts", (None, *shape))
        return [stack] if len(stack) else []

    def most_arms(self, stacks: list[Floats]) -> int:
        return max((stack.shape[1] for stack in stacks), default=checks.MAX_ARMS)

    def pulled(self, arms: Ints, stacks: list[Floats]) -> tuple[Ints, Floats]:
        """Each pull as that of the only candidate in its context, so that sizes may differ."""
        sizes = np.concatenate([np.full(len(stack), stack.shape[1]) for stack in stacks])
        if (beyond := arms >= sizes).any():
            bad = beyond.argmax()
            raise IndexError(f"row {bad}: arms must be from 0 to {sizes[bad] - 1}, not {arms[bad]}")
        parts = zip(stacks, np.split(arms, len(stacks)), strict=True)
        chosen = [stack[np.arange(len(stack)), rows] for stack, rows in parts]
        return np.zeros_like(arms), np.concatenate(chosen)

    def holding(self, posterior: Posterior) -> Candidates:
        return Candidates(posterior)

    def native(self, rule: Thompson | Optimism) -> _native.Policy:
        return _native.Linear.candidates(self.posterior._core, rule.native())

    def fields(self) -> dict[str, Any]:
        return self._asdict()

    @classmethod
    def restored(cls, saved: Saved) -> Candidates:
        return cls(saved.object("posterior", Posterior))


class ContextualLinTS(WithContext):
    """`LinTS` on candidates that change every round.

    A context is a (k, `dim`) matrix, where k may vary, and an arm is one of its rows.

    >>> policy = ContextualLinTS(2, noise_sd=0.1, prior_sd=1, seed=0)
    >>> policy.update(0, 1.0, context=[[1, 0], [0, 1]])
    >>> policy.select([[-1, 0], [3, 0], [1, 0]])
    1
    """

    _RULE, _SHAPE = Thompson, Candidates
    posterior = LIVE_POSTERIOR

    def __init__(
        self,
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
        shape = Candidates(Model(noise_sd, prior_sd, prior_mean, forgetting, auto).prior(dim))
        self._hold(Thompson(exploration), shape, seed)


class ContextualLinUCB(WithContext):
    """`LinUCB` on candidates that change every round, with contexts as in `ContextualLinTS`."""

    _RULE, _SHAPE = Optimism, Candidates
    posterior = LIVE_POSTERIOR
    delta, theta_bound = Setting[float]("_rule"), Setting[float | None]("_rule")

    def __init__(
        self,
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
        self._hold(rule, Candidates(model.prior(dim)), seed)
