"""The rules for noises."""

import cloudpickle
import numpy as np

from linbandit_fast._checks import Floats
from linbandit_fast._contracts.rules import require, rule
from linbandit_fast._noises import Noise, checked_sample
from linbandit_fast._registry.noises import as_noise
from linbandit_fast._registry.recipes import name_of

_LEVELS = np.array([0.1, 0.5, 0.8])
_DRAWS = 20_000


def check(spec: str | Noise) -> None:
    subject = f"noise {name_of(spec)!r}"
    with rule(subject, "a noise has a positive `sd` and `sample(means, rng)`"):
        noise = as_noise(spec)

    def draw(means: Floats) -> Floats:
        return checked_sample(noise, means, np.random.default_rng(0)).copy()

    means = np.tile(_LEVELS, _DRAWS)
    with rule(subject, "it returns one finite reward for each mean, and leaves the means alone"):
        draw(np.array([0.5]))
        rewards = draw(lent := means.copy())
        require(np.array_equal(lent, means), "return a new array")
    with rule(subject, "it keeps no state"):
        require(np.array_equal(draw(means), rewards), "draw from `rng` and nothing else")

    errors = (rewards - means).reshape(_DRAWS, len(_LEVELS))
    with rule(subject, "each reward is drawn separately"):
        require(np.ptp(errors, axis=0).all() or not errors.any(), "draw `len(means)` values")
    with rule(subject, "rewards average to their means"):
        bias = np.abs(errors.mean(axis=0))
        allowed = 6 * errors.std(axis=0) / _DRAWS**0.5
        require((bias <= allowed).all(), f"they are off by {bias.max():.3g}; centre the noise")
    with rule(subject, "`sd` is the scale of the noise"):
        # By Chebyshev's inequality, the median error is at most 1.42 standard deviations.
        typical = np.median(np.abs(errors), axis=0).max()
        require(typical <= 1.5 * noise.sd, f"half the errors pass {typical:.3g}; raise `sd`")
    with rule(subject, "it can be sent to a worker process"):
        cloudpickle.dumps(noise)
