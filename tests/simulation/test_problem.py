import pickle

import numpy as np
import pandas as pd
import pytest

import linbandit_fast as lb

ARMS = np.array([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]])


def test_linear_means_are_inner_products_and_theta_is_kept():
    problem = lb.Problem.linear(ARMS, [2, -1])
    assert problem.means.tolist() == [2, -1, 1]
    assert problem.theta.tolist() == [2, -1]
    assert lb.Problem(ARMS, [0, 1, 5]).theta is None


def test_nothing_that_the_caller_holds_can_change_a_problem():
    arms, means = lb.ArmSet(ARMS), np.array([0.0, 1.0, 2.0])
    problem = lb.Problem(arms, means)
    means[0] = 9
    arms.retire([2])
    problem.arms.retire([1])
    problem.arms.add([[3, 3]])
    assert problem.means.tolist() == [0, 1, 2]
    assert problem.arms.active.tolist() == [True] * 3
    with pytest.raises(ValueError, match="read-only"):
        pickle.loads(pickle.dumps(problem)).means[0] = 1


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: lb.Problem(ARMS, [1, 2]), "means"),
        (lambda: lb.Problem(ARMS, [1, np.nan, 2]), "means"),
        (lambda: lb.Problem(ARMS, [1e308, -1e308, 0]), "rescale"),
        (lambda: lb.Problem(ARMS, [0, 1, 2], prior_sd=0), "prior_sd"),
        (lambda: lb.Problem.linear(ARMS, [1, 2, 3]), "theta"),
        (lambda: lb.Problem(ARMS, [0, 1, 1.5], noise="bernoulli"), "arm 2 has 1.5"),
        (lambda: lb.Problem(ARMS, [0, 1, 2], noise="gaussian:sd=0"), "sd"),
        (lambda: lb.Problem(ARMS, [0, 1, 2], noise="gausian"), "Did you mean 'gaussian'"),
        (lambda: lb.Problem(ARMS, [0, 1, 2], noise=0.5), "gaussian:sd=0.5"),
        (lambda: lb.problems.sphere(2**31, 2), "n_arms"),
        (lambda: lb.problems.sphere(10**9, 4097), "dim"),
        (lambda: lb.problems.soare(1), "dim"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


def test_sphere_has_unit_arms_and_theta_fixed_by_its_seed():
    problem = lb.problems.sphere(300, 5, seed=3)
    np.testing.assert_allclose(np.linalg.norm(problem.arms.features, axis=1), np.ones(300))
    assert np.linalg.norm(problem.theta) == pytest.approx(1)
    assert problem.means.max() < 1 - 1e-6
    assert np.array_equal(problem.means, lb.problems.sphere(300, 5, seed=3).means)
    assert not np.array_equal(problem.means, lb.problems.sphere(300, 5, seed=4).means)


def test_soare_is_the_basis_and_one_turned_arm():
    problem = lb.problems.soare(3, angle=np.pi / 6, scale=4)
    np.testing.assert_allclose(problem.arms.features, [*np.eye(3), [3**0.5 / 2, 0.5, 0]])
    assert problem.theta.tolist() == [4, 0, 0]


def given(problem):
    def factory(arms, noise_sd, prior_sd, theta_bound):
        return lb.Uniform(arms, seed=0)

    return lb.simulate(problem, factory, horizon=1).to_dict()["policies"]["factory"]["given"]


def test_a_table_sets_its_own_scales():
    frame = pd.DataFrame({"base": list("abab"), "salt": list("xxyy"), "yield": [10, 20, 30, 80]})
    problem = lb.Problem.from_table(frame, "yield")
    assert problem.means.tolist() == [10, 20, 30, 80]
    # Each row is an intercept and two ones, and the rewards' mean square is 1950.
    assert given(problem)["prior_sd"] == pytest.approx((1950 / 3) ** 0.5)
    assert problem.noise.sd == pytest.approx(725**0.5 / 10)
    assert lb.Problem.from_table(frame, "yield", noise="uniform:sd=3").noise.sd == 3
    assert lb.Problem.from_table(frame, "yield", columns=["base"]).arms.dim == 3
    with pytest.raises(ValueError, match="every reward is the same"):
        lb.Problem.from_table(frame.assign(**{"yield": 5}), "yield")


def test_theta_bound_is_the_length_of_the_shortest_best_fit_to_active_arms():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(9000, 3)) @ rng.normal(size=(3, 5))
    means = rng.normal(size=9000) + features[:, 0]
    means[0] = 1e6
    arms = lb.ArmSet(features)
    arms.retire([0])
    expected = np.linalg.norm(np.linalg.pinv(features[1:], rcond=1e-10) @ means[1:])
    assert given(lb.Problem(arms, means))["theta_bound"] == pytest.approx(expected)


def test_a_problems_settings_can_be_read_and_not_assigned():
    problem = lb.Problem(ARMS, [0, 1, 2], noise="uniform:sd=2", prior_sd=3)
    assert (problem.prior_sd, problem.noise.sd) == (3, 2)
    for owner, name in [(problem, "prior_sd"), (problem, "noise"), (problem.noise, "sd")]:
        with pytest.raises(AttributeError, match=name):
            setattr(owner, name, 1)


def test_a_problem_to_minimize_negates_the_rewards_of_its_own_noise():
    class Waiting:
        sd = 2.0

        def sample(self, means, rng):
            return rng.exponential(means)

    mirrored = lb.Problem.linear(ARMS, [1, 2], noise=Waiting())._mirrored()
    assert (mirrored.theta.tolist(), mirrored.noise.sd) == ([-1, -2], 2)
    rewards = mirrored.noise.sample(mirrored.means, np.random.default_rng(0))
    assert np.array_equal(rewards, -np.random.default_rng(0).exponential([1, 2, 3]))
