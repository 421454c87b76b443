"""The factory behind the name `online-to-batch`, which wraps another spec."""

from typing import Any

from linbandit_fast import _checks
from linbandit_fast._blocks.arms import ArmSet
from linbandit_fast._identifiers.online_to_batch import OnlineToBatch
from linbandit_fast._registry.recipes import Offer, Spec, recipe


def online_to_batch(
    arms: ArmSet,
    *,
    budget: int,
    policy: Spec = "linucb",
    seed: int | None = None,
    noise_sd: float | None = None,
    prior_sd: float | None = None,
    theta_bound: float | None = None,
    delta: float | None = None,
    **options: Any,
) -> OnlineToBatch:
    """`OnlineToBatch` around spec `policy`, which gets `options`; its horizon is `budget`."""
    values = {
        "noise_sd": noise_sd,
        "prior_sd": prior_sd,
        "theta_bound": theta_bound,
        "delta": delta,
        "horizon": budget,
    }
    offer = Offer({k: v for k, v in values.items() if v is not None}, {}, {"budget": budget})
    # Separate streams, so that the recommended pull is independent of the pulls themselves.
    inner, outer = _checks.generator(seed).integers(2**32, size=2).tolist()
    wrapped = recipe(policy, offer, **options).build(arms, inner)
    return OnlineToBatch(wrapped, budget=budget, seed=outer)
