"""What is known about θ."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast import _native
from linbandit_fast._saving import Saveable, Saved
from linbandit_fast._support import checks, names
from linbandit_fast._support.checks import Floats, Seed
from linbandit_fast._support.names import Names
from linbandit_fast._support.settings import Setting

_FLOAT = np.dtype(np.float64)


class Model(NamedTuple):
    """The settings that a policy passes on to its posteriors, which check them."""

    noise_sd: float | None
    prior_sd: float | None
    prior_mean: ArrayLike | None
    forgetting: float
    auto: bool | None

    @property
    def is_self_scaling(self) -> bool:
        """A scale that is left out is learnt, unless the caller has described a prior."""
        if self.auto is None:
            return self.prior_sd is None and self.prior_mean is None
        return checks.flag(self.auto, "auto")

    def prior(self, dim: int, known: Names = None) -> Posterior:
        """A posterior with no data, of features that may already have names."""
        mean = names.aligned(self.prior_mean, known, "prior_mean") if known else self.prior_mean
        posterior = Posterior(dim, **self._replace(prior_mean=mean)._asdict())
        posterior._features.names = known or posterior._features.names
        return posterior


@dataclass
class Features:
    """What the posteriors of one model share."""

    dim: int
    names: Names


class Posterior(Saveable):
    """Bayesian linear regression, updated in O(`dim`²) per observation.

    By default it is self-scaling: it adds an intercept, and learns the scale of each column, the
    prior and, unless `noise_sd` is given, the noise. That is a heuristic. Reading `noise_sd` and
    `prior_sd` gives the values in use, the second for the scaled columns. Every other answer is in
    your own units, and `intercept` is the mean reward at x = 0. One or two absurd rewards, and a
    few rows with an absurd feature, are set aside until more like them come.

    With `prior_sd`, `prior_mean` or `auto=False` it is the textbook model. A reward is ⟨x, θ⟩ plus
    normal noise of standard deviation `noise_sd`. Before any data, θ is normal around `prior_mean`
    with standard deviation `prior_sd` in each coordinate. What is left out is 0 or 1.

    If its errors stay far beyond what the given scales predict, it gives one `MisfitWarning`.

    If the first update is a data frame, a series or a dict, its names are kept in `feature_names`,
    and later input is aligned by them.

    With `forgetting` under 1, each observation multiplies the weights of the earlier ones by it.
    The prior never fades.

    >>> post = Posterior(2, auto=False)
    >>> post.update_many([[1, 0], [0, 1], [1, 1]], [1, 2, 3])
    >>> post.mean
    array([0.875, 1.375])
    >>> round(post.width([1, -1]), 6)
    1.0
    """

    noise_sd, prior_sd = Setting[float]("_core"), Setting[float]("_core")
    prior_mean, forgetting = Setting[Floats]("_core"), Setting[float]("_core")
    auto = Setting[bool]("_core")
    intercept, feature_names = Setting[float](), Setting[Names]()

    def __init__(
        self,
        dim: int,
        *,
        noise_sd: float | None = None,
        prior_sd: float | None = None,
        prior_mean: ArrayLike | None = None,
        forgetting: float = 1.0,
        auto: bool | None = None,
    ) -> None:
        dim = checks.count(dim, "dim", most=checks.MAX_DIM)
        noise_sd = None if noise_sd is None else checks.positive(noise_sd, "noise_sd")
        prior_sd = None if prior_sd is None else checks.positive(prior_sd, "prior_sd")
        forgetting = checks.number(forgetting, "forgetting")
        self._features = Features(dim, names.names_of(prior_mean))
        if Model(noise_sd, prior_sd, prior_mean, forgetting, auto).is_self_scaling:
            refuse_beside_auto(prior_sd=prior_sd, prior_mean=prior_mean)
            self._core = _native.Posterior.self_scaling(dim, noise_sd, forgetting)
        else:
            mean = np.zeros(dim) if prior_mean is None else self._aligned(prior_mean, "prior_mean")
            mean = checks.array(mean, "prior_mean", (dim,))
            self._core = _native.Posterior.fixed(noise_sd or 1.0, prior_sd or 1.0, mean, forgetting)

    @property
    def dim(self) -> int:
        """The number of features."""
        return self._features.dim

    @property
    def count(self) -> int:
        """The number of observations so far, whatever their weights."""
        return self._core.count()

    @property
    def mean(self) -> Floats:
        """The posterior mean of θ, of shape (`dim`,)."""
        return self._core.mean()[0]

    @property
    def covariance(self) -> Floats:
        """The posterior covariance of θ, of shape (`dim`, `dim`)."""
        out = np.empty((self.dim, self.dim))
        self._core.covariance(out)
        return out

    def update(self, x: ArrayLike, reward: float, weight: float = 1.0) -> None:
        """Adds one observation. A `weight` of 3 is for the mean of three rewards."""
        clean = checks.array(self._aligned(x, "x"), "x", (self.dim,), finite=False)
        reward, weight = checks.number(reward, "reward"), checks.number(weight, "weight")
        self._learn(self._names_for(x), self._core.update, clean, reward, weight)

    def update_many(
        self, X: ArrayLike, rewards: ArrayLike, weights: ArrayLike | None = None
    ) -> None:
        """Adds one observation for each row of `X`, in order; or none, if one is refused."""
        clean = checks.features(self._aligned(X, "X"), "X", dim=self.dim, least=0, finite=False)
        rewards = checks.array(rewards, "rewards", (len(clean),))
        weights = None if weights is None else checks.array(weights, "weights", (len(clean),))
        self._learn(self._names_for(X), self._core.update_many, clean, rewards, weights)

    def predict(self, X: ArrayLike) -> Any:
        """`X @ mean + intercept`: an array for a matrix `X`, a float for one vector."""
        shape = (self.dim,)
        # The checks below would take as long as a product of a thousand short rows.
        if type(X) is np.ndarray and X.dtype is _FLOAT and X.flags.carray and X.shape[1:] == shape:
            self._core.predict(X, out := np.empty(len(X)))
            return out
        X = checks.numbers(self._aligned(X, "X"), "X")
        rows = X if X.ndim > 1 else checks.array(X, "X", shape)[None]
        rows = checks.features(rows, "X", dim=self.dim, least=0, finite=False)
        out = np.empty(len(rows))
        self._core.predict(rows, out)
        return out if X.ndim == 2 else float(out[0])

    def width(self, X: ArrayLike) -> Any:
        """The standard deviation of the mean reward: an array for a matrix, else a float."""
        X = checks.vectors(self._aligned(X, "X"), "X", self.dim)
        out = np.empty(X.shape[:-1])
        self._core.widths(X.reshape(-1, self.dim), out)
        return out if X.ndim == 2 else float(out)

    def sample(self, size: int | None = None, *, seed: Seed = None) -> Floats:
        """One draw of θ, of shape (`dim`,), or `size` of them, of shape (`size`, `dim`)."""
        n = 1 if size is None else checks.count(size, "size", least=0)
        out = np.empty(self.dim if size is None else (n, self.dim))
        self._core.sample(checks.random_state(seed), n, out)
        return out

    def merge(self, other: Posterior) -> None:
        """Adds all the observations of `other`, counting the prior once.

        Both must have the same settings and no forgetting, and no `feature_names` that differ.
        """
        other = checked(other, "other", self._features)
        first = other._features.names if self._core.is_blank() else None
        self._learn(self._features.names or first, self._core.merge, other._core)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.dim} features after {self.count:,} observations>"

    @property
    def _intercept(self) -> float:
        return self._core.mean()[1]

    @property
    def _feature_names(self) -> Names:
        return self._features.names

    def _names_for(self, value: object) -> Names:
        """The names by which `value` is read: its own, if it could yet be the first update."""
        if self._features.names or isinstance(value, np.ndarray):
            return self._features.names
        given = names.names_of(value)
        return given if given and self._core.is_blank() else None

    def _learn(self, known: Names, update: Callable[..., None], *arguments: object) -> None:
        """Calls `update`, and keeps the names if it took effect, even if a warning raises."""
        try:
            update(*arguments)
        finally:
            if known is not self._features.names and known and not self._core.is_blank():
                self._features.names = known

    def _aligned(self, value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            return value
        return names.aligned(value, self._names_for(value), name)

    def _sibling(self, part: int) -> Posterior:
        """Another part of this one's native model."""
        new = Posterior._blank()
        new._features, new._core = self._features, self._core.sibling(part)
        return new

    def _dump(self) -> dict[str, Any]:
        known = self._features.names
        return {
            "dim": self._features.dim,
            **self._core.state(),
            "feature_names": known and [*known],
        }

    def _restore(self, saved: Saved) -> None:
        dim = checks.count(saved["dim"], "dim", most=checks.MAX_DIM)
        auto = checks.flag(saved["auto"], "auto")
        n = dim + auto
        is_learnt = auto and saved["noise_sd"] is None
        numbers = ["noise_sd"] * (not is_learnt) + ["prior_sd", "forgetting", "prior_share"]
        counts = ["count"]
        lengths: dict[str, int | None] = dict.fromkeys(["prior_mean", "diagonal", "target"], n)
        lengths["upper"] = n * (n - 1) // 2
        if auto:
            numbers += ["scaled_noise_sd", "rows", "weight", "unit"]
            counts += ["fitted_count"]
            lengths |= dict.fromkeys(["means", "low", "high", "centres"], n)
            lengths |= {"scatter": n * (n + 1) // 2, "factors": dim, "catalogue_ranges": dim}
            lengths |= {"drift": 3, "held": None}
        state = {
            "auto": auto,
            "noise_sd": None,
            **{name: checks.number(saved[name], name) for name in numbers},
            **{name: checks.count(saved[name], name, least=0, most=2**64 - 1) for name in counts},
            **{name: saved.array(name, (length,)) for name, length in lengths.items()},
        }
        self._features = Features(dim, names.restored(saved["feature_names"], dim))
        self._core = _native.Posterior.from_state(state)


def checked(posterior: object, name: str, features: Features) -> Posterior:
    """`posterior`, which must be a `Posterior` of these features."""
    if not isinstance(posterior, Posterior):
        raise TypeError(f"{name} must be a Posterior, not {type(posterior).__name__}")
    if posterior.dim != features.dim:
        raise ValueError(f"{name} must have {features.dim} features, not {posterior.dim}")
    names.agreed(features.names, posterior._features.names, name)
    return posterior


def refuse_beside_auto(**settings: object) -> None:
    for name, value in settings.items():
        if value is not None:
            raise ValueError(
                f"{name} cannot be given with auto=True, which learns the prior itself"
            )
