import contextlib
import copy
import gc
import time

import numpy as np
import pytest
from harness import meanwhile
from numpy.testing import assert_array_equal
from saveables import change_field

import linbandit_fast as lb


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_arms", [1, 7, 255, 1000, 9001])
def test_searches_agree_with_numpy(n_arms, dtype):
    rng = np.random.default_rng(n_arms)
    features, thetas = rng.normal(size=(n_arms, 13)).astype(dtype), rng.normal(size=(20, 13))
    arms, scores = lb.ArmSet(features), thetas @ features.astype(float).T
    assert arms.features.dtype == dtype
    assert_array_equal(arms.argmax(thetas), scores.argmax(axis=1), strict=True)
    assert_array_equal(arms.top_k(thetas[0], n_arms), np.argsort(-scores[0]), strict=True)
    for share in (0.01, 0.5):
        mask = rng.random(n_arms) < share
        mask[-1] = True
        expected = np.where(mask, scores, -np.inf).argmax(axis=1)
        assert_array_equal(arms.argmax(thetas, among=mask), expected)
        assert_array_equal(
            arms.argmax(thetas, among=[*np.flatnonzero(mask)[::-1], n_arms - 1]), expected
        )


@pytest.mark.parametrize("n_arms", [3, 301])
def test_negative_scores_never_lose_to_padding(n_arms):
    best = lb.ArmSet(np.arange(n_arms, 0, -1)[:, None]).argmax([-1])
    assert (best, type(best)) == (n_arms - 1, int)


def test_ties_go_to_the_lowest_row():
    arms = lb.ArmSet(np.tile([[0, 1], [1, 0]], (5000, 1)))
    assert_array_equal(arms.top_k([1, 0], 3), [1, 3, 5])
    assert_array_equal(arms.top_k([0, 0], 2, among=[9, 4, 7]), [4, 7])


def test_rows_never_shift():
    arms = lb.ArmSet(np.eye(3))
    arms.retire([1])
    assert_array_equal(arms.add([[0, 2, 0]]), np.array([3]), strict=True)
    assert (len(arms), arms.dim, arms.active.tolist()) == (4, 3, [True, False, True, True])
    assert_array_equal(arms.argmax(np.eye(3)), [0, 3, 2])


def test_a_held_view_is_read_only_and_outlives_changes():
    arms = lb.ArmSet(np.eye(3))
    held = arms.features
    for _ in range(1000):
        arms.add([5, 5, 5])
    del arms
    gc.collect()
    assert_array_equal(held, np.eye(3))
    with pytest.raises(ValueError, match="WRITEABLE"):
        held.setflags(write=True)


def test_adding_moves_the_features_only_now_and_then():
    arms, addresses = lb.ArmSet([[0.0]]), []
    for value in range(20_000):
        arms.add([value])
        addresses.append(arms.features.ctypes.data)
    assert np.count_nonzero(np.diff(addresses)) < 30


def test_snapshots_share_memory_until_one_side_changes():
    arms = lb.ArmSet(np.random.default_rng(0).normal(size=(500, 2)))
    for other in (lb.LinTS(arms).arms, copy.deepcopy(arms)):
        assert np.shares_memory(arms.features, other.features)
        other.retire(arms.argmax([1, 0]))
        other.add([100, 0])
        assert (len(arms), arms.active.all(), other.argmax([1, 0])) == (500, True, 500)


def test_adding_never_copies_a_set_that_views_hold():
    policy, held = lb.LinTS(np.random.default_rng(0).normal(size=(5000, 8)), seed=0), []
    for _ in range(40):
        held.append(policy.arms.features[policy.select()])
        policy.arms.add(np.ones(8))
    assert all(np.shares_memory(row, policy.arms.features) for row in held)


def test_adding_never_copies_a_loaded_set_that_a_policy_shares(tmp_path):
    lb.ArmSet(np.random.default_rng(0).normal(size=(5000, 2))).save(tmp_path / "arms")
    arms = lb.load(tmp_path / "arms")
    before, policy = arms.features, lb.LinUCB(arms, auto=False, seed=0)
    arms.add([100, 0])
    policy.arms.add([[0, 100], [0, -200]])
    assert np.shares_memory(arms.features, before)
    assert (arms.argmax([1, 0]), policy.select()) == (5000, 5001)
    policy.update(5001, 400.0)
    assert policy.posterior.mean == pytest.approx([0, -2], abs=1e-3)
    assert_array_equal(arms.features, [*before, [100, 0]])
    assert_array_equal(policy.arms.features, [*before, [0, 100], [0, -200]])


def test_the_few_arms_that_outlive_many_keep_their_rows():
    rng = np.random.default_rng(0)
    features, thetas = rng.normal(size=(30_000, 5)), rng.normal(size=(20, 5))
    arms, live = lb.ArmSet(features), rng.random(30_000) < 0.02
    arms.retire(np.flatnonzero(~live))
    assert_array_equal(arms.active, live)
    for among in (None, rng.random(30_000) < 0.5):
        scores = np.where(live if among is None else live & among, thetas @ features.T, -np.inf)
        assert_array_equal(arms.top_k(thetas, 3, among=among), np.argsort(-scores)[:, :3])


