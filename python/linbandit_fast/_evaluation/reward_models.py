"""Models of the reward, for the doubly robust estimate. A poor one costs precision, but no bias.

Each learns from some rows of the log, and then predicts every arm's reward in later rows.
"""

from typing import Any, Protocol

import numpy as np

from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._evaluation.log import Log
from linbandit_fast._evaluation.target import padded
from linbandit_fast._models.posterior import Posterior
from linbandit_fast._policies.disjoint import DisjointLinUCB
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats

# A linear model for each arm may hold this many numbers in all.
_MOST_NUMBERS = 2**25
# A row costs dim² to learn. Of a long stretch, an even sample is learnt that costs about this.
_MOST_WORK, _LEAST_SAMPLE = 2**24, 4096


class RewardModel(Protocol):
    def learn(self, rows: slice) -> None: ...

    def predict(self, rows: slice) -> Floats:
        """A row of predictions for each of `rows`, or one vector that holds for them all."""


def reward_model(log: Log, policy: Any, n_arms: int) -> RewardModel:
    """The model that suits the log's contexts, or else the features of the policy's arms."""
    shape = _shape_of_contexts(log, n_arms)
    if len(shape) == 2 and shape[1] <= checks.MAX_DIM:
        return Candidates(log, shape[1])
    if (
        len(shape) == 1
        and shape[0] <= checks.MAX_DIM
        and n_arms * (shape[0] + 8) ** 2 <= _MOST_NUMBERS
    ):
        return EachArm(log, n_arms, shape[0])
    catalogue = getattr(policy, "arms", None)
    if isinstance(catalogue, ArmSet) and len(catalogue) == n_arms:
        return Catalogue(log, catalogue.features)
    return ArmMeans(log, n_arms)


def _shape_of_contexts(log: Log, n_arms: int) -> tuple[int, ...]:
    """The shape of the first context, if all are vectors or all are matrices of candidates."""
    if isinstance(log.contexts, np.ndarray):
        shape = log.contexts.shape[1:]
        return shape if len(shape) == 1 or shape[:-1] == (n_arms,) else ()
    if log.contexts and all(_is_matrix(context) for context in log.contexts):
        shape = np.shape(log.contexts[0])
        return shape if shape[0] == n_arms else ()
    return ()


class ArmMeans:
    """Each arm's average, drawn towards the average of all by as much as noise explains."""

    def __init__(self, log: Log, n_arms: int) -> None:
        self._log, self._n_arms = log, n_arms

    def learn(self, rows: slice) -> None:
        arms, rewards = self._log.arms[: rows.stop], self._log.rewards[: rows.stop]
        level, variance = rewards.mean(), rewards.var()
        counts = np.bincount(arms, minlength=self._n_arms)
        sums = np.bincount(arms, rewards - level, minlength=self._n_arms)
        # By the method of moments: noise alone gives each arm pulled one `variance` of this sum.
        pulled = counts > 0
        between = ((sums[pulled] ** 2 / counts[pulled]).sum() - pulled.sum() * variance) / len(arms)
        self._means: Floats = level + (
            sums / (counts + variance / between) if between > 0 else 0 * sums
        )

    def predict(self, rows: slice) -> Floats:
        return self._means


class Catalogue:
    """One linear model of the arms' features."""

    def __init__(self, log: Log, features: Any) -> None:
        self._log, self._features = log, features
        self._posterior = Posterior(features.shape[1], auto=True)

    def learn(self, rows: slice) -> None:
        rows, posterior = _sample(rows, self._posterior.dim), self._posterior
        posterior.update_many(self._features[self._log.arms[rows]], self._log.rewards[rows])
        self._means: Floats = posterior.predict(self._features)

    def predict(self, rows: slice) -> Floats:
        return self._means


class Candidates:
    """One linear model of the features of each row's candidates."""

    def __init__(self, log: Log, dim: int) -> None:
        self._log, self._posterior = log, Posterior(dim, auto=True)
        self._contexts: Any = log.contexts

    def learn(self, rows: slice) -> None:
        rows = _sample(rows, self._posterior.dim)
        pairs = zip(self._contexts[rows], self._log.arms[rows].tolist(), strict=True)
        pulled = [np.asarray(candidates)[arm] for candidates, arm in pairs]
        self._posterior.update_many(pulled, self._log.rewards[rows])

    def predict(self, rows: slice) -> Floats:
        block = self._contexts[rows]
        if isinstance(block, list):
            block = padded([np.asarray(candidates) for candidates in block])
        means: Floats = np.einsum("nkd,d->nk", block, self._posterior.mean)
        return means + self._posterior.intercept


class EachArm:
    """For each arm, a linear model of the context."""

    def __init__(self, log: Log, n_arms: int, dim: int) -> None:
        self._log, self._dim = log, dim
        self._contexts: Any = log.contexts
        # The policy never chooses. It is here because it pools the scales of its arms' models.
        self._policy = DisjointLinUCB(n_arms, dim, auto=True, seed=0)

    def learn(self, rows: slice) -> None:
        rows = _sample(rows, self._dim)
        self._policy.update_many(
            self._log.arms[rows], self._log.rewards[rows], self._contexts[rows]
        )
        self._slopes = np.array([posterior.mean for posterior in self._policy.posteriors])
        self._intercepts = np.array([posterior.intercept for posterior in self._policy.posteriors])

    def predict(self, rows: slice) -> Floats:
        means: Floats = self._contexts[rows] @ self._slopes.T + self._intercepts
        return means


def _sample(rows: slice, dim: int) -> slice:
    most = max(_MOST_WORK // (dim + 8) ** 2, _LEAST_SAMPLE)
    return slice(rows.start, rows.stop, 1 + (rows.stop - rows.start - 1) // most)


def _is_matrix(context: Any) -> bool:
    try:
        return checks.numbers(context, "context").ndim == 2
    except (TypeError, ValueError):
        return False
