from functools import partial

import numpy as np
import pytest

import linbandit_fast as lb
from linbandit_fast._registry.specs import parse

PROBLEM = lb.Problem.linear(np.eye(2), [3, 4], noise="gaussian:sd=0.5")


def test_values_are_numbers_words_or_text_and_are_never_evaluated():
    name, options = parse(" a-b : n=3, x=1e-2,on=True,off=none,s=1+1,inner=p:q=2 ")
    assert name == "a-b"
    assert options == {"n": 3, "x": 0.01, "on": True, "off": None, "s": "1+1", "inner": "p:q=2"}
    assert type(options["n"]) is int


@pytest.mark.parametrize(
    ("policies", "message"),
    [
        ("lint", "unknown policy 'lint'. Did you mean 'lints'?"),
        ("LinUCB", "Did you mean 'linucb'?"),
        ("zzz", "Choose from: bandit, lints, linucb"),
        ("lints:explore=1", "Did you mean 'exploration'?"),
        ("lints:arms=1", "unknown lints option 'arms'"),
        ("lints:0.5", "write name:option=value"),
        ("lints:seed=1,seed=2", "seed twice"),
        (["lints", "lints"], "two policies have the label 'lints'"),
        (lambda arms, rate: None, "needs rate"),
        (lambda arms: None, "must return an object with select"),
    ],
)
def test_a_bad_spec_says_what_to_write(policies, message):
    with pytest.raises((ValueError, TypeError), match=message):
        lb.simulate(PROBLEM, policies, horizon=1)


def test_labels_are_the_string_or_the_factorys_name():
    policies = ["lints:exploration=0.5", lb.LinUCB, partial(lb.GaussianTS, noise_sd=2)]
    result = lb.simulate(PROBLEM, policies, horizon=1)
    assert list(result.regret) == ["lints:exploration=0.5", "LinUCB", "GaussianTS"]


def test_a_spec_and_a_partial_build_the_same_policy():
    policies = ["lints:exploration=0.1", partial(lb.LinTS, exploration=0.1), "lints"]
    result = lb.simulate(lb.problems.sphere(20, 3), policies, horizon=100)
    by_spec, by_partial, default = result.regret.values()
    assert np.array_equal(by_spec, by_partial)
    assert not np.array_equal(by_spec, default)


def test_a_factory_gets_what_it_names_and_has_not_set_and_that_is_recorded():
    calls = []

    def factory(arms, seed, noise_sd, prior_sd, theta_bound, horizon, delta=0.5, rate=1):
        calls.append((seed, noise_sd, prior_sd, theta_bound, horizon, delta, rate))
        return lb.Uniform(arms)

    result = lb.simulate(PROBLEM, partial(factory, prior_sd=7), horizon=9, runs=2)
    given = result.to_dict()["policies"]["factory"]["given"]
    seeds = given.pop("seed")
    assert calls == [(seed, 0.5, 7, 5, 9, 0.5, 1) for seed in seeds]
    assert given == {"noise_sd": 0.5, "prior_sd": 7, "theta_bound": 5, "horizon": 9}
    assert len(set(seeds)) == 2


def test_identify_offers_its_goal():
    def factory(arms, delta, epsilon, budget, horizon):
        return lb.ODLinBAI(arms, budget=budget, seed=0)

    result = lb.identify(PROBLEM, factory, delta=0.2, epsilon=0.1, budget=40)
    given = result.to_dict()["policies"]["factory"]["given"]
    assert given == {"delta": 0.2, "epsilon": 0.1, "budget": 40, "horizon": 40}


def test_open_keywords_get_the_seed_alone_unless_it_is_set():
    calls = []

    def factory(arms, **kwargs):
        calls.append(kwargs)
        return lb.Uniform(arms)

    lb.simulate(PROBLEM, {"a": factory, "b": partial(factory, seed=5)}, horizon=1)
    assert list(calls[0]) == ["seed"]
    assert calls[1] == {"seed": 5}


def test_online_to_batch_passes_scales_and_other_options_to_its_policy():
    calls = []

    def inner(arms, noise_sd, horizon, rate):
        calls.append((noise_sd, horizon, rate))
        return lb.Uniform(arms, seed=0)

    wrapper = lb.plugins.policies()["online-to-batch"]
    lb.identify(PROBLEM, partial(wrapper, policy=inner, rate=2), budget=30)
    assert calls == [(0.5, 30, 2)]


def test_a_factory_can_build_another_policy_which_gets_the_same_offer():
    calls = []

    def inner(arms, seed, noise_sd, prior_sd, theta_bound, rate):
        calls.append((seed, noise_sd, prior_sd, theta_bound, rate))
        return lb.Uniform(arms, seed=0)

    def wrapper(arms, build_policy, seed):
        calls.append(seed)
        # `inner` does not name `horizon`, which as a setting is only offered.
        return build_policy(inner, arms, prior_sd=7, horizon=3, rate=2)

    result = lb.simulate(PROBLEM, wrapper, horizon=1)
    assert calls[1] == (calls[0], 0.5, 7, 5, 2)
    assert result.to_dict()["policies"]["wrapper"]["given"] == {"seed": [calls[0]]}


def test_a_wrapper_that_adds_nothing_plays_the_run_of_its_policy():
    def wrapper(arms, build_policy):
        return build_policy("lints:exploration=0.5", arms)

    result = lb.simulate(lb.problems.sphere(20, 3), [wrapper, "lints:exploration=0.5"], horizon=99)
    assert np.array_equal(*result.regret.values())


def test_a_wrapper_can_be_called_outside_a_study():
    factory = lb.plugins.policies()["online-to-batch"]
    search = factory(PROBLEM.arms, budget=1, policy="gaussian-ts", noise_sd=2, seed=0)
    search.update(1, 0.0)
    assert (search.done, search.recommend()) == (True, 1)
    with pytest.raises(ValueError, match="unknown lints option 'rate'"):
        factory(PROBLEM.arms, budget=1, policy="lints", rate=2)


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_self_scaling_policy_is_offered_no_scales(wrapped):
    calls = []

    def factory(arms, auto=False, noise_sd=None, prior_sd=None, theta_bound=None, horizon=None):
        calls.append((noise_sd, prior_sd, theta_bound, horizon))
        return lb.Uniform(arms, seed=0)

    spec = partial(factory, auto=True)
    wrapper = partial(lb.plugins.policies()["online-to-batch"], policy=spec)
    lb.simulate(PROBLEM, wrapper if wrapped else spec, horizon=3)
    assert calls == [(None, None, None, 3)]
