"""The built-in noises, and the rules that any noise must keep.

A built-in noise turns one variate per round into that round's reward. The variates do not depend
on the arms pulled, so a simulation can draw them ahead and hand them to a loop in Rust.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast._registry.hooks import Factory, hookimpl
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats


class Noise(Protocol):
    """Turns mean rewards into rewards, and keeps no state."""

    @property
    def sd(self) -> float:
        """The scale that policies are told."""

    def sample(self, means: Floats, rng: np.random.Generator) -> ArrayLike:
        """One independent reward for each of `means`."""


@dataclass(frozen=True)
class _Additive(ABC):
    sd: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "sd", checks.positive(self.sd, "sd"))

    @abstractmethod
    def _variates(self, size: int | tuple[int, ...], rng: np.random.Generator) -> Floats: ...

    def sample(self, means: ArrayLike, rng: np.random.Generator) -> Floats:
        """One independent reward for each of `means`."""
        rewards: Floats = np.add(means, self._variates(np.shape(means), rng))
        return rewards


class Gaussian(_Additive):
    """Normal noise with standard deviation `sd`."""

    def _variates(self, size: int | tuple[int, ...], rng: np.random.Generator) -> Floats:
        return self.sd * rng.standard_normal(size)


class Uniform(_Additive):
    """Uniform noise with standard deviation `sd`, which is also its sub-Gaussian scale."""

    def _variates(self, size: int | tuple[int, ...], rng: np.random.Generator) -> Floats:
        reach = math.sqrt(3) * self.sd
        return rng.uniform(-reach, reach, size)


@dataclass(frozen=True)
class Bernoulli:
    """Rewards of 1 or 0. Whatever the mean, they are sub-Gaussian with scale 1/2."""

    sd = 0.5

    def _variates(self, size: int | tuple[int, ...], rng: np.random.Generator) -> Floats:
        return rng.random(size)

    def sample(self, means: ArrayLike, rng: np.random.Generator) -> Floats:
        """One independent reward for each of `means`."""
        return np.less(self._variates(np.shape(means), rng), means).astype(np.float64)


@dataclass(frozen=True)
class Mirrored:
    """The negatives of another noise's rewards, which may be skewed or need positive means."""

    noise: Noise

    @property
    def sd(self) -> float:
        return self.noise.sd

    def sample(self, means: Floats, rng: np.random.Generator) -> Floats:
        return -checked_sample(self.noise, -means, rng)


def is_drawn_ahead(noise: object) -> bool:
    """Whether `_variates` describes the noise. A subclass may have changed `sample`."""
    return type(noise) in (Gaussian, Uniform, Bernoulli)


def checked_sample(noise: Noise, means: Floats, rng: np.random.Generator) -> Floats:
    """Rewards from a noise that is not ours: one finite number for each mean."""
    name = f"the rewards of noise {type(noise).__name__}"
    return checks.array(noise.sample(means, rng), name, (len(means),))


@hookimpl
def linbandit_noises() -> dict[str, Factory]:
    return {"gaussian": Gaussian, "uniform": Uniform, "bernoulli": Bernoulli}
