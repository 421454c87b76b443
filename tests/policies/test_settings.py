"""Settings can be read back, and assigning one takes effect or is refused."""

import copy
import inspect
import pickle

import numpy as np
import pytest
from saveables import ARMS, KINDS, MODEL

import linbandit_fast as lb

LINEAR = [kind for kind in KINDS if kind.endswith(("LinTS", "LinUCB"))]


def settings(thing):
    parameters = inspect.signature(type(thing)).parameters.values()
    return [p.name for p in parameters if p.kind == p.KEYWORD_ONLY and p.name != "seed"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_setting_is_read_back_and_only_exploration_can_be_assigned(kind):
    thing = KINDS[kind]()
    for name in settings(thing):
        value = getattr(thing, name)
        np.testing.assert_equal(getattr(copy.deepcopy(thing), name), value)
        if name != "exploration":
            with pytest.raises(AttributeError, match=name):
                setattr(thing, name, value)


@pytest.mark.parametrize("kind", ["Posterior", *LINEAR])
def test_the_values_are_those_given(kind):
    thing = KINDS[kind]()
    np.testing.assert_equal({name: getattr(thing, name) for name in MODEL}, MODEL)


def test_an_assigned_posterior_brings_its_settings():
    policy = lb.LinUCB(ARMS, delta=0.25, theta_bound=3)
    policy.posterior = lb.Posterior(3, noise_sd=7, auto=False)
    assert (policy.noise_sd, policy.delta, policy.theta_bound) == (7, 0.25, 3)


@pytest.mark.parametrize("kind", [lb.LinTS, lb.LinUCB])
def test_assigning_exploration_takes_effect_and_is_kept(kind):
    policy = kind(np.diag([1.0, 9.0]), prior_mean=[1, 0], seed=0)
    assert 1 in policy.select_many(20)
    policy.exploration = 0
    with pytest.raises(ValueError, match="exploration"):
        policy.exploration = -1
    for each in policy, pickle.loads(pickle.dumps(policy)):
        assert (each.exploration, set(each.select_many(200))) == (0, {0})


def test_the_settings_of_a_subclass_behave_as_its_parents_do():
    class Mine(lb.LinTS):
        pass

    policy = Mine(np.diag([1.0, 9.0]), prior_mean=[1, 0], seed=0)
    policy.exploration = 0
    assert set(policy.select_many(200)) == {0}
    for name in ["noise_sd", "feature_names"]:
        with pytest.raises(AttributeError, match=name):
            setattr(policy, name, 1)
