"""The built-in policies, by their names in studies. This module is an ordinary plugin."""

from typing import Any

from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._identifiers.online_to_batch import OnlineToBatch
from linbandit_fast._policies.baselines import Uniform
from linbandit_fast._policies.contextual import ContextualLinTS, ContextualLinUCB
from linbandit_fast._policies.disjoint import DisjointLinTS, DisjointLinUCB
from linbandit_fast._policies.fixed import LinTS, LinUCB
from linbandit_fast._registry.hooks import Factory, hookimpl
from linbandit_fast._support import built_ins, checks
from linbandit_fast._support.checks import Ints


def online_to_batch(
    arms: ArmSet,
    *,
    build_policy: Factory,
    budget: int,
    policy: str | Factory = "linucb",
    seed: int | None = None,
    noise_sd: float | None = None,
    prior_sd: float | None = None,
    theta_bound: float | None = None,
    delta: float | None = None,
    **options: Any,
) -> OnlineToBatch:
    """`OnlineToBatch` around spec `policy`, which gets `options`; its horizon is `budget`."""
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


# For a policy of fixed arms, its counterparts for a context vector and for a matrix of candidates.
_COUNTERPARTS: list[tuple[Factory, Factory, Factory]] = [
    (LinTS, DisjointLinTS, ContextualLinTS),
    (LinUCB, DisjointLinUCB, ContextualLinUCB),
    (Uniform, UniformInContext, UniformInContext),
]


def for_contexts(factory: Factory, axes: int) -> Factory:
    """The counterpart of a built-in policy for contexts with this many axes; else `factory`."""
    return next((shapes[axes] for shapes in _COUNTERPARTS if shapes[0] is factory), factory)


@hookimpl
def linbandit_policies() -> dict[str, Factory]:
    listed = built_ins.BUILT_INS.items()
    classes = {entry.policy: built_ins.find(name) for name, entry in listed if entry.policy}
    # A study cannot give this class its inner policy, so a factory builds that first.
    return classes | {"online-to-batch": online_to_batch}
