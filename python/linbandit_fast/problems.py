"""Generated linear problems."""

import numpy as _np

from linbandit_fast import _simulation
from linbandit_fast._simulation import noises as _noises
from linbandit_fast._support import checks as _checks

__all__ = ["soare", "sphere"]


def sphere(
    n_arms: int, dim: int, *, noise: str | _noises.Noise = "gaussian", seed: _checks.Seed = 0
) -> _simulation.Problem:
    """A linear problem whose `n_arms` arms and theta are uniform on the unit sphere in `dim`.

    `noise` is as in `Problem`, and `seed` fixes the arms and theta.

    >>> import linbandit_fast as lb
    >>> lb.problems.sphere(100, 8, noise="gaussian:sd=0.5")
    <Problem: 100 arms, dim 8, noise Gaussian(sd=0.5)>
    """
    n_arms = _checks.count(n_arms, "n_arms", most=_checks.MAX_ARMS)
    dim = _checks.count(dim, "dim", most=_checks.MAX_DIM)
    rng = _checks.generator(seed)
    points = _np.empty((1 + n_arms, dim))
    # In blocks, so that Ctrl-C is answered while millions of arms are drawn.
    for block in _np.array_split(points, 1 + points.size // 10**6):
        rng.standard_normal(out=block)
        block /= _np.linalg.norm(block, axis=1, keepdims=True)
    return _simulation.Problem.linear(points[1:], theta=points[0], noise=noise)


def soare(
    dim: int = 2,
    *,
    angle: float = 0.01,
    scale: float = 2.0,
    noise: str | _noises.Noise = "gaussian",
) -> _simulation.Problem:
    """The hard case for best-arm identification of Soare, Lazaric and Munos (2014).

    The arms are the `dim` unit vectors and one more, turned from the first towards the second by
    `angle` radians. Theta is `scale` times the first. Arm 0 is best and the last is close behind,
    yet it is the poor arm 1 that tells those two apart. `noise` is as in `Problem`.

    >>> import linbandit_fast as lb
    >>> lb.problems.soare(angle=0.1).means.round(3)
    array([2.  , 0.  , 1.99])
    """
    dim = _checks.count(dim, "dim", least=2, most=_checks.MAX_DIM)
    angle = _checks.number(angle, "angle")
    arms = _np.eye(dim + 1, dim)
    arms[-1, :2] = _np.cos(angle), _np.sin(angle)
    return _simulation.Problem.linear(arms, _checks.positive(scale, "scale") * arms[0], noise=noise)
