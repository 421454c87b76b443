"""Policies with one θ for each arm, and one context vector for each round."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast import _checks, _native
from linbandit_fast._blocks import posterior as _posterior
from linbandit_fast._blocks.posterior import Posterior
from linbandit_fast._checks import Floats, Ints, Seed
from linbandit_fast._policies.ruled import Ruled
from linbandit_fast._policies.rules import Model, Optimism, Thompson
from linbandit_fast._policies.with_context import WithContext
from linbandit_fast._saving import Saved

# Adding an arm is rare, so all policies share one lock and none has to be pickled.
_ADDING = threading.Lock()


class Disjoint(Ruled, WithContext):
    """A rule and a posterior for each arm. A context is one vector."""

    def __init__(
        self, n_arms: int, dim: int, model: Model, rule: Thompson | Optimism, seed: Seed
    ) -> None:
        n_arms = _checks.count(n_arms, "n_arms", most=_checks.MAX_ARMS)
        first = model.prior(dim)
        # Asks once for about the memory of them all, so that too many are refused at once.
        np.empty((n_arms, (first.dim + 8) ** 2))
        others = (model.prior(dim) for _ in range(n_arms - 1))
        self._rule, self._posteriors = rule, (first, *others)
        self._start(_checks.random_state(seed))

    @property
    def posteriors(self) -> tuple[Posterior, ...]:
        """What the policy knows about each arm. They are live."""
        return self._posteriors

    def add_arm(self) -> int:
        """Adds an arm that starts from the prior, and returns its row."""
        first = self._posteriors[0]
        fresh = Model(*first._model).prior(first.dim)
        with _ADDING:
            self._posteriors += (fresh,)
            self._start(self._core.random_state())
            return len(self._posteriors) - 1

    def select_many(self, contexts: ArrayLike) -> Ints:
        """One choice for each row of `contexts`."""
        rows = _checks.array(contexts, "contexts", (None, self._posteriors[0].dim))
        return np.array([self._core.select(None, row) for row in rows[:, np.newaxis]], np.int64)

    def update_many(self, arms: ArrayLike, rewards: ArrayLike, contexts: ArrayLike) -> None:
        """Reports several pulls, each with its row of `contexts`; or none, if one is refused."""
        rows = _checks.rows(arms, "arms", len(self._posteriors))
        rewards = _checks.array(rewards, "rewards", rows.shape)
        contexts = _checks.array(contexts, "contexts", (len(rows), self._posteriors[0].dim))
        if len(rows):
            self._core.update_many(rows, rewards, contexts)

    def _read(self, context: ArrayLike) -> tuple[Floats, int]:
        # The core checks the values.
        vector = _checks.array(context, "context", (self._posteriors[0].dim,), finite=False)
        return vector[np.newaxis], len(self._posteriors)

    def _assemble(self) -> _native.Policy:
        cores = [posterior._core for posterior in self._posteriors]
        return _native.Policy.disjoint(self._rule.native(), cores)

    def _dump(self) -> dict[str, Any]:
        posteriors = {f"posterior{arm}": each for arm, each in enumerate(self._posteriors)}
        return {"n_arms": len(posteriors), **posteriors, **super()._dump()}

    def _restore(self, saved: Saved) -> None:
        n_arms = _checks.count(saved["n_arms"], "n_arms", most=_checks.MAX_ARMS)
        self._posteriors = tuple(
            saved.object(f"posterior{arm}", Posterior) for arm in range(n_arms)
        )
        for arm, posterior in enumerate(self._posteriors):
            _posterior.checked(posterior, f"posterior{arm}", self._posteriors[0].dim)
        super()._restore(saved)


class DisjointLinTS(Disjoint):
    """`LinTS` with a separate model for each of `n_arms` arms. A context is `dim` numbers.

    >>> policy = DisjointLinTS(2, 1, noise_sd=0.1, seed=0)
    >>> policy.update_many(arms=[0, 1], rewards=[1, -1], contexts=[[1], [1]])
    >>> policy.select([1]), policy.select([-1])
    (0, 1)
    """

    _rule_type = Thompson

    def __init__(
        self,
        n_arms: int,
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
        super().__init__(n_arms, dim, model, Thompson(exploration), seed)


class DisjointLinUCB(Disjoint):
    """`LinUCB` with a separate model for each arm, and contexts as in `DisjointLinTS`.

    The proven radius gives each arm's model an equal share of `delta`.
    """

    _rule_type = Optimism

    def __init__(
        self,
        n_arms: int,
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
        super().__init__(n_arms, dim, model, Optimism(exploration, delta, theta_bound), seed)
