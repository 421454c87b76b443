"""The bookkeeping that every batch policy shares."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from harness import traced
from saveables import ROUTES, change_field, restarted

import linbandit_fast as lb
from linbandit_fast._batch.records import History

ARMS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.6, 0.5, 0], [1, 0, 0]])
MEANS = ARMS @ [2.0, 0.5, -1.0]
METHODS = {
    "phased-elimination": lb.PhasedElimination,
    "gap-elimination": lb.GapElimination,
    "rage": partial(lb.RAGE, noise_sd=3.0),
    "static-xy": partial(lb.StaticDesign, criterion="xy"),
    "static-budget": partial(lb.StaticDesign, budget=50),
    "od-linbai": partial(lb.ODLinBAI, budget=50),
}
every = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def play(policy, pulls, step, between=lambda policy: policy):
    noise, rows = np.random.default_rng(0).normal(size=pulls), []
    while len(rows) < pulls:
        chosen = between(policy).select_many(min(step, pulls - len(rows)))
        policy = between(policy)
        policy.update_many(chosen, MEANS[chosen] + noise[len(rows) :][: len(chosen)])
        rows += chosen.tolist()
    return rows


def state(policy):
    return {k: np.asarray(v).tolist() for k, v in policy._dump().items() if k != "arms"}


@every
def test_the_same_pulls_are_owed_until_they_are_reported(method):
    policy = method(ARMS, seed=0)
    owed = policy.select_many(10**18)
    assert owed.dtype == np.int64 and type(policy.select()) is int
    assert policy.select() == policy.select() == owed[0]
    assert policy.select_many(3).tolist() == owed[:3].tolist()
    assert len(policy.select_many(0)) == 0
    policy.update_many([], [])
    policy.update(owed[-1], 0.0)
    assert policy.select_many(10**18).tolist() == owed[:-1].tolist()


@every
def test_single_pulls_and_batches_make_the_same_run(method):
    single, batched, rows = method(ARMS, seed=0), method(ARMS, seed=0), []
    for noise in np.random.default_rng(0).normal(size=400):
        rows.append(single.select())
        single.update(rows[-1], MEANS[rows[-1]] + noise)
    assert rows == play(batched, 400, 37)
    assert state(single) == state(batched)


@every
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.usefixtures("no_wait_for_the_disk")
def test_a_restart_at_any_point_changes_no_choice(method, route, tmp_path):
    between = partial(restarted, route=route, folder=tmp_path)
    assert play(method(ARMS, seed=3), 330, 23, between) == play(method(ARMS, seed=3), 330, 330)


def test_the_seed_orders_the_pulls_and_reseed_reorders_them():
    def order(policy):
        return policy.select_many(10**6).tolist()

    first, same, other = (lb.PhasedElimination(np.eye(8), seed=seed) for seed in (7, 7, 8))
    assert order(first) == order(same) != order(other)
    same.reseed(8)
    assert order(same) == order(other)


@every
def test_bad_feedback_is_named_and_changes_nothing(method):
    policy = method(ARMS, seed=0)
    owed = policy.select_many(10**6).tolist()
    before = state(policy)
    for arms, rewards, error, message in [
        (owed[:3], [1, np.nan, 0], ValueError, "rewards .* row 1"),
        (owed[:3], [1, 1e308, 0], ValueError, "rewards .* row 1"),
        (owed[:3], [1, 0], ValueError, "rewards"),
        ([owed[0], -1], [0, 0], IndexError, "row 1: arms"),
        ([0.5], [0], TypeError, "arms"),
        ([owed[0], 3], [0, 0], ValueError, "row 1: arms must be owed"),
        ([*owed, owed[0]], [0] * (len(owed) + 1), ValueError, f"row {len(owed)}: arms must be"),
    ]:
        with pytest.raises(error, match=message):
            policy.update_many(arms, rewards)
    for arm, reward in (3, 0.0), (owed[0], np.inf), (owed[0], 1e308):
        with pytest.raises(ValueError, match=r"^(arm|reward) must be"):
            policy.update(arm, reward)
    assert state(policy) == before


@every
def test_ctrl_c_while_a_batch_is_judged_applies_none_of_the_call(method, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    policy, unbroken = method(ARMS, seed=0), method(ARMS, seed=0)
    rows = policy.select_many(10**6)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(History, "best", interrupt)
        patch.setattr(History, "ranking", interrupt)
        policy.update_many(rows, MEANS[rows])
    assert play(policy, 400, 400) == play(unbroken, 400, 400)


def test_threads_can_share_out_a_batch():
    policy = lb.StaticDesign(ARMS, budget=4001)
    *rows, last = policy.select_many(4001)

    def report(share):
        for row in share:
            policy.update(row, 1.0)
            policy.select()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(report, [rows[start::4] for start in range(4)]))
    assert policy.select_many(10).tolist() == [last]
    assert sum(state(policy)["sums"]) == 4000


class Rewriter:
    """Rewards that, as they are read, do to the rows what another thread might do just then."""

    def __init__(self, rows):
        self.rows = rows

    def __array__(self, dtype=None, copy=None):
        self.rows[:] = -1
        return np.ones(len(self.rows))


def test_rows_that_are_rewritten_during_a_call_count_as_they_were_checked():
    for call in "update_many", "add_batch":
        raced, calm = lb.GapElimination(ARMS, seed=0), lb.GapElimination(ARMS, seed=0)
        rows = calm.select_many(100)
        getattr(calm, call)(rows, np.ones(len(rows)))
        getattr(raced, call)(rows, Rewriter(rows))
        assert state(raced) == state(calm)


def test_rewards_that_are_rewritten_during_a_call_count_as_they_were_checked():
    class Raced(lb.GapElimination):
        def _plan(self, history, size=None):
            rewards[:] = np.nan
            return super()._plan(history, size)

    raced, rewards = Raced(ARMS, seed=0), np.ones(2)
    raced.update_many(lb.GapElimination(ARMS, seed=0).select_many(2), rewards)
    assert sum(state(raced)["sums"]) == 2


def test_a_huge_batch_takes_no_memory():
    policy = lb.StaticDesign(ARMS, budget=10**15)
    with traced() as memory:
        play(policy, 100, 50)
    assert memory.peak < 10**6
    assert sum(state(policy)["owed"]) == 10**15 - 100


@every
def test_arms_that_are_all_retired_are_refused(method):
    arms = lb.ArmSet(ARMS)
    arms.retire(range(5))
    with pytest.raises(ValueError, match="retired"):
        method(arms)


@pytest.mark.parametrize(
    ("field", "spoil"),
    [
        ("key", lambda key: -key - 1),
        ("survivors", lambda rows: rows[::-1]),
        ("survivors", lambda rows: np.append(rows, 4)),
        ("survivors", lambda rows: rows[:0]),
        ("leader", lambda _: 4),
        ("leader", lambda _: 0.5),
        ("gap_bound", lambda _: -1.0),
        ("rejected", lambda _: True),
        ("scatter", lambda scatter: scatter - 1e9),
        ("squares", lambda squares: squares - 1e9),
        ("ties", lambda _: -1),
        ("origins", lambda origins: origins[1:]),
        ("extremes", lambda values: values * 1e300),
        ("tests_fit", lambda _: None),
        ("lengths", lambda lengths: np.append(lengths, 0)),
        ("rows", lambda rows: rows + 5),
        ("rows", lambda rows: rows * 0),
        ("counts", lambda counts: counts * 0),
        ("counts", lambda counts: counts + 2**62),
        ("sums", lambda sums: sums[1:]),
        ("sums", lambda sums: sums + 1e300),
        ("owed", lambda owed: owed[1:]),
        ("owed", lambda owed: owed * 0),
        ("owed", lambda owed: owed + 100),
        ("delta", lambda _: 2.0),
        ("kind", lambda _: "BatchPolicy"),
    ],
)
def test_load_refuses_a_file_with_a_bad_field(field, spoil, tmp_path):
    policy = lb.GapElimination(ARMS, seed=0)
    play(policy, 14, 14)
    policy.save(path := tmp_path / "policy.npz")
    change_field(path, field, spoil)
    with pytest.raises(ValueError, match=rf"npz: .*({field}|BatchPolicy)"):
        lb.load(path)
