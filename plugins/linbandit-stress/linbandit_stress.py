"""Two ways to break a linear policy's assumptions: heavy tails, and a jump in the means."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import linbandit_fast as lb

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class StudentT:
    """Student-t noise with `df` degrees of freedom, scaled to standard deviation `sd`.

    It is not sub-Gaussian, so the guarantees of the built-in methods do not cover it.
    """

    df: float = 3.0
    sd: float = 1.0

    def __post_init__(self) -> None:
        if not 2 < self.df < math.inf:
            raise ValueError(f"df must be above 2 for the variance to be finite, not {self.df!r}")

    def sample(self, means: Floats, rng: np.random.Generator) -> Floats:
        """One independent reward for each of `means`."""
        scale = self.sd * math.sqrt((self.df - 2) / self.df)
        return means + scale * rng.standard_t(self.df, len(means))


def step(features: Floats, means: Floats, epsilon: float, rng: np.random.Generator) -> Floats:
    """Cut the arms in half by a random plane; raise one half by `epsilon` and lower the other."""
    position = features @ rng.standard_normal(features.shape[1])
    return means + np.where(position > np.median(position), epsilon, -epsilon)


@lb.hookimpl
def linbandit_noises() -> dict[str, object]:
    return {"student-t": StudentT}


@lb.hookimpl
def linbandit_misspecifications() -> dict[str, object]:
    return {"step": step}
