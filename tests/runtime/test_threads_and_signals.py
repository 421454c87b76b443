import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import in_child
from saveables import KINDS, play

import linbandit_fast as lb


def normal(*shape, dtype=np.float64):
    return np.random.default_rng(0).standard_normal(shape, dtype)


def informed(arms, kind=lb.LinTS, **settings):
    """A self-scaling policy searches only once two rewards have differed."""
    policy = kind(arms, **settings)
    policy.update_many([0, 1], [0, 1])
    return policy


def together(*jobs):
    pool = ThreadPoolExecutor(len(jobs))
    results = [future.result(timeout=60) for future in [pool.submit(job) for job in jobs]]
    pool.shutdown()
    return results


@pytest.mark.parametrize("n_arms", [10, 140_000])
def test_four_threads_share_one_policy(n_arms):
    """The larger set makes each `select` release the GIL."""
    policy = informed(normal(n_arms, 8))

    def work():
        for _ in range(1000):
            policy.update(policy.select(), 1.0)

    together(*[work] * 4)
    assert policy.posterior.count == 4002


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "Lin" in kind and kind != "ODLinBAI"])
def test_copies_can_be_taken_while_other_threads_play(kind):
    policy = KINDS[kind]()
    *_, copies = together(
        *[lambda: play(policy, range(300))] * 2, lambda: [pickle.dumps(policy) for _ in range(50)]
    )
    assert {type(pickle.loads(copy)) for copy in copies} == {type(policy)}


def test_arms_can_be_added_while_other_threads_choose():
    first, later = np.split(normal(550, 20, 16), [250])
    policy = informed(first.reshape(5000, 16), lb.LinUCB, exploration=1)
    together(
        lambda: [policy.arms.add(rows) for rows in later],
        *[lambda: [policy.update(policy.select(), 1.0) for _ in range(150)]] * 2,
    )
    assert (len(policy.arms), policy.select()) == (11_000, policy.scores().argmax())


def test_merging_both_ways_at_once_does_not_deadlock():
    a, b = lb.Posterior(128), lb.Posterior(128)
    a.update(np.ones(128), 1)
    together(lambda: [a.merge(b) for _ in range(30)], lambda: [b.merge(a) for _ in range(30)])
    assert b.count >= 30


def test_a_long_call_lets_other_threads_run():
    policy, ticks = informed(normal(2000, 64)), 0
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(policy.select_many, 50_000)
        while not future.done():
            time.sleep(0.001)
            ticks += 1
    assert ticks > 5


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_repeats_a_parallel_search():
    arms = lb.ArmSet(normal(1_200_000, 8, dtype=np.float32))
    expected = arms.argmax(np.ones(8))
    assert in_child(lambda: arms.argmax(np.ones(8))) == expected


@pytest.fixture
def alarm():
    """alarm(handler): runs the handler as a signal's, after 50 ms of this process's CPU time."""
    previous = signal.getsignal(signal.SIGVTALRM)

    def start(handler):
        signal.signal(signal.SIGVTALRM, handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)

    yield start
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, previous)


@pytest.fixture(scope="module", params=[True, False])
def large(request):
    """A policy and its pickle. Pulls are pooled, so an update is long only with many arms."""
    policy = informed(normal(12_000, 800, dtype=np.float32), auto=request.param, seed=0)
    return policy, pickle.dumps(policy)


@pytest.mark.parametrize(
    "call",
    [
        lambda policy, rows: policy.update_many(rows, rows % 2),
        lambda policy, rows: policy.select_many(len(rows)),
        lambda policy, rows: policy.probabilities(draws=len(rows)),
        lambda policy, rows: policy.decide(0.1, draws=len(rows)),
        lambda policy, rows: policy.decide(0.1, draws=len(rows), k=3),
        lambda policy, rows: policy.posterior.sample(len(rows) // 10),
    ],
)
def test_ctrl_c_stops_a_long_call_and_changes_nothing(alarm, large, call):
    (policy, before), rows = large, np.random.default_rng(0).integers(12_000, size=10**6)
    start = time.process_time()
    alarm(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        call(policy, rows)
    assert time.process_time() - start < 1
    assert pickle.dumps(policy) == before


def test_a_handler_that_uses_the_busy_policy_gets_an_error_not_a_deadlock(alarm):
    policy = informed(normal(50, 400))
    alarm(lambda *_: policy.select())
    with pytest.raises(RuntimeError, match="signal handler"):
        policy.select_many(10**6)
