"""`Problem`: arms, their true mean rewards, and noise."""

from __future__ import annotations

import hashlib
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast._arms.arm_set import ArmSet, snapshot
from linbandit_fast._arms.spaces import Space
from linbandit_fast._design import checked_targets
from linbandit_fast._registry.factories import Spec, name_of
from linbandit_fast._registry.hooks import MISSPECIFICATION, NOISE
from linbandit_fast._registry.specs import resolve
from linbandit_fast._simulation.noises import Bernoulli, Gaussian, Mirrored, Noise, is_drawn_ahead
from linbandit_fast._simulation.truths import Drifting, Listed, Thetas, Unlisted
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
        arms = snapshot(arms)
        self._fill(Listed(arms, checks.array(means, "means", (len(arms),)).copy()), noise, prior_sd)

    def _fill(
        self, truth: Listed | Drifting | Unlisted, noise: str | Noise, prior_sd: float
    ) -> Self:
        self._truth, self._noise = truth, as_noise(noise)
        self._prior_sd = checks.positive(prior_sd, "prior_sd")
        self._theta: Floats | None = None
        self._targets: Listed | None = None
        self._misspecifications: list[dict[str, Any]] = []
        truth.check(self._noise)
        return self

    @classmethod
    def linear(
        cls,
        arms: ArmSet | ArrayLike | Space,
        theta: ArrayLike,
        *,
        noise: str | Noise = "gaussian",
        prior_sd: float = 1.0,
        targets: ArrayLike | None = None,
    ) -> Self:
        """A problem whose means are `arms @ theta`. `noise` and `prior_sd` are as in `Problem`.

        `arms` may be a space. With `targets`, a matrix, `identify` asks for the best of its rows,
        while it is still the arms that are pulled.
        """
        own = arms if isinstance(arms, Space) else snapshot(arms)
        theta = aligned(theta, getattr(own, "feature_names", None), "theta")
        theta = checks.array(theta, "theta", (own.dim,)).copy()
        truth = Unlisted(own, theta) if isinstance(own, Space) else Listed.linear(own, theta)
        problem = cls.__new__(cls)._fill(truth, noise, prior_sd)
        problem._theta = theta
        if targets is not None:
            listed = checked_targets(targets, problem._listed("targets").arms)
            problem._targets = Listed.linear(ArmSet(listed), theta)
        return problem

    @classmethod
    def drifting(
        cls, arms: ArmSet | ArrayLike, thetas: Thetas, *, noise: str | Noise = "gaussian"
    ) -> Self:
        """A problem whose means in round t are `arms @ thetas[t]`, for t from 0.

        `thetas` is a `(horizon, d)` array, or a function of t alone. Regret is against the best arm
        of each round. `noise` is as in `Problem`.

        >>> import linbandit_fast as lb
        >>> problem = lb.Problem.drifting(np.eye(2), lambda t: [1, 0] if t < 500 else [0, 1])
        >>> result = lb.simulate(problem, ["lints", "lints:forgetting=0.98"], horizon=1000)
        >>> bool(result.regret["lints:forgetting=0.98"][0, -1] < result.regret["lints"][0, -1])
        True
        """
        return cls.__new__(cls)._fill(Drifting(snapshot(arms), thetas), noise, 1.0)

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
    def arms(self) -> Any:
        """The space, or a snapshot of the `ArmSet`. Changing it does not change the problem."""
        arms = self._truth.arms
        return arms if isinstance(arms, Space) else snapshot(arms)

    @property
    def means(self) -> Floats:
        """The true mean rewards, `(K,)` and read-only. A space or a drifting problem has none."""
        return read_only(self._listed("means").means)

    @property
    def theta(self) -> Floats | None:
        """The true parameter of a problem made by `linear` or `lb.problems`; else `None`."""
        return None if self._theta is None else read_only(self._theta)

    @property
    def targets(self) -> Floats | None:
        """The rows of which `identify` asks for the best, if those are not the arms."""
        return None if self._targets is None else self._targets.arms.features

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
        truth = self._listed("a misspecification")
        rows = slice(None) if truth.active.all() else truth.active
        means = truth.means.copy()
        means[rows] = _moved_means(f, truth.arms.features[rows], means[rows], epsilon, seed)
        problem = Problem(truth.arms, means, noise=self._noise, prior_sd=self._prior_sd)
        moved = {"f": name_of(f), "epsilon": epsilon}
        problem._targets, problem._misspecifications = (
            self._targets,
            [*self._misspecifications, moved],
        )
        return problem

    def _listed(self, subject: str) -> Listed:
        if isinstance(self._truth, Unlisted):
            self._truth.arms._refuse_listing(subject)
        if isinstance(self._truth, Drifting):
            raise TypeError(f"{subject} needs means that last, and those of this problem drift")
        return self._truth

    def _choices(self) -> Listed | Unlisted:
        """What a search recommends one of."""
        if isinstance(self._truth, Unlisted):
            return self._truth
        return self._targets or self._listed("identify")

    @cached_property
    def _theta_bound(self) -> float:
        if (theta := self._theta) is None:
            truth = self._listed("a fit")
            theta = least_squares(truth.arms.features, truth.means, np.flatnonzero(truth.active))
        return float(np.linalg.norm(theta))

    def _mirrored(self) -> Problem:
        """The problem in which smaller rewards are better. Clicks become their absence."""
        truth, clicks = self._listed("minimizing"), type(self._noise) is Bernoulli
        noise = self._noise if is_drawn_ahead(self._noise) else Mirrored(self._noise)
        means = 1 - truth.means if clicks else -truth.means
        problem = Problem(truth.arms, means, noise=noise, prior_sd=self._prior_sd)
        problem._theta = None if clicks or self._theta is None else -self._theta
        problem._targets = self._targets and Listed(self._targets.arms, -self._targets.means)
        return problem

    def _offered_settings(self, horizon: int | None) -> dict[str, Any]:
        """What factories are offered: the scales, but never the means. A search has no horizon."""
        offered = {"noise_sd": float(self._noise.sd), "prior_sd": self._prior_sd}
        if horizon is None:
            self._choices()  # refuses a problem that has no best arm
            return {**offered, "theta_bound": lambda: self._theta_bound, "targets": self.targets}
        if isinstance(self._truth, Drifting):
            self._truth.require(horizon)
            return {**offered, "theta_bound": partial(self._truth.longest_theta, horizon)}
        return {**offered, "theta_bound": lambda: self._theta_bound}

    def _identity_of_arms(self) -> object:
        return None if isinstance(self._truth, Unlisted) else digest(self._truth.arms.features)

    def _summary(self) -> dict[str, Any]:
        truth, targets = self._truth, self._targets
        return {
            **(
                {"space": type(truth.arms).__name__}
                if isinstance(truth, Unlisted)
                else {"arms": int(truth.active.sum())}
            ),
            **({"targets": len(targets.means)} if targets else {}),
            **({"drifting": True} if isinstance(truth, Drifting) else {}),
            "dim": truth.arms.dim,
            "linear": self._theta is not None,
            "noise": type(self._noise).__name__,
            "noise_sd": float(self._noise.sd),
            "prior_sd": self._prior_sd,
            "misspecifications": self._misspecifications,
        }

    def __repr__(self) -> str:
        arms = self._truth.arms
        kind = type(arms).__name__ if isinstance(arms, Space) else f"{len(arms)} arms"
        drift = ", drifting" * isinstance(self._truth, Drifting)
        return f"<Problem: {kind}, dim {arms.dim}{drift}, noise {self._noise!r}>"


def read_only(array: Floats) -> Floats:
    return np.asarray(array.data.toreadonly())


def digest(array: NDArray[Any]) -> str:
    return f"{array.shape} {hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()}"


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
