import numpy as np
import pytest

import linbandit_fast as lb


def batches(search, means, sd=0.0, seed=0):
    rng, played = np.random.default_rng(seed), []
    while not search.done:
        played.append(search.select_many(10**6))
        search.update_many(played[-1], rng.normal(means[played[-1]], sd))
    return played


def test_od_linbai_halves_the_arms_in_even_rounds():
    search = lb.ODLinBAI(np.eye(7), budget=100)
    played = batches(search, np.arange(7.0))
    assert [sorted(set(rows)) for rows in played] == [list(range(7)), [3, 4, 5, 6], [5, 6]]
    assert [len(rows) for rows in played] == [33, 33, 34]
    assert search.recommend() == 6


@pytest.mark.parametrize(("rank", "least"), [(1, 1), (2, 2), (3, 6), (8, 24), (9, 36)])
def test_od_linbai_works_on_the_least_budget_and_refuses_less(rank, least):
    rng = np.random.default_rng(rank)
    arms = rng.normal(size=(40, rank)) @ rng.normal(size=(rank, 12))
    means = arms @ rng.normal(size=12)
    search = lb.ODLinBAI(arms, budget=least)
    assert sum(map(len, batches(search, means))) == least
    assert search.recommend() == means.argmax()
    with pytest.raises(ValueError, match=f"budget must be at least {least}"):
        lb.ODLinBAI(arms, budget=least - 1)


def test_od_linbai_beats_a_static_design_when_few_arms_contend():
    means = np.array([1.0, 0.8] + [0.0] * 14)
    errors = []
    for method in lb.ODLinBAI, lb.StaticDesign:
        searches = [method(np.eye(16), budget=640, seed=seed) for seed in range(150)]
        for seed, search in enumerate(searches):
            batches(search, means, 1.0, seed)
        errors.append(sum(search.recommend() != 0 for search in searches))
    assert errors[0] < errors[1]


def test_a_static_design_spends_its_budget_in_one_optimal_batch():
    t = np.linspace(-1, 1, 21)
    search = lb.StaticDesign(np.vander(t, 3), budget=9)
    (rows,) = batches(search, -((t - 0.3) ** 2))
    assert sorted(rows) == [0] * 3 + [10] * 3 + [20] * 3
    assert search.recommend() == 13


def test_the_xy_criterion_measures_differences_better_than_g():
    arms = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0.9], [0, 1, 0.1], [3, 3, 3.0]])
    differences = (arms[:, None] - arms).reshape(-1, 3)
    worst = {}
    for criterion in "g", "xy":
        pulled = arms[lb.StaticDesign(arms, criterion=criterion, budget=900).select_many(900)]
        inverse = np.linalg.inv(pulled.T @ pulled)
        worst[criterion] = np.einsum("ij,jk,ik->i", differences, inverse, differences).max()
    assert worst["xy"] < 0.98 * worst["g"]


def test_a_static_design_of_sample_size_pulls_is_epsilon_good():
    problem = lb.problems.sphere(30, 3)
    budget = lb.sample_size(problem.arms, epsilon=0.3, delta=0.1)
    result = lb.identify(problem, "static-design", budget=budget, epsilon=0.3, runs=40)
    assert result.correct["static-design"].mean() >= 0.9


@pytest.mark.parametrize(
    ("setting", "message"),
    [({"budget": 2}, "at least 3"), ({"budget": 2**63}, "budget"), ({"criterion": "d"}, "xy")],
)
def test_a_static_design_refuses_bad_settings(setting, message):
    with pytest.raises(ValueError, match=message):
        lb.StaticDesign(np.eye(3), **setting)
