"""95% confidence intervals over independent runs."""

import math
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LEVEL = 0.95


def margin(values: NDArray[Any]) -> Any:
    """Half the width of Student's interval for the mean along axis 0; None for a single run."""
    runs = len(values)
    if runs == 1:
        return None
    # In units of the largest value, so that squares neither overflow nor vanish.
    unit = np.abs(values).max() or 1.0
    return _student_quantile(runs - 1) * unit * (values / unit).std(axis=0, ddof=1) / runs**0.5


@cache
def _student_quantile(freedom: int) -> float:
    # With t = sqrt(freedom) tan(a), the angle a has density proportional to cos(a)^(freedom - 1).
    edges = np.linspace(0, min(math.pi / 2, 10 / freedom**0.5), 10_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(_LEVEL * mass[-1], mass, edges[1:]))


def share_interval(hits: int, runs: int) -> tuple[float, float] | None:
    """Wilson's interval for a proportion, which has width even at 0; None for a single run."""
    if runs == 1:
        return None
    z = NormalDist().inv_cdf((1 + _LEVEL) / 2)
    centre = (hits + z**2 / 2) / (runs + z**2)
    half = z * math.sqrt(hits * (runs - hits) / runs + z**2 / 4) / (runs + z**2)
    return max(centre - half, 0.0), min(centre + half, 1.0)
