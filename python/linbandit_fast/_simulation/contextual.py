"""`ContextualProblem`: cases, the true mean reward of each arm in each, and noise."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast._simulation.noises import Noise
from linbandit_fast._simulation.problem import (
    as_noise,
    digest,
    least_squares,
    read_only,
)
from linbandit_fast._simulation.truths import check_means
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats
from linbandit_fast._support.text import counted

# `from_labels` holds a mean for every case and label, and these take 2 GB.
_MOST_MEANS = 2**28


class ContextualProblem:
    """A contextual bandit to simulate. Each round draws one of n cases at random.

    `contexts` is what a policy is shown: `(n, d)`, a vector for each case, or `(n, k, d)`, the
    features of each case's k candidates. `means`, of shape `(n, k)`, holds the true mean reward of
    each arm in each case. `noise` is as in `Problem`. A problem never changes.

    >>> import linbandit_fast as lb
    >>> problem = lb.ContextualProblem.from_labels([[1, 0], [0, 1], [2, 0]], ["b", "a", "b"])
    >>> problem.means
    array([[0., 1.],
           [1., 0.],
           [0., 1.]])
    >>> bool(lb.simulate(problem, "linucb", horizon=1000).regret["linucb"][0, -1] < 20)
    True
    """

    def __init__(
        self, contexts: ArrayLike, means: ArrayLike, *, noise: str | Noise = "gaussian"
    ) -> None:
        given = checks.numbers(contexts, "contexts")
        if given.ndim not in (2, 3) or not given.size:
            raise ValueError(
                "contexts must have shape (cases, features) or (cases, candidates, features), "
                f"with at least one of each, not {given.shape}"
            )
        checks.count(given.shape[-1], "the number of features", most=checks.MAX_DIM)
        self._contexts: Floats = checks.array(given, "contexts", given.shape).copy()
        n_arms = given.shape[1] if given.ndim == 3 else None
        self._means: Floats = checks.array(means, "means", (len(given), n_arms)).copy()
        checks.count(self._means.shape[1], "the number of arms in means")
        self._noise = as_noise(noise)
        check_means(self._means, self._noise)
        self._best: Floats = self._means.max(axis=1)
        # The rows of the table that the cases came from, for a policy that takes records.
        self._records: list[dict[str, Any]] | None = None

    @classmethod
    def from_labels(cls, features: ArrayLike, labels: ArrayLike) -> Self:
        """Classification as a bandit: an arm for each label, in sorted order.

        `features` is `(n, d)`. A case's own label pays exactly 1 and every other 0. The noise is
        `bernoulli`, so policies are told a `noise_sd` of ½.
        """
        features = checks.array(features, "features", (None, None))
        names, right = _levels(labels, len(features))
        if len(right) * len(names) > _MOST_MEANS:
            raise ValueError(
                f"labels has {len(names):,} different values in {len(right):,} rows, and each "
                "would be an arm: group them into fewer classes"
            )
        return cls(features, right[:, None] == np.arange(len(names)), noise="bernoulli")

    @property
    def contexts(self) -> Floats:
        """What policies are shown of each case, `(n, d)` or `(n, k, d)`, and read-only."""
        return read_only(self._contexts)

    @property
    def means(self) -> Floats:
        """The true mean rewards, `(n, k)` and read-only."""
        return read_only(self._means)

    @property
    def noise(self) -> Noise:
        """The noise, with its scale `sd` and `sample(means, rng)`."""
        return self._noise

    @cached_property
    def _theta_bound(self) -> float:
        """The length of the best fit to the means; with a theta for each arm, of the longest."""
        features, means = self._contexts, self._means
        if features.ndim == 3:
            features, means = features.reshape(means.size, -1), means.ravel()
        theta = least_squares(features, means, np.arange(len(means)))
        return float(np.linalg.norm(theta, axis=0).max())

    def _offered_settings(self, horizon: int | None) -> dict[str, Any]:
        """What factories are offered: the sizes and scales, but never the means."""
        sizes = {"n_arms": self._means.shape[1], "dim": self._contexts.shape[-1]}
        scales = {"noise_sd": float(self._noise.sd), "prior_sd": 1.0}
        return {**sizes, **scales, "theta_bound": lambda: self._theta_bound}

    def _identity_of_arms(self) -> object:
        return digest(self._contexts) if self._contexts.ndim == 3 else self._means.shape[1]

    def _summary(self) -> dict[str, Any]:
        return {
            "cases": len(self._means),
            "arms": self._means.shape[1],
            "dim": self._contexts.shape[-1],
            "noise": type(self._noise).__name__,
            "noise_sd": float(self._noise.sd),
        }

    def __repr__(self) -> str:
        sizes = ", ".join(map(counted, self._means.shape, ("case", "arm")))
        return (
            f"<ContextualProblem: {sizes}, dim {self._contexts.shape[-1]}, noise {self._noise!r}>"
        )


def _levels(labels: ArrayLike, n_cases: int) -> tuple[Any, Any]:
    """The distinct labels in sorted order, and each case's place among them."""
    # As objects, since NumPy would turn a NaN among strings into the label "nan".
    given = np.asarray(labels, dtype=object)
    if given.shape != (n_cases,):
        raise ValueError(
            f"labels must have shape ({n_cases},), one for each row, not {given.shape}"
        )
    for row, label in enumerate(given):
        # NaN and pandas' NA are the values that do not plainly equal themselves.
        if label is None or not isinstance(same := label == label, bool | np.bool_) or not same:
            raise ValueError(f"labels has no value in row {row}: fill it in, or drop that row")
    try:
        return np.unique(given, return_inverse=True)
    except TypeError:
        raise TypeError("labels must be all numbers or all text, so that they sort") from None