def test_any_byte_but_zero_in_a_mask_is_true():
    arms, raw = lb.ArmSet(np.arange(256)[:, None]), np.arange(256, dtype=np.uint8)
    assert_array_equal(arms.top_k([-1], 255, among=raw.view(bool)), raw[1:])
    with pytest.raises(ValueError, match="k must be from 1 to 255,"):
        arms.top_k([-1], 256, among=raw.view(bool))


def test_rows_that_another_thread_rewrites_give_an_answer_or_an_error():
    arms, rows = lb.ArmSet(np.arange(300_000.0).reshape(-1, 3)), np.zeros(400_000, np.int64)

    def rewrite():
        rows.fill(2**40)
        rows.fill(7)
        time.sleep(0.001)

    with meanwhile(rewrite):
        for _ in range(60):
            with contextlib.suppress(IndexError):
                assert set(arms.argmax(np.ones((4, 3)), among=rows)) <= {0, 7}
    assert arms.argmax(np.ones(3), among=rows) == 7


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: a.argmax([1, 1], among=[]), ValueError, "among is empty"),
        (lambda a: a.argmax([1, 1], among=[False] * 3), ValueError, "among is empty"),
        (lambda a: a.argmax([1, 1], among=[1]), ValueError, "every arm in among is retired"),
        (lambda a: a.argmax([1, 1], among=[True] * 2), ValueError, "mask, must have length 3"),
        (lambda a: a.argmax([1, 1], among=[0, -1]), IndexError, "row 1: among"),
        (lambda a: a.argmax([1, 1], among=[0.0]), TypeError, "among"),
        (lambda a: a.argmax([1, np.nan]), ValueError, "theta"),
        (lambda a: a.argmax([1e308, 1e308]), ValueError, "overflow"),
        (lambda a: a.argmax([1]), ValueError, "theta"),
        (lambda a: a.top_k([1, 1], 3), ValueError, "k must be from 1 to 2, the number of arms"),
        (lambda a: a.top_k([1, 1], 0), ValueError, "k must"),
        (lambda a: a.retire([0, 3]), IndexError, "row 1: rows"),
        (lambda a: a.retire(-1), IndexError, "rows"),
        (lambda a: a.add([[1, 1], [1, np.nan]]), ValueError, "row 1"),
        (lambda a: a.add([[1, 1e50]]), ValueError, "finite"),
        (lambda a: a.retire([0, 1, 1]), ValueError, "rows holds a 0 or 1 for every arm"),
        (lambda a: a.add([[1, 1, 1]]), ValueError, "features"),
    ],
)
def test_bad_input_changes_nothing(call, error, message):
    features = np.float32([[1, 0], [0, 1], [1, 1]])
    arms = lb.ArmSet(features)
    arms.retire([1])
    with pytest.raises(error, match=message):
        call(arms)
    assert_array_equal(arms.features, features)
    assert (arms.active.tolist(), arms.argmax([1, 1])) == ([True, False, True], 2)


def test_an_arm_that_no_model_could_learn_from_is_refused():
    policy = lb.LinTS([[1.0], [2.0]], seed=0)
    for call in policy.arms.add, lb.ArmSet, lb.LinUCB, lb.GapElimination:
        with pytest.raises(ValueError, match="at most 1e100 in size and finite, but row 1"):
            call([[1], [1e308]])
    assert (len(policy.arms), policy.select() in (0, 1)) == (2, True)


def test_a_saved_set_opens_whatever_the_size_of_its_arms(tmp_path):
    lb.ArmSet([[1.0], [2.0]]).save(path := tmp_path / "arms.npz")
    change_field(path, "features", lambda features: features * 1e200)
    assert lb.load(path).argmax([1]) == 1


def test_a_shallow_copy_has_its_own_rows():
    twin = copy.copy(arms := lb.ArmSet(np.eye(2)))
    twin.retire(twin.add([5, 5]) - 2)
    assert (arms.active.tolist(), twin.active.tolist()) == ([True] * 2, [False, True, True])


def test_a_set_with_every_arm_retired_says_so():
    arms = lb.ArmSet([[1]])
    arms.retire([0, 0])
    with pytest.raises(ValueError, match="every arm is retired"):
        arms.argmax([1])


@pytest.mark.parametrize(
    ("shape", "limit"), [((2**31, 1), "2,147,483,647"), ((10**7, 4097), "4,096")]
)
def test_limits_are_checked_before_memory_is_taken(shape, limit):
    with pytest.raises(ValueError, match=limit):
        lb.ArmSet(np.broadcast_to(np.int8(1), shape))


@pytest.mark.parametrize("settings", [{"auto": True}, {}, {"forgetting": 0.95}])
def test_bounds_on_the_widths_of_long_rows_never_hide_the_best_arm(settings):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1500, 100)) * rng.lognormal(0, 0.3, (1500, 1)) + 5 * rng.random(100)
    policy, means = lb.LinUCB(features, seed=0, **settings), features @ rng.normal(size=100)
    policy.update_many([0, 1, 2], means[:3])
    for _ in range(40):
        scores, best = policy.scores(), policy.top_k(3)
        assert scores[best] == pytest.approx(np.sort(scores)[:-4:-1], rel=1e-12)
        policy.update(best[0], means[best[0]] + rng.normal())
