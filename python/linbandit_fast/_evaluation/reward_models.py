"""Models of the reward, for the doubly robust estimate. A poor one costs only precision.

Each learns from some rows of a log, and then predicts every arm's reward in the others.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._evaluation.contexts import Contexts, as_read_by
from linbandit_fast._evaluation.ids import Naming
from linbandit_fast._evaluation.log import Log
from linbandit_fast._evaluation.target import widened
from linbandit_fast._models.posterior import Posterior
from linbandit_fast._policies.bandit import Bandit
from linbandit_fast._policies.disjoint import DisjointLinUCB
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints

# A linear model for each arm may hold this many numbers in all.
_MOST_NUMBERS = 2**25
# A row costs dim² to learn. Of a long log, a sample is learnt that costs about this.
_MOST_WORK, _LEAST_SAMPLE = 2**26, 2**14
_MOST_RECORDS = 2**16


class LoggedPulls(NamedTuple):
    """What one slot showed and earned in some rows, which are in a random order."""

    rows: Ints
    arms: Ints
    rewards: Floats

    def affordable(self, dim: int) -> "LoggedPulls":
        most = max(_MOST_WORK // (dim + 8) ** 2, _LEAST_SAMPLE)
        return LoggedPulls(*(column[:most] for column in self))  # type: ignore[arg-type]


# Each arm's predicted reward: one vector that holds for all rows, or a function of the rows.
Model: TypeAlias = Floats | Callable[[Ints], Floats]


def learner(policy: Any, contexts: Any, log: Log, n_arms: int) -> Callable[[LoggedPulls], Model]:
    """What suits the contexts as the policy reads them, or else the features of its arms."""
    contexts = as_read_by(policy, contexts, log)
    if isinstance(policy, Bandit) and contexts is not None:
        return partial(_of_records, contexts, policy, log)
    shape = _shape_of_contexts(contexts, n_arms)
    if len(shape) == 2 and shape[1] <= checks.MAX_DIM:
        return partial(_of_candidates, contexts, shape[1])
    if (
        len(shape) == 1
        and shape[0] <= checks.MAX_DIM
        and n_arms * (shape[0] + 8) ** 2 <= _MOST_NUMBERS
    ):
        return partial(_of_each_arm, contexts, n_arms)
    catalogue = getattr(policy, "arms", None)
    if isinstance(catalogue, ArmSet) and len(catalogue) == n_arms:
        return partial(_of_catalogue, catalogue.features)
    return partial(_of_averages, n_arms)


def _shape_of_contexts(contexts: Contexts, n_arms: int) -> tuple[int, ...]:
    """The shape of the first context, if all are vectors or all are matrices of candidates."""
    if isinstance(contexts, np.ndarray):
        shape = contexts.shape[1:]
        return shape if len(shape) == 1 or shape[:-1] == (n_arms,) else ()
    if contexts and all(_is_matrix(context) for context in contexts):
        shape = np.shape(contexts[0])
        return shape if shape[0] == n_arms else ()
    return ()


def _of_averages(n_arms: int, pulls: LoggedPulls) -> Model:
    """Each arm's average, drawn towards the average of all by as much as noise explains."""
    _, arms, rewards = pulls
    level, variance = rewards.mean(), rewards.var()
    counts = np.bincount(arms, minlength=n_arms)
    sums = np.bincount(arms, rewards - level, minlength=n_arms)
    # By the method of moments: noise alone gives each arm pulled one `variance` of this sum.
    pulled = counts > 0
    between = ((sums[pulled] ** 2 / counts[pulled]).sum() - pulled.sum() * variance) / len(arms)
    means: Floats = level + (sums / (counts + variance / between) if between > 0 else 0 * sums)
    return means


def _of_catalogue(features: Any, pulls: LoggedPulls) -> Model:
    """One linear model of the arms' features."""
    posterior = Posterior(features.shape[1], auto=True)
    _, arms, rewards = pulls.affordable(posterior.dim)
    posterior.update_many(features[arms], rewards)
    means: Floats = posterior.predict(features)
    return means


def _of_candidates(contexts: Any, dim: int, pulls: LoggedPulls) -> Model:
    """One linear model of the features of each row's candidates."""
    posterior = Posterior(dim, auto=True)
    rows, arms, rewards = pulls.affordable(dim)
    pairs = zip(rows.tolist(), arms.tolist(), strict=True)
    posterior.update_many([np.asarray(contexts[row])[arm] for row, arm in pairs], rewards)
    slopes, intercept = posterior.mean, posterior.intercept

    def predict(rows: Ints) -> Floats:
        if isinstance(contexts, np.ndarray):
            return np.asarray(contexts[rows] @ slopes + intercept)
        means = [np.asarray(contexts[row]) @ slopes + intercept for row in rows]
        width = max(map(len, means))
        return np.array([widened(each, width) for each in means])

    return predict


def _of_each_arm(contexts: Any, n_arms: int, pulls: LoggedPulls) -> Model:
    """For each arm, a linear model of the context."""
    # The policy never chooses. It is here because it pools the scales of its arms' models.
    policy = DisjointLinUCB(n_arms, contexts.shape[1], auto=True, seed=0)
    rows, arms, rewards = pulls.affordable(contexts.shape[1])
    policy.update_many(arms, rewards, contexts[rows])
    slopes = np.array([posterior.mean for posterior in policy.posteriors])
    intercepts = np.array([posterior.intercept for posterior in policy.posteriors])
    return lambda rows: contexts[rows] @ slopes.T + intercepts


def _of_records(contexts: Any, policy: Bandit, log: Log, pulls: LoggedPulls) -> Model:
    """A new `Bandit` on the policy's arms. It predicts only those that are on offer."""
    bandit, naming = Bandit(policy.arms, seed=0), Naming(list(policy.arms), log, "policy")
    bandit._lenient = True
    for row, number, reward in zip(*(column[:_MOST_RECORDS] for column in pulls), strict=True):
        if (arm := naming.arm(number, 0)) is not None:
            bandit.update(arm, reward, contexts[row])
    level = float(pulls.rewards.mean())

    def predict(rows: Ints) -> Floats:
        means = np.zeros((len(rows), len(bandit.arms)))
        for into, row in zip(means, rows.tolist(), strict=True):
            among = naming.among(log.among_of(row))
            places = slice(None) if among is None else naming.places(among)
            into[places] = bandit.predict(contexts[row], among)[0] - level
        return naming.in_the_logs_order(means) + level

    return predict


def _is_matrix(context: Any) -> bool:
    try:
        return checks.numbers(context, "context").ndim == 2
    except (TypeError, ValueError):
        return False
