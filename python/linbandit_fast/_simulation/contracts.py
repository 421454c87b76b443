"""The rules that a plugin must keep, and the checks of `linbandit_fast.testing` that try them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cloudpickle
import numpy as np

from linbandit_fast._policies.batching import works_in_batches
from linbandit_fast._registry.factories import Offer, Spec, name_of
from linbandit_fast._simulation.loops import Run
from linbandit_fast._simulation.noises import Noise, checked_sample
from linbandit_fast._simulation.problem import Problem, as_noise
from linbandit_fast._simulation.study import bind
from linbandit_fast._simulation.truths import checked_row
from linbandit_fast._support.checks import Floats

_ROUNDS = 300
_LEVELS = np.array([0.1, 0.5, 0.8])
_DRAWS = 20_000


def check_policy(spec: Spec) -> None:
    """Raise `AssertionError`, naming the rule, if a policy's spec or factory breaks one.

    A policy returns rows of its arms and takes rewards of either sign, also on a single arm, on
    repeated arms and on arms that do not span their space. Its choices depend on its `seed` and
    feedback alone, and its factory can be sent to a worker process. An identifier must also
    recommend an arm at any time, and once `done` select that arm and ignore feedback. How well
    the policy learns is not checked.

    >>> import linbandit_fast as lb
    >>> lb.testing.check_policy("lints:exploration=0.5")
    """
    subject = f"policy {name_of(spec)!r}"
    offer = Offer({"horizon": _ROUNDS, "delta": 0.05, "epsilon": 0.1}, {"budget": _ROUNDS // 2})
    for name, problem in trial_problems().items():
        with rule(subject, f"its factory builds a policy from {name} and the settings it names"):
            bound = bind(spec, problem, offer)
            policy = bound.build(problem.arms, seed=1)
        with rule(subject, f"it selects rows and takes their rewards, on {name}"):
            rows = _play(policy, problem)
        with rule(subject, "one seed and the same feedback give the same choices"):
            again = _play(bound.build(problem.arms, seed=1), problem)
            require(again == rows, "name `seed` in the factory, and use no other source of chance")
        if works_in_batches(policy):
            with rule(subject, f"it selects batches and takes their rewards, on {name}"):
                run = Run(bound.build(problem.arms, seed=1), problem, np.random.default_rng(0))
                list(run.stretches(_ROUNDS, until_done=False))
        if hasattr(policy, "done"):
            with rule(subject, "an identifier answers at any time, and keeps its answer once done"):
                _check_identifier(bound.build(problem.arms, seed=1), problem)
    with rule(subject, "its factory can be sent to a worker process"):
        cloudpickle.dumps(bound)


def _play(policy: Any, problem: Problem, rounds: int = _ROUNDS, seed: int = 0) -> list[int]:
    rows = []
    for error in np.random.default_rng(seed).normal(0, problem.noise.sd, rounds):
        rows.append(checked_row(policy.select(), problem.arms.active, "select()"))
        policy.update(rows[-1], float(problem.means[rows[-1]] + error))
    return rows


def _check_identifier(policy: Any, problem: Problem) -> None:
    for round_number in range(_ROUNDS):
        require(
            isinstance(policy.done, bool | np.bool_), "`done` must be a property, True or False"
        )
        answer = checked_row(policy.recommend(), problem.arms.active, "recommend()")
        if policy.done:
            for _ in range(20):
                require(policy.select() == answer, "once done, select() must return recommend()")
                policy.update(answer, -100.0)
                unmoved = policy.done and policy.recommend() == answer
                require(unmoved, "once done, it must ignore feedback")
            return
        _play(policy, problem, rounds=1, seed=round_number)


def check_noise(spec: str | Noise) -> None:
    """Raise `AssertionError`, naming the rule, if a noise's spec or object breaks one.

    A noise has a positive `sd` and returns one finite reward for each mean, without changing the
    means. The rewards depend on `rng` alone, are drawn separately, average to their means, and
    are not spread much wider than `sd`. It can be sent to a worker process. The means tried lie
    between 0 and 1.
    """
    subject = f"noise {name_of(spec)!r}"
    with rule(subject, "a noise has a positive `sd` and `sample(means, rng)`"):
        noise = as_noise(spec)

    def draw(means: Floats) -> Floats:
        return checked_sample(noise, means, np.random.default_rng(0)).copy()

    means = np.tile(_LEVELS, _DRAWS)
    with rule(subject, "it returns one finite reward for each mean, and leaves the means alone"):
        draw(np.array([0.5]))
        rewards = draw(lent := means.copy())
        require(np.array_equal(lent, means), "return a new array")
    with rule(subject, "it keeps no state"):
        require(np.array_equal(draw(means), rewards), "draw from `rng` and nothing else")

    errors = (rewards - means).reshape(_DRAWS, len(_LEVELS))
    with rule(subject, "each reward is drawn separately"):
        require(np.ptp(errors, axis=0).all() or not errors.any(), "draw `len(means)` values")
    with rule(subject, "rewards average to their means"):
        bias = np.abs(errors.mean(axis=0))
        allowed = 6 * errors.std(axis=0) / _DRAWS**0.5
        require((bias <= allowed).all(), f"they are off by {bias.max():.3g}; centre the noise")
    with rule(subject, "`sd` is the scale of the noise"):
        # By Chebyshev's inequality, the median error is at most 1.42 standard deviations.
        typical = np.median(np.abs(errors), axis=0).max()
        require(typical <= 1.5 * noise.sd, f"half the errors pass {typical:.3g}; raise `sd`")
    with rule(subject, "it can be sent to a worker process"):
        cloudpickle.dumps(noise)


def check_misspecification(spec: Spec) -> None:
    """Raise `AssertionError`, naming the rule, if a misspecification's spec or function breaks one.

    It returns one finite mean for each arm, within `epsilon` of the old one, for small, large and
    zero `epsilon`. The result depends on its arguments alone.
    """
    subject = f"misspecification {name_of(spec)!r}"
    for name, problem in trial_problems().items():
        for epsilon in (0.1, 0.0, 1e-6, 100.0):
            with rule(subject, f"it moves each mean by at most epsilon, on {name}"):
                means = problem.misspecified(spec, epsilon).means
            with rule(subject, "its result depends on its arguments alone"):
                again = problem.misspecified(spec, epsilon).means
                require(np.array_equal(again, means), "draw from `rng` and nothing else")


@contextmanager
def rule(subject: str, statement: str) -> Iterator[None]:
    """Any exception inside counts as breaking the rule."""
    try:
        yield
    except Exception as error:
        raise AssertionError(f"{subject} breaks the rule that {statement}: {error}") from error


def require(condition: object, otherwise: str) -> None:
    # Not `assert`, which `python -O` removes.
    if not condition:
        raise AssertionError(otherwise)


def trial_problems() -> dict[str, Problem]:
    """Small problems with wide gaps, so that most identifiers finish within a check."""
    arms: dict[str, Any] = {
        "ordinary arms": [[1, 0, 0], [0, 1, 0], [0, 0, 1], [-0.6, 0.8, 0], [0, -0.6, -0.8]],
        "float32 arms that repeat and do not span their space": np.array(
            [[0, 1, 1], [1, 0, 0], [1, 0, 0], [-1, 1, 1]], dtype=np.float32
        ),
        "a single arm": [[0.5, 1, 0]],
    }
    return {
        name: Problem.linear(features, [1.0, -0.5, 0.1], noise="gaussian:sd=0.2")
        for name, features in arms.items()
    }
