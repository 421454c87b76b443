"""`lb.testing` passes everything that is registered, and fails each kind of fault."""

import itertools
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import linbandit_fast as lb


@pytest.mark.parametrize(
    ("check", "name"),
    [
        *((lb.testing.check_policy, name) for name in lb.plugins.policies()),
        *((lb.testing.check_noise, name) for name in lb.plugins.noises()),
        *((lb.testing.check_misspecification, name) for name in lb.plugins.misspecifications()),
    ],
)
def test_everything_registered_keeps_the_rules(check, name):
    assert check(name) is None


def policy(select=lambda: 0, **more):
    return SimpleNamespace(select=select, update=lambda arm, reward: None, **more)


class Restless:
    done = True
    last = 0

    def __init__(self, arms):
        self.arms = len(arms)

    def select(self):
        return self.last

    recommend = select

    def update(self, arm, reward):
        self.last = (arm + 1) % self.arms


def holding_a_lock():
    lock = threading.Lock()
    return lambda arms: lock and policy()


@pytest.mark.parametrize(
    ("factory", "rule"),
    [
        (lambda arms: object(), "builds a policy"),
        (lambda arms: policy(lambda: 0.0), "selects rows"),
        (lambda arms: policy(lambda: 1), "on a single arm"),
        (lambda arms: lb.Uniform(arms), "one seed"),
        (lambda arms: policy(done=False), "answers at any time"),
        (lambda arms: policy(done=lambda: False, recommend=lambda: 0), "must be a property"),
        (lambda arms: policy(done=True, recommend=lambda: 1), "must return recommend"),
        (Restless, "ignore feedback"),
        (holding_a_lock(), "worker process"),
    ],
)
def test_a_faulty_policy_is_told_its_rule(factory, rule):
    with pytest.raises(AssertionError, match=rule):
        lb.testing.check_policy(factory)


CALLS = itertools.count()


def drift():
    return 1e-9 * next(CALLS)


@pytest.mark.parametrize(
    ("sd", "sample", "rule"),
    [
        (0, lambda means, rng: means, "positive `sd`"),
        (1, lambda means, rng: means[:1], "one finite reward"),
        (
            1,
            lambda means, rng: np.add(means, rng.normal(size=len(means)), out=means),
            "means alone",
        ),
        (1, lambda means, rng: means + drift(), "no state"),
        (1, lambda means, rng: means + rng.normal(), "drawn separately"),
        (1, lambda means, rng: means + rng.exponential(size=len(means)), "average to their means"),
        (1, lambda means, rng: rng.normal(means, 3), "scale of the noise"),
    ],
)
def test_a_faulty_noise_is_told_its_rule(sd, sample, rule):
    with pytest.raises(AssertionError, match=rule):
        lb.testing.check_noise(SimpleNamespace(sd=sd, sample=sample))


@pytest.mark.parametrize(
    ("f", "rule"),
    [
        (lambda features, means, epsilon, rng: means + 0.01, "at most epsilon"),
        (lambda features, means, epsilon, rng: means + epsilon**2, "at most epsilon"),
        (lambda features, means, epsilon, rng: means + epsilon * drift(), "arguments alone"),
    ],
)
def test_a_faulty_misspecification_is_told_its_rule(f, rule):
    with pytest.raises(AssertionError, match=rule):
        lb.testing.check_misspecification(f)
