"""Arrays whose bytes, or whose owners, do not behave."""

import contextlib
import threading

import numpy as np
import pytest
from harness import in_child, meanwhile
from numpy.testing import assert_array_equal
from scipy import sparse

import linbandit_fast as lb

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.mark.parametrize("kind", [lb.Uniform, lb.GaussianTS, lb.LinTS, lb.LinUCB])
@pytest.mark.parametrize("byte", [2, 128, 255])
def test_any_byte_but_0_in_a_mask_is_true(kind, byte):
    raw = np.zeros(64, np.uint8)
    raw[[3, 40]] = byte
    policy = kind(np.eye(64), seed=0)
    assert in_child(lambda: {policy.select(among=raw.view(bool)) for _ in range(60)}) == {3, 40}


def test_rewriting_the_arms_during_update_many_causes_no_panic():
    rng = np.random.default_rng(0)
    policy, arms = lb.LinTS(rng.normal(size=(50, 16))), np.zeros(100_000, np.int64)

    def rewrite():
        arms[-1000:] = 10**9
        arms[-1000:] = 0

    applied = 0
    with meanwhile(rewrite):
        for _ in range(40):
            with contextlib.suppress(IndexError):
                policy.update_many(arms, np.zeros(len(arms)))
                applied += len(arms)
    assert policy.posterior.count == applied


def test_a_child_forked_during_a_native_call_gets_an_error_and_other_objects_work():
    busy, idle = lb.LinTS(np.random.default_rng(0).normal(size=(2000, 64))), lb.Uniform(1)
    with meanwhile(lambda: busy.select_many(5000)):
        outcomes = [in_child(busy.select) for _ in range(5)]
        assert in_child(idle.select) == 0
    assert {type(outcome) for outcome in outcomes} - {int} == {RuntimeError}


def test_a_child_forked_during_a_python_call_works():
    class Slow:
        def select(self):
            if threading.current_thread() is not threading.main_thread():
                entered.set()
                leave.wait()
            return 7

        def update(self, arm, reward):
            pass

    entered, leave, search = (
        threading.Event(),
        threading.Event(),
        lb.OnlineToBatch(Slow(), budget=9),
    )
    with meanwhile(search.select):
        entered.wait()
        try:
            assert in_child(search.select) == 7
        finally:
            leave.set()


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix])
def test_a_sparse_matrix_acts_as_the_dense_one(form):
    dense = np.float32([[1, 0, 0], [0, 2, 0], [0, 0, 3]])
    policy = lb.LinTS(form(dense))
    assert_array_equal(policy.arms.features, dense, strict=True)
    policy.posterior.update_many(form(dense), [1, 1, 1])
    assert_array_equal(policy.posterior.width(form(dense)), policy.posterior.width(dense))
    assert lb.g_optimal_design(form(dense)).value == pytest.approx(3)
