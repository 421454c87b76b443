import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import linbandit_fast as lb


class RoundRobin:
    def __init__(self):
        self.seen = []

    def select(self):
        return len(self.seen) % 3

    def update(self, arm, reward):
        self.seen.append((arm, reward))


def play(search, means, between=lambda search: search):
    rng, rows = np.random.default_rng(0), []
    while not search.done:
        rows.append(search.select())
        search.update(rows[-1], rng.normal(means[rows[-1]]))
        search = between(search)
    return rows, search


def test_the_expected_gap_is_regret_over_the_budget():
    problem = lb.problems.sphere(20, 3)
    gaps = problem.means.max() - problem.means
    rows, search = play(
        lb.OnlineToBatch(lb.LinUCB(problem.arms, seed=0), budget=200), problem.means
    )
    expected = sum(share * gaps[arm] for arm, share in search.distribution().items())
    assert expected == pytest.approx(gaps[rows].sum() / 200)

    drawn = []
    for seed in range(1500):
        replay = lb.OnlineToBatch(lb.Uniform(20), budget=200, seed=seed)
        replay.update_many(rows, np.zeros(200))
        drawn.append(gaps[replay.recommend()])
    assert np.mean(drawn) == pytest.approx(expected, abs=3 * gaps[rows].std() / np.sqrt(1500))


def test_any_object_with_two_methods_can_be_wrapped():
    inner = RoundRobin()
    search = lb.OnlineToBatch(inner, budget=4, seed=0)
    assert (search.distribution(), search.recommend()) == ({}, 0)
    search.update(2, 0.5)
    assert search.select_many(10).tolist() == [1, 1, 1]
    search.update_many([1, 1, 2, 0], [1.0, 2.0, 3.0, 4.0])
    search.update(0, 9.0)
    assert inner.seen == [(2, 0.5), (1, 1.0), (1, 2.0), (2, 3.0)]
    assert search.done and search.distribution() == {1: 0.5, 2: 0.5}
    assert set(search.select_many(20)) == {search.select()} == {search.recommend()}


def test_feedback_that_the_policy_refuses_is_not_counted():
    search = lb.OnlineToBatch(lb.LinTS(np.eye(2)), budget=5)
    with pytest.raises(IndexError):
        search.update(2, 0.0)
    with pytest.raises(IndexError):
        search.update_many([0, 2], [0.0, 0.0])
    assert search.distribution() == {}


def test_rows_that_are_rewritten_during_a_call_count_as_they_were_checked():
    class Raced(RoundRobin):
        def update_many(self, arms, rewards):
            rows[:] = -1
            self.seen += arms.tolist()

    inner, rows = Raced(), np.array([0, 1])
    search = lb.OnlineToBatch(inner, budget=5)
    search.update_many(rows, [0.0, 0.0])
    assert inner.seen == list(search.distribution()) == [0, 1]


def test_the_native_loop_makes_the_same_run_and_stops_at_the_budget():
    problem = lb.problems.sphere(20, 3)
    native, plain = (
        lb.OnlineToBatch(lb.LinTS(problem.arms, seed=0), budget=100, seed=0) for _ in range(2)
    )
    assert native._plays_natively
    rows = native._play(problem.means, np.random.default_rng(0).normal(size=150), False)
    assert rows.tolist() == play(plain, problem.means)[0]
    assert native.done and native.distribution() == plain.distribution()


@pytest.mark.parametrize("inner", [lb.LinTS, lb.PhasedElimination])
@pytest.mark.usefixtures("no_wait_for_the_disk")
def test_a_restart_after_every_round_changes_nothing(inner, tmp_path):
    def restart(search):
        pickle.loads(pickle.dumps(copy.deepcopy(search))).save(tmp_path / "search")
        return lb.load(tmp_path / "search")

    def run(*between):
        search = lb.OnlineToBatch(inner(np.eye(2), seed=1), budget=30, seed=2)
        rows, search = play(search, [0.0, 0.3], *between)
        return rows, search.recommend(), search.distribution()

    assert run(restart) == run()


def test_copies_choose_differently_after_reseed():
    search = lb.OnlineToBatch(lb.Uniform(100, seed=0), budget=50)
    other = copy.deepcopy(search)
    other.reseed(1)
    assert search.select_many(20).tolist() != other.select_many(20).tolist()


def test_threads_spend_exactly_the_budget():
    policy = lb.LinTS(np.eye(3))
    search = lb.OnlineToBatch(policy, budget=2000)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: play(search, [0, 0, 0]), range(4)))
    assert policy.posterior.count == 2000


def test_what_cannot_be_wrapped_or_saved_is_refused(tmp_path):
    with pytest.raises(TypeError, match="policy"):
        lb.OnlineToBatch(lb.LinTS, budget=5)
    with pytest.raises(ValueError, match="budget"):
        lb.OnlineToBatch(RoundRobin(), budget=0)
    with pytest.raises(TypeError, match="RoundRobin"):
        lb.OnlineToBatch(RoundRobin(), budget=5).save(tmp_path / "search")
