"""From a spec or an object to a noise."""

from typing import Any

from linbandit_fast import _checks
from linbandit_fast._noises import Noise
from linbandit_fast._registry.hooks import NOISE
from linbandit_fast._registry.specs import resolve_complete


def as_noise(noise: str | Noise) -> Noise:
    made: Any = noise
    if isinstance(noise, str):
        factory, options = resolve_complete(NOISE, noise)
        made = factory(**options)
    if isinstance(made, type) or not (hasattr(made, "sd") and hasattr(made, "sample")):
        raise TypeError(
            "noise must be a spec such as 'gaussian:sd=0.5', or an object with `sd` and "
            f"`sample(means, rng)`, not {made!r}"
        )
    _checks.positive(made.sd, f"the sd of noise {type(made).__name__}")
    checked: Noise = made
    return checked
