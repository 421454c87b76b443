"""The built-in policies, by their names in studies. This module is an ordinary plugin."""

from enum import Enum, auto
from typing import Any

from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._arms.spaces import Space
from linbandit_fast._identifiers.online_to_batch import OnlineToBatch
from linbandit_fast._policies.bandit import Bandit
from linbandit_fast._policies.bandit.studies import OnCandidates, on_vectors
from linbandit_fast._policies.baselines import Uniform
from linbandit_fast._policies.contextual import ContextualLinTS, ContextualLinUCB
from linbandit_fast._policies.disjoint import DisjointLinTS, DisjointLinUCB
from linbandit_fast._policies.fixed import LinTS, LinUCB
from linbandit_fast._registry.hooks import Factory, hookimpl
from linbandit_fast._support import built_ins, checks
from linbandit_fast._support.checks import Floats, Ints


def online_to_batch(
    arms: ArmSet | Space,
    *,
    build_policy: Factory,
    budget: int,
    policy: str | Factory | None = None,
    seed: int | None = None,
    noise_sd: float | None = None,
    prior_sd: float | None = None,
    theta_bound: float | None = None,
    delta: float | None = None,
    **options: Any,
) -> OnlineToBatch:
    """`OnlineToBatch` around spec `policy`, which gets `options`; its horizon is `budget`.

    By default that is `linucb`, or on a space `lints`.
    """
    policy = policy or ("lints" if isinstance(arms, Space) else "linucb")
    # Separate streams, so that the recommended pull is independent of the pulls themselves.
    inner, outer = checks.generator(seed).integers(2**32, size=2).tolist()
    scales = {"noise_sd": noise_sd, "prior_sd": prior_sd, "theta_bound": theta_bound}
    goal = {"delta": delta, "horizon": budget, "budget": budget}
    wrapped = build_policy(policy, arms, seed=inner, **scales | goal | options)
    return OnlineToBatch(wrapped, budget=budget, seed=outer)


class UniformInContext:
    """`Uniform`, with the methods of a contextual policy."""

    def __init__(self, n_arms: int, *, seed: int | None = None) -> None:
        self._policy = Uniform(n_arms, seed=seed)

    def select(self, context: object) -> int:
        return self._policy.select()

    def update(self, arm: int, reward: float, context: object) -> None:
        """There is nothing to learn."""

    def _play_cases(self, contexts: object, means: object, cases: Ints, *noise: object) -> Ints:
        return self._policy.select_many(len(cases))


class UniformOnSpace:
    """`Uniform` on a space, where it takes the best point in a random direction."""

    works_in_batches = True

    def __init__(self, arms: Space, *, seed: int | None = None) -> None:
        self._space, self._rng = arms, checks.generator(seed)

    def select(self) -> Floats:
        return self._space.argmax(self._rng.standard_normal(self._space.dim))

    def select_many(self, n: int) -> Floats:
        return self._space.argmax(self._rng.standard_normal((n, self._space.dim)))

    def update(self, arms: object, rewards: object) -> None:
        """There is nothing to learn."""

    update_many = update


class Shape(Enum):
    """What a problem shows a policy: its arms at the start, or a context each round."""

    LIST = auto()
    SPACE = auto()
    VECTOR = auto()
    CANDIDATES = auto()

    @property
    def has_contexts(self) -> bool:
        return self in (Shape.VECTOR, Shape.CANDIDATES)


_COUNTERPARTS: dict[Shape, list[tuple[Factory, Factory]]] = {
    Shape.LIST: [],
    Shape.SPACE: [(Uniform, UniformOnSpace)],
    Shape.VECTOR: [
        (LinTS, DisjointLinTS),
        (LinUCB, DisjointLinUCB),
        (Uniform, UniformInContext),
        (Bandit, on_vectors),
    ],
    Shape.CANDIDATES: [
        (LinTS, ContextualLinTS),
        (LinUCB, ContextualLinUCB),
        (Uniform, UniformInContext),
        (Bandit, OnCandidates),
    ],
}


def counterpart(factory: Factory, shape: Shape) -> Factory:
    """What stands for a built-in policy on a problem of this shape; else `factory`."""
    return next((other for listed, other in _COUNTERPARTS[shape] if listed is factory), factory)


@hookimpl
def linbandit_policies() -> dict[str, Factory]:
    listed = built_ins.BUILT_INS.items()
    classes = {entry.policy: built_ins.find(name) for name, entry in listed if entry.policy}
    # A study cannot give this class its inner policy, so a factory builds that first.
    return classes | {"online-to-batch": online_to_batch}
