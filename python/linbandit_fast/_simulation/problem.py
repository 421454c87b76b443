"""`Problem`: arms, their true mean rewards, and noise."""

from __future__ import annotations

import hashlib
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast._arms.arm_set import ArmSet, snapshot
from linbandit_fast._registry.factories import Spec, name_of
from linbandit_fast._registry.hooks import MISSPECIFICATION, NOISE
from linbandit_fast._registry.specs import resolve
from linbandit_fast._simulation.noises import Bernoulli, Gaussian, Mirrored, Noise, is_drawn_ahead
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats
from linbandit_fast._support.extras import needs
from linbandit_fast._support.names import aligned
from linbandit_fast._support.settings import Setting

_BLOCK = 4096


class Problem:
    """A bandit to simulate: arms, the true mean reward of each, and the noise around it.

    `arms` is an `ArmSet` or a `(K, d)` array, and `means` has shape `(K,)`, linear or not. `noise`
    is a spec such as `"gaussian:sd=0.5"`, or an object with `sd` and `sample(means, rng)`.
    `prior_sd` is the scale of theta that policies are told. A problem never changes, and its
    retired arms can neither be pulled nor count as best.

    >>> import linbandit_fast as lb
    >>> problem = lb.Problem.linear([[1, 0], [0, 1], [1, 1]], theta=[1.0, -0.5])
    >>> problem.means
    array([ 1. , -0.5,  0.5])
    >>> problem.misspecified("adversarial", 0.25).means
    array([ 0.75, -0.25,  0.75])
    """

    prior_sd = Setting[float]()

    def __init__(
        self,
        arms: ArmSet | ArrayLike,
        means: ArrayLike,
        *,
        noise: str | Noise = "gaussian",
        prior_sd: float = 1.0,
    ) -> None:
        self._arms = snapshot(arms)
        self._means: Floats = checks.array(means, "means", (len(self._arms),)).copy()
        self._noise = as_noise(noise)
        self._prior_sd = checks.positive(prior_sd, "prior_sd")
        self._theta: Floats | None = None
        self._misspecifications: tuple[dict[str, Any], ...] = ()
        self._active: NDArray[np.bool_] = np.array(self._arms.active)
        if not self._active.any():
            raise ValueError("arms are all retired: a problem needs one that can be pulled")
        check_means(self._means, self._noise, self._active)
        live = self._means[self._active]
        self._gaps: Floats = live.max() - self._means
        # Gaps that differ by less than this are equal but for rounding.
        self._rounding = 16 * float(np.spacing(np.abs(live).max()))

    @classmethod
    def linear(
        cls,
        arms: ArmSet | ArrayLike,
        theta: ArrayLike,
        *,
        noise: str | Noise = "gaussian",
        prior_sd: float = 1.0,
    ) -> Self:
        """A problem whose means are `arms @ theta`. `noise` and `prior_sd` are as in `Problem`."""
        arms = snapshot(arms)
        theta = aligned(theta, arms.feature_names, "theta")
        theta = checks.array(theta, "theta", (arms.dim,)).copy()
        # Unlike BLAS, einsum gives identical arms identical means and does not copy float32 arms.
        problem = cls(arms, np.einsum("kd,d->k", arms.features, theta), noise=noise)
        problem._prior_sd = checks.positive(prior_sd, "prior_sd")
        problem._theta = theta
        return problem

    @classmethod
    def from_table(
        cls,
        path_or_frame: Any,
        reward: str,
        *,
        columns: list[str] | None = None,
        interactions: bool = False,
        formula: str | None = None,
        noise: str | Noise | None = None,
    ) -> Self:
        """A problem with an arm for each row of a file or data frame, and `reward` as its mean.

        `columns`, `interactions` and `formula` choose the features, as in `tables.features`. The
        default noise is Gaussian, a tenth of the rewards' standard deviation. Policies are told
        a `prior_sd` of the rewards' root mean square over that of the arms' lengths. Needs the
        extra `tables`.
        """
        with needs("tables"):
            from linbandit_fast._tables.table import load

        table = load(
            path_or_frame, reward, columns=columns, interactions=interactions, formula=formula
        )
        return cls._from_rows(table.features, table.rewards, noise)

    @classmethod
    def _from_rows(cls, features: Floats, rewards: Floats, noise: str | Noise | None) -> Self:
        if noise is None:
            if rewards.min() == rewards.max():
                raise ValueError(
                    "every reward is the same, which gives the noise no scale: "
                    "check the reward column, or set the noise"
                )
            noise = Gaussian(rewards.std() / 10)
        reward_size, arm_size = np.linalg.norm(rewards), np.linalg.norm(features)
        prior_sd = float(reward_size / arm_size) if reward_size and arm_size else 1.0
        return cls(features, rewards, noise=noise, prior_sd=prior_sd)

    @property
    def arms(self) -> ArmSet:
        """A snapshot of the arms. Changing it does not change the problem."""
        return snapshot(self._arms)

    @property
    def means(self) -> Floats:
        """The true mean rewards, `(K,)` and read-only."""
        return read_only(self._means)

    @property
    def theta(self) -> Floats | None:
        """The true parameter of a problem made by `linear`, `sphere` or `soare`; else `None`."""
        return None if self._theta is None else read_only(self._theta)

    @property
    def noise(self) -> Noise:
        """The noise, with its scale `sd` and `sample(means, rng)`."""
        return self._noise

    def misspecified(self, f: Spec, epsilon: float, *, seed: checks.Seed = 0) -> Problem:
        """A new problem in which `f` has moved each mean by at most `epsilon`.

        `f` is a spec (`"uniform"`, `"sine"`, `"adversarial"` or a plugin's) or a function
        `f(features, means, epsilon, rng)` that returns new means. It sees the active arms only,
        and is refused if it breaks the bound.
        """
        epsilon = checks.non_negative(epsilon, "epsilon")
        rows = slice(None) if self._active.all() else self._active
        means = self._means.copy()
        means[rows] = _moved_means(f, self._arms.features[rows], means[rows], epsilon, seed)
        problem = Problem(self._arms, means, noise=self._noise, prior_sd=self._prior_sd)
        problem._misspecifications = (
            *self._misspecifications,
            {"f": name_of(f), "epsilon": epsilon},
        )
        return problem

    @cached_property
    def _theta_bound(self) -> float:
        theta = self._theta
        if theta is None:
            theta = least_squares(self._arms.features, self._means, np.flatnonzero(self._active))
        return float(np.linalg.norm(theta))

    def _mirrored(self) -> Problem:
        """The problem in which smaller rewards are better. Clicks become their absence."""
        clicks = type(self._noise) is Bernoulli
        noise = self._noise if is_drawn_ahead(self._noise) else Mirrored(self._noise)
        means = 1 - self._means if clicks else -self._means
        problem = Problem(self._arms, means, noise=noise, prior_sd=self._prior_sd)
        problem._theta = None if clicks or self._theta is None else -self._theta
        return problem

    def _offered_settings(self) -> dict[str, Any]:
        """What factories are offered: the scales, but never the means."""
        scales = {"noise_sd": float(self._noise.sd), "prior_sd": self._prior_sd}
        return {**scales, "theta_bound": lambda: self._theta_bound}

    def _identity_of_arms(self) -> object:
        return digest(self._arms.features)

    def _has_tied_best(self) -> bool:
        best = self._arms.features[self._active & (self._gaps <= self._rounding)]
        return bool((best != best[0]).any())

    def _summary(self) -> dict[str, Any]:
        return {
            "arms": int(self._active.sum()),
            "dim": self._arms.dim,
            "linear": self._theta is not None,
            "noise": type(self._noise).__name__,
            "noise_sd": float(self._noise.sd),
            "prior_sd": self._prior_sd,
            "misspecifications": self._misspecifications,
        }

    def __repr__(self) -> str:
        return f"<Problem: {len(self._arms)} arms, dim {self._arms.dim}, noise {self._noise!r}>"


