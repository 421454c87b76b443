"""The built-in ways to move each mean by at most `epsilon`, away from a linear model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._registry.hooks import Factory, hookimpl
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats


def uniform(
    features: NDArray[Any], means: Floats, epsilon: float, rng: np.random.Generator
) -> Floats:
    """Move each mean by an independent amount, uniform between `-epsilon` and `epsilon`."""
    return means + rng.uniform(-epsilon, epsilon, len(means))


def sine(
    features: NDArray[Any],
    means: Floats,
    epsilon: float,
    rng: np.random.Generator,
    *,
    frequency: float = 3.0,
) -> Floats:
    """Add a wave of height `epsilon` along a random direction, so that near arms err alike.

    `frequency` is in radians per standard deviation of the arms along that direction.
    """
    frequency = checks.positive(frequency, "frequency")
    position = np.einsum("kd,d->k", features, rng.standard_normal(features.shape[1]))
    position = (position - position.mean()) / (position.std() or 1.0)
    wave: Floats = np.sin(frequency * position + rng.uniform(0, 2 * np.pi))
    return means + epsilon * wave


def adversarial(
    features: NDArray[Any], means: Floats, epsilon: float, rng: np.random.Generator
) -> Floats:
    """Lower the best arm, with any copies of it, by `epsilon`, and raise all others by as much."""
    best = (features == features[means.argmax()]).all(axis=1)
    return means + np.where(best, -epsilon, epsilon)


@hookimpl
def linbandit_misspecifications() -> dict[str, Factory]:
    return {"uniform": uniform, "sine": sine, "adversarial": adversarial}
