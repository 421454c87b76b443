import copy

import numpy as np
import pytest
from small_spaces import SMALL

import linbandit_fast as lb
from linbandit_fast.spaces import Ball, Oracle, Product, Subsets


def play(policy, theta, rounds, level=0.0, sd=0.1):
    pulls = []
    for error in np.random.default_rng(0).normal(0, sd, rounds):
        pulls.append(policy.select())
        policy.update(pulls[-1], level + pulls[-1] @ theta + error)
    return np.array(pulls)


@pytest.mark.parametrize("policy", ["lints", "lints:auto=true"])
@pytest.mark.parametrize("name", ["centred box", "subsets", "product"])
def test_regret_is_that_on_the_list(name, policy):
    def regret(arms):
        def problem(seed):
            theta = np.random.default_rng(seed).normal(size=SMALL[name][0].dim)
            return lb.Problem.linear(arms, theta)

        return lb.simulate(problem, policy, horizon=100, runs=144).regret[policy][:, -1]

    on_space, on_list = map(regret, SMALL[name])
    error = (on_space - on_list).std() / 12
    assert error < 0.07 * on_list.mean()
    assert abs(on_space.mean() - on_list.mean()) < 3.5 * error


@pytest.mark.parametrize("space", [Ball(6, radius=1e3), Product([5] * 4), Subsets(12, 3)])
def test_with_no_settings_it_finds_a_good_arm_in_any_units(space):
    theta = 50 * np.random.default_rng(1).normal(size=space.dim)
    best, worst = space.argmax([theta, -theta]) @ theta
    pulls = play(lb.LinTS(space, seed=0), theta, 1000, level=30 * best, sd=0.1 * (best - worst))
    assert best - (pulls[-100:] @ theta).mean() < 0.03 * (best - worst)


@pytest.mark.parametrize("settings", [{}, {"prior_sd": 2.0, "forgetting": 0.99}])
def test_an_oracle_plays_as_the_built_in_space_does(settings):
    space, theta = Subsets(6, 2), np.arange(6.0)
    policies = [lb.LinTS(arms, seed=3, **settings) for arms in (space, Oracle(space.argmax, 6))]
    assert np.array_equal(*(play(policy, theta, 50) for policy in policies))


def test_the_many_forms_match_single_calls():
    one, many = (lb.LinTS(Ball(3), prior_sd=1, seed=0) for _ in range(2))
    points = many.select_many(5)
    assert np.array_equal(points, [one.select() for _ in range(5)])
    many.update_many(points, points[:, 0])
    for point in points:
        one.update(list(point), point[0])
    assert many.posterior.mean == pytest.approx(one.posterior.mean)
    assert many.select_many(0).shape == (0, 3)


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: [np.nan, 0], lambda: None])
def test_an_oracles_failure_loses_nothing(fault):
    faults = []
    policy = lb.LinTS(Oracle(lambda theta: faults.pop()() if faults else theta > 0, 2), seed=0)
    play(policy, np.array([0.01, -0.01]), 10)
    twin = copy.deepcopy(policy)
    faults.append(fault)
    with pytest.raises((ZeroDivisionError, TypeError, ValueError), match=r"[Oo]racle"):
        policy.select()
    assert np.array_equal(policy.select_many(50), twin.select_many(50))


@pytest.mark.parametrize(
    ("arm", "reward"), [(0, 1.0), ([1, 0, 0], 1.0), ([np.nan, 0], 1.0), ([1, 0], np.inf)]
)
@pytest.mark.parametrize("auto", [False, True])
def test_a_bad_pull_changes_nothing(arm, reward, auto):
    policy = lb.LinTS(Ball(2), auto=auto)
    with pytest.raises(ValueError, match="must be"):
        policy.update(arm, reward)
    with pytest.raises(ValueError, match="must be"):
        policy.update_many([[0, 1], arm], [1, reward])
    assert policy.posterior.count == 0


@pytest.mark.parametrize("rounds", [0, 30])
def test_saved_policies_and_searches_carry_on_exactly(rounds, tmp_path):
    theta = np.arange(5.0)
    search = lb.OnlineToBatch(lb.LinTS(Product([2, 3]), seed=0), budget=60, seed=0)
    play(search, theta, rounds, sd=3)
    search.save(tmp_path / "search")
    loaded = lb.load(tmp_path / "search")
    assert np.array_equal(play(loaded, theta, 70, sd=3), play(search, theta, 70, sd=3))
    assert loaded.distribution() == search.distribution()


def test_online_to_batch_recommends_each_pull_equally_often():
    pulls, chosen = np.array([[1.0, 0], [0, 1], [1, -0.0], [1, 0]]), []
    for seed in range(200):
        search = lb.OnlineToBatch(lb.LinTS(Ball(2)), budget=4, seed=seed)
        search.update_many(pulls, np.zeros(4))
        chosen.append(search.recommend())
    assert search.done and search.rejected is None
    assert search.distribution() == {(1, 0): 0.75, (0, 1): 0.25}
    assert np.mean(chosen, axis=0) == pytest.approx([0.75, 0.25], abs=0.1)
    assert np.array_equal(search.select_many(3), [chosen[-1]] * 3)
