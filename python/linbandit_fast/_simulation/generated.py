"""Generated linear problems. This module is an ordinary plugin."""

import numpy as np

from linbandit_fast._arms.spaces import Ball
from linbandit_fast._registry.hooks import Factory, hookimpl
from linbandit_fast._simulation.noises import Noise
from linbandit_fast._simulation.problem import Problem
from linbandit_fast._support import checks


def sphere(
    n_arms: int, dim: int, *, noise: str | Noise = "gaussian", seed: checks.Seed = 0
) -> Problem:
    """A linear problem whose `n_arms` arms and theta are uniform on the unit sphere in `dim`.

    `noise` is as in `Problem`, and `seed` fixes the arms and theta.

    >>> import linbandit_fast as lb
    >>> lb.problems.sphere(100, 8, noise="gaussian:sd=0.5")
    <Problem: 100 arms, dim 8, noise Gaussian(sd=0.5)>
    """
    n_arms = checks.count(n_arms, "n_arms", most=checks.MAX_ARMS)
    dim = checks.count(dim, "dim", most=checks.MAX_DIM)
    rng = checks.generator(seed)
    points = np.empty((1 + n_arms, dim))
    # In blocks, so that Ctrl-C is answered while millions of arms are drawn.
    for block in np.array_split(points, 1 + points.size // 10**6):
        rng.standard_normal(out=block)
        block /= np.linalg.norm(block, axis=1, keepdims=True)
    return Problem.linear(points[1:], theta=points[0], noise=noise)


def soare(
    dim: int = 2,
    *,
    angle: float = 0.01,
    scale: float = 2.0,
    noise: str | Noise = "gaussian",
) -> Problem:
    """The hard case for best-arm identification of Soare, Lazaric and Munos (2014).

    The arms are the `dim` unit vectors and one more, turned from the first towards the second by
    `angle` radians. Theta is `scale` times the first. Arm 0 is best and the last is close behind,
    yet it is the poor arm 1 that tells those two apart. `noise` is as in `Problem`.

    >>> import linbandit_fast as lb
    >>> lb.problems.soare(angle=0.1).means.round(3)
    array([2.  , 0.  , 1.99])
    """
    dim = checks.count(dim, "dim", least=2, most=checks.MAX_DIM)
    angle = checks.number(angle, "angle")
    arms = np.eye(dim + 1, dim)
    arms[-1, :2] = np.cos(angle), np.sin(angle)
    return Problem.linear(arms, checks.positive(scale, "scale") * arms[0], noise=noise)


def ball(dim: int, *, noise: str | Noise = "gaussian", seed: checks.Seed = 0) -> Problem:
    """A linear problem whose arms are the whole unit ball in `dim`, with theta on its surface.

    `noise` is as in `Problem`, and `seed` fixes theta. The best arm is theta itself.

    >>> import linbandit_fast as lb
    >>> lb.problems.ball(50)
    <Problem: Ball, dim 50, noise Gaussian(sd=1.0)>
    """
    space = Ball(dim)
    theta = space.argmax(checks.generator(seed).standard_normal(space.dim))
    return Problem.linear(space, theta, noise=noise)


@hookimpl
def linbandit_problems() -> dict[str, Factory]:
    return {"sphere": sphere, "soare": soare, "ball": ball}
