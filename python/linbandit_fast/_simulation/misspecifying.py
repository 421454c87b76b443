"""Applying a misspecification, and holding it to its bound."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from linbandit_fast import _checks
from linbandit_fast._checks import Floats
from linbandit_fast._registry.hooks import MISSPECIFICATION
from linbandit_fast._registry.recipes import Spec, name_of
from linbandit_fast._registry.specs import resolve_complete


def moved_means(
    f: Spec, features: NDArray[Any], means: Floats, epsilon: float, seed: _checks.Seed
) -> Floats:
    function, options = resolve_complete(MISSPECIFICATION, f) if isinstance(f, str) else (f, {})
    if not callable(function):
        raise TypeError(
            f"f must be a spec such as 'sine', or f(features, means, epsilon, rng), not {f!r}"
        )
    # Not the seed's own stream, which with the default seeds has already drawn a sphere's arms.
    rng = np.random.default_rng(_checks.generator(seed).integers(2**63))
    name = f"misspecification {name_of(f)!r}"
    try:
        answer = function(features, means.copy(), epsilon, rng, **options)
    except TypeError as error:
        error.add_note(f"{name} is called as f(features, means, epsilon, rng)")
        raise
    moved = _checks.array(answer, f"the means from {name}", (len(means),))

    shifts = np.abs(moved - means)
    # A shift that was computed from float32 features has only their precision.
    precision = float(np.finfo(features.dtype).eps)
    rounding = 4 * (np.spacing(np.abs(means) + epsilon) + epsilon * precision)
    if (shifts > epsilon + rounding).any():
        raise ValueError(
            f"{name} moved a mean by {shifts.max():.9g}, more than epsilon = {epsilon:g}: "
            "it must keep every mean within epsilon of where it was"
        )
    return np.clip(moved, means - epsilon, means + epsilon)
