"""What is known about θ."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast import _checks, _native
from linbandit_fast._checks import Floats, Seed
from linbandit_fast._saving import Saveable, Saved
from linbandit_fast._settings import Setting


class Model(NamedTuple):
    """The settings that a policy passes on to its posteriors, which check them."""

    noise_sd: float
    prior_sd: float
    prior_mean: ArrayLike | None
    forgetting: float

    def prior(self, dim: int) -> Posterior:
        return Posterior(dim, **self._asdict())


class Posterior(Saveable):
    """Bayesian linear regression, updated in O(`dim`²) per observation.

    A reward is ⟨x, θ⟩ plus normal noise of standard deviation `noise_sd`. Before any data, θ is
    normal around `prior_mean` (by default 0) with standard deviation `prior_sd` in each coordinate.

    With `forgetting` under 1, each observation multiplies the weights of the earlier ones by it.
    The prior never fades, and the first question after an update then costs O(`dim`³).

    >>> post = Posterior(2)
    >>> post.update_many([[1, 0], [0, 1], [1, 1]], [1, 2, 3])
    >>> post.mean
    array([0.875, 1.375])
    >>> round(post.width([1, -1]), 6)
    1.0
    """

    noise_sd, prior_sd = Setting[float]("_core"), Setting[float]("_core")
    prior_mean, forgetting = Setting[Floats]("_core"), Setting[float]("_core")

    def __init__(
        self,
        dim: int,
        *,
        noise_sd: float = 1.0,
        prior_sd: float = 1.0,
        prior_mean: ArrayLike | None = None,
        forgetting: float = 1.0,
    ) -> None:
        dim = _checks.count(dim, "dim", most=_checks.MAX_DIM)
        mean = np.zeros(dim) if prior_mean is None else prior_mean
        self._dim = dim
        self._core = _native.Posterior.fixed(
            _checks.positive(noise_sd, "noise_sd"),
            _checks.positive(prior_sd, "prior_sd"),
            _checks.array(mean, "prior_mean", (dim,)),
            _checks.number(forgetting, "forgetting"),
        )

    @property
    def dim(self) -> int:
        """The number of features."""
        return self._dim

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
        """Adds one observation. A `weight` of 3 counts as three of them."""
        x = _checks.array(x, "x", (self.dim,), finite=False)
        self._core.update(x, _checks.number(reward, "reward"), _checks.number(weight, "weight"))

    def update_many(
        self, X: ArrayLike, rewards: ArrayLike, weights: ArrayLike | None = None
    ) -> None:
        """Adds one observation for each row of `X`, in order; or none, if one is refused."""
        X = _checks.features(X, "X", dim=self.dim, least=0)
        rewards = _checks.array(rewards, "rewards", (len(X),))
        weights = None if weights is None else _checks.array(weights, "weights", (len(X),))
        self._core.update_many(X, rewards, weights)

    def predict(self, X: ArrayLike) -> Any:
        """The mean of ⟨x, θ⟩: an array for a matrix `X`, a float for one vector."""
        X = _checks.vectors(X, "X", self.dim)
        return X @ self.mean if X.ndim == 2 else float(X @ self.mean)

    def width(self, X: ArrayLike) -> Any:
        """The standard deviation of ⟨x, θ⟩: an array for a matrix `X`, a float for one vector."""
        X = _checks.vectors(X, "X", self.dim)
        out = np.empty(X.shape[:-1])
        self._core.widths(X.reshape(-1, self.dim), out)
        return out if X.ndim == 2 else float(out)

    def sample(self, size: int | None = None, *, seed: Seed = None) -> Floats:
        """One draw of θ, of shape (`dim`,), or `size` of them, of shape (`size`, `dim`)."""
        n = 1 if size is None else _checks.count(size, "size", least=0)
        out = np.empty(self.dim if size is None else (n, self.dim))
        self._core.sample(_checks.random_state(seed), n, out)
        return out

    def merge(self, other: Posterior) -> None:
        """Adds all the observations of `other`, counting the prior once.

        Both must have the same settings, and no forgetting.
        """
        self._core.merge(checked(other, "other", self.dim)._core)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.dim} features after {self.count:,} observations>"

    def _sibling(self) -> Posterior:
        """A new part of this one's native model, which starts from the prior."""
        new = Posterior._blank()
        new._dim, new._core = self._dim, self._core.push(None)
        return new

    def _dump(self) -> dict[str, Any]:
        return {"dim": self._dim, **self._core.state()}

    def _restore(self, saved: Saved) -> None:
        dim = self._dim = _checks.count(saved["dim"], "dim", most=_checks.MAX_DIM)
        numbers = ["noise_sd", "prior_sd", "forgetting", "prior_share"]
        lengths = {"prior_mean": dim, "upper": dim * (dim - 1) // 2, "diagonal": dim, "target": dim}
        state = {
            **{name: _checks.number(saved[name], name) for name in numbers},
            **{name: saved.array(name, (length,)) for name, length in lengths.items()},
            "count": _checks.count(saved["count"], "count", least=0, most=2**64 - 1),
        }
        self._core = _native.Posterior.from_state(state)


def checked(posterior: object, name: str, dim: int) -> Posterior:
    """`posterior`, which must be a `Posterior` of `dim` features."""
    if not isinstance(posterior, Posterior):
        raise TypeError(f"{name} must be a Posterior, not {type(posterior).__name__}")
    if posterior.dim != dim:
        raise ValueError(f"{name} must have {dim} features, not {posterior.dim}")
    return posterior