def read_only(array: Floats) -> Floats:
    return np.asarray(array.data.toreadonly())


def digest(array: NDArray[Any]) -> tuple[tuple[int, ...], bytes]:
    return array.shape, hashlib.sha256(np.ascontiguousarray(array).data).digest()


def check_means(means: Floats, noise: Noise, playable: NDArray[np.bool_] | bool = True) -> None:
    if np.abs(means).max() > 1e150:
        raise ValueError("means beyond 1e150 would overflow the regret: rescale them")
    if isinstance(noise, Bernoulli) and (outside := playable & ((means < 0) | (means > 1))).any():
        *case, arm = place = np.unravel_index(outside.argmax(), means.shape)
        raise ValueError(
            f"Bernoulli noise needs means from 0 to 1, and arm {arm} has {means[place]:g}"
            f"{f' in case {case[0]}' if case else ''}: "
            "rescale the means, or use gaussian or uniform noise"
        )


def as_noise(noise: str | Noise) -> Noise:
    made: Any = noise
    if isinstance(noise, str):
        factory, options = resolve(NOISE, noise)
        made = factory(**options)
    if isinstance(made, type) or not (hasattr(made, "sd") and hasattr(made, "sample")):
        raise TypeError(
            "noise must be a spec such as 'gaussian:sd=0.5', or an object with `sd` and "
            f"`sample(means, rng)`, not {made!r}"
        )
    checks.positive(made.sd, f"the sd of noise {type(made).__name__}")
    checked: Noise = made
    return checked


def _moved_means(
    f: Spec, features: NDArray[Any], means: Floats, epsilon: float, seed: checks.Seed
) -> Floats:
    function, options = resolve(MISSPECIFICATION, f) if isinstance(f, str) else (f, {})
    if not callable(function):
        raise TypeError(
            f"f must be a spec such as 'sine', or f(features, means, epsilon, rng), not {f!r}"
        )
    # Not the seed's own stream, which with the default seeds has already drawn a sphere's arms.
    rng = np.random.default_rng(checks.generator(seed).integers(2**63))
    name = f"misspecification {name_of(f)!r}"
    try:
        answer = function(features, means.copy(), epsilon, rng, **options)
    except TypeError as error:
        error.add_note(f"{name} is called as f(features, means, epsilon, rng)")
        raise
    moved = checks.array(answer, f"the means from {name}", (len(means),))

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


def least_squares(features: NDArray[Any], means: Floats, rows: NDArray[np.intp]) -> Floats:
    """The shortest theta that minimises the squared error on `rows`, for each column of means."""
    dim = features.shape[1]
    # QR by blocks takes no second copy of a large catalogue, and lets Ctrl-C in between blocks.
    reduced = np.empty((0, dim + means[0].size))
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        stacked = np.vstack([reduced, np.column_stack([features[block], means[block]])])
        reduced = np.asarray(np.linalg.qr(stacked, mode="r"))
    # The cut-off that lstsq would apply to the whole matrix.
    cutoff = np.finfo(np.float64).eps * max(len(rows), dim)
    theta = np.linalg.lstsq(reduced[:, :dim], reduced[:, dim:], rcond=cutoff)[0]
    return np.asarray(theta, dtype=np.float64)
