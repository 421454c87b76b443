"""What all identifiers that work in batches promise, on awkward arms."""

from functools import partial

import numpy as np
import pytest

import linbandit_fast as lb

pytestmark = pytest.mark.filterwarnings("ignore::linbandit_fast.MisfitWarning")

CONFIDENT = {
    "gap-elimination": partial(lb.GapElimination, seed=0),
    "rage": partial(lb.RAGE, seed=0),
    "static-g": partial(lb.StaticDesign, seed=0),
    "static-xy": partial(lb.StaticDesign, criterion="xy", seed=0),
}
BUDGETED = {
    "static-budget": partial(lb.StaticDesign, budget=600, seed=0),
    "od-linbai": partial(lb.ODLinBAI, budget=600, seed=0),
}
EVERY = CONFIDENT | BUDGETED
every = pytest.mark.parametrize("method", EVERY.values(), ids=EVERY)
confident = pytest.mark.parametrize("method", CONFIDENT.values(), ids=CONFIDENT)


def play(search, means, sd=1.0, limit=10**6):
    rng, counts = np.random.default_rng(0), np.zeros(len(means), dtype=int)
    while not search.done and counts.sum() < limit:
        rows = search.select_many(limit - counts.sum())
        search.update_many(rows, rng.normal(np.asarray(means, dtype=float)[rows], sd))
        counts += np.bincount(rows, minlength=len(means))
    return counts


@every
@pytest.mark.parametrize("arms", [[[1.0, 2.0]], np.zeros((3, 2)), np.ones((500, 4))])
def test_one_distinct_arm_needs_no_pulls(method, arms):
    search = method(arms)
    assert (search.done, search.recommend(), search.select()) == (True, 0, 0)


@every
def test_copies_of_the_best_arm_do_not_stop_it_from_finishing(method):
    search = method([[0, 1], [1, 0], [1, 0], [0, 1]])
    play(search, [0, 1, 1, 0])
    assert (search.done, search.recommend()) == (True, 1)


@every
def test_a_zero_arm_can_be_the_best(method):
    search = method([[1, 0], [0, 0], [0, 1]])
    play(search, [-1, 0, -1])
    assert (search.done, search.recommend()) == (True, 1)


@every
def test_retired_rows_are_never_pulled_or_recommended(method):
    arms = lb.ArmSet([[9, 0, 9], [1, 0, 0], [0, 1, 0], [1, 0, 0]])
    arms.retire([0, 1])
    search = method(arms)
    arms.retire([3])  # Too late: the search has its snapshot.
    counts = play(search, [9, 1, 0, 1])
    assert (counts[:2].tolist(), search.recommend()) == ([0, 0], 3)


@every
@pytest.mark.parametrize("units", [1.0, 1e8])
def test_rank_deficient_arms_in_any_units(method, units):
    levels = np.array([(a, b) for a in range(3) for b in range(4)])
    arms = np.hstack([np.ones((12, 1)), np.eye(3)[levels[:, 0]], np.eye(4)[levels[:, 1]]])
    means = arms @ [5, 0, 1, 0, 0, 0, 1.5, 0]
    search = method(arms * np.geomspace(1 / units, units, 8))
    play(search, means)
    assert (search.done, search.recommend()) == (True, 6)


@every
def test_once_done_it_selects_its_answer_and_ignores_feedback(method):
    search = method(np.eye(3))
    play(search, [0, 0, 2])
    search.update(0, 100.0)
    search.update_many([1] * 50, [100.0] * 50)
    assert (search.done, search.recommend(), search.select()) == (True, 2, 2)
    assert search.select_many(3).tolist() == [2, 2, 2]


@every
def test_ties_are_broken_at_random(method):
    answers = set()
    for seed in range(10):
        search = method(np.eye(2), seed=seed)
        play(search, [0, 0], sd=0.0, limit=4 if method.func is lb.GapElimination else 600)
        answers.add(search.recommend())
    assert answers == {0, 1}


@confident
def test_an_exact_tie_goes_on_without_epsilon_and_ends_with_it(method):
    endless, content = method(np.eye(3), delta=1e-3), method(np.eye(3), epsilon=0.1)
    assert play(endless, [1, 1, 0], limit=300_000).sum() == 300_000
    assert not endless.done
    play(content, [1, 1, 0])
    assert content.done and content.recommend() in (0, 1)


@confident
@pytest.mark.parametrize("sd", [None, 1.0])
@pytest.mark.parametrize("scale", [2.0**-300, 2.0**100])
def test_the_units_of_the_rewards_do_not_matter(method, scale, sd):
    arms, means = [[1, 0], [0, 1], [0.9, 0.3]], np.array([1, 0, 0.9])
    plain = play(method(arms, epsilon=0.05, noise_sd=sd), means)
    scaled = play(method(arms, epsilon=0.05 * scale, noise_sd=sd and scale), means * scale, scale)
    assert plain.tolist() == scaled.tolist()


@pytest.mark.parametrize("method", [lb.GapElimination, lb.RAGE])
def test_arms_that_differ_by_a_hair_are_told_apart(method):
    arms = np.array([[1, 0], [0, 1], [1, 1e-9]])
    search = method(arms, seed=0)
    play(search, arms @ [2, 1])
    assert (search.done, search.recommend()) == (True, 2)


@pytest.mark.parametrize("method", [lb.GapElimination, lb.RAGE])
def test_the_leader_survives_twins_that_differ_in_the_last_bit(method):
    for seed in range(12):
        arms = np.random.default_rng(seed).normal(size=(6, 4))
        arms = np.vstack([arms, np.nextafter(arms, 9)])
        search = method(arms, seed=0)
        play(search, 100 * arms.sum(axis=1), limit=2000)
        assert search.recommend() in search._history.verdict.survivors


@confident
@pytest.mark.parametrize(
    "setting", [{"delta": 0}, {"delta": 1}, {"epsilon": -1}, {"noise_sd": 0}, {"noise_sd": np.nan}]
)
def test_bad_settings_are_named(method, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        method(np.eye(2), **setting)
