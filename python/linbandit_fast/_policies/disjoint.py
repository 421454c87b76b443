"""The linear policies with one θ for each arm, and one context vector for each round."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any, ClassVar, SupportsIndex
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast import _native
from linbandit_fast._models.posterior import Model, Posterior, checked
from linbandit_fast._policies.base import WithContext
from linbandit_fast._policies.rules import Optimism, Thompson, optimism
from linbandit_fast._saving import Saved
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints, Seed
from linbandit_fast._support.locked import Lock
from linbandit_fast._support.settings import Setting

# What an arm's objects take besides its matrices, in 8-byte words.
_OVERHEAD = 512


class PerArm:
    """The shape: a posterior for each arm, all parts of one native model. A context is a vector."""

    # A posterior is part of one model, so policies that are restored with the same posteriors, as
    # shallow copies are, share a shape. This finds it by the identity of the posteriors' features.
    _LIVE: ClassVar[WeakValueDictionary[int, PerArm]] = WeakValueDictionary()

    def __init__(self, first: Posterior) -> None:
        self._LIVE[id(first._features)] = self
        self.posteriors, self._features, self._lock = [first], first._features, Lock()

    @classmethod
    def fresh(cls, n_arms: int, dim: int, model: Model) -> PerArm:
        n_arms = checks.count(n_arms, "n_arms", most=checks.MAX_ARMS)
        shape = cls(first := model.prior(dim))
        # Asks once for the memory of them all, so that too many are refused at once.
        np.empty((n_arms, _OVERHEAD + (1 + first.auto) * (first.dim + 8) ** 2))
        for _ in range(n_arms - 1):
            shape.add()
        return shape

    @property
    def posterior(self) -> Posterior:
        """The one whose settings a new arm takes."""
        return self.posteriors[0]

    def add(self) -> int:
        with self._lock:
            self.posteriors.append(self.posterior._sibling())
            return len(self.posteriors) - 1

    def install(self, arm: int, posterior: Posterior) -> None:
        own = copy.copy(checked(posterior, "posterior", self._features))
        with self._lock:
            old = self.posteriors[arm]
            # The old object leaves the model with what it knew, and the copy takes its place.
            part, kept = old._core, copy.copy(old)
            part.replace(own._core)
            self._features.names = self._features.names or own._features.names
            old._core, old._features = kept._core, kept._features
            own._core, own._features, self.posteriors[arm] = part, self._features, own

    def read(self, context: ArrayLike) -> tuple[Floats, int]:
        given = self.posteriors[0]._aligned(context, "context")
        vector = checks.array(given, "context", (self._features.dim,), finite=False)
        return vector[np.newaxis], len(self.posteriors)

    def read_many(self, contexts: ArrayLike) -> list[Floats]:
        given = self.posteriors[0]._aligned(contexts, "contexts")
        matrix = checks.array(given, "contexts", (None, self._features.dim), finite=False)
        return [matrix] if len(matrix) else []

    def most_arms(self, stacks: list[Floats]) -> int:
        return len(self.posteriors)

    def pulled(self, arms: Ints, stacks: list[Floats]) -> tuple[Ints, Floats]:
        return arms, stacks[0]

    def native(self, rule: Thompson | Optimism) -> _native.Policy:
        return _native.Linear.disjoint(self.posterior._core, rule.native())

    def fields(self) -> dict[str, Any]:
        posteriors = {f"posterior{arm}": each for arm, each in enumerate(self.posteriors)}
        return {"n_arms": len(posteriors), **posteriors}

    @classmethod
    def restored(cls, saved: Saved) -> PerArm:
        n_arms = checks.count(saved["n_arms"], "n_arms", most=checks.MAX_ARMS)
        first, *others = (saved.object(f"posterior{arm}", Posterior) for arm in range(n_arms))
        if shape := cls._LIVE.get(id(first._features)):
            return shape
        shape = cls(first)
        for arm, posterior in enumerate(others, 1):
            checked(posterior, f"posterior{arm}", shape._features)
            posterior._core = shape.posterior._core.push(posterior._core)
            posterior._features = shape._features
            shape.posteriors.append(posterior)
        return shape

    def __reduce__(self) -> tuple[Any, ...]:
        # A subclass's pickle holds its attributes too, but this one is restored from the fields.
        return tuple, ()


class Posteriors(tuple[Posterior, ...]):
    """A tuple of a policy's posteriors, in which assigning one installs a copy in the policy."""

    _shape: PerArm

    def __setitem__(self, arm: int, posterior: Posterior) -> None:
        self._shape.install(range(len(self))[arm], posterior)

    def __getitem__(self, arms: SupportsIndex | slice) -> Any:
        found, live = range(len(self))[arms], self._shape.posteriors
        return live[found] if isinstance(found, int) else tuple(live[arm] for arm in found)

    def __iter__(self) -> Iterator[Posterior]:
        return iter(self._shape.posteriors[: len(self)])

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)


class Disjoint(WithContext):
    """What the disjoint policies add to the methods of every policy with a context."""

    _SHAPE = PerArm
    _shape: PerArm

    @property
    def posteriors(self) -> Posteriors:
        """What the policy knows about each arm. They are live, and each can be assigned."""
        posteriors = Posteriors(self._shape.posteriors)
        posteriors._shape = self._shape
        return posteriors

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
