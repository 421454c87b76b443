"""Threads, kernels, forks, signals and memory, each in a process of its own."""

import sys
import textwrap

import pytest
from harness import printed_by

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and /proc")

SET_UP = """
import hashlib, os, signal, threading, time
import numpy as np
import linbandit_fast as lb

rng = np.random.default_rng(0)

def solve():
    arms = np.random.default_rng(0).normal(size=(12_000, 20))
    return lb.g_optimal_design(arms), lb.xy_optimal_design(arms[:2000], tolerance=0.05)

def digest():
    parts = [part for design in solve() for part in (design.weights, design.round(100))]
    return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()

def peak_bytes():
    return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def output_of(code, **environment):
    return printed_by(
        SET_UP + textwrap.dedent(code), OPENBLAS_NUM_THREADS="1", **environment
    ).split()


def test_one_thread_two_threads_and_a_forked_child_agree_to_the_bit():
    code = """
        print(digest(), flush=True)
        if os.fork() == 0:
            signal.alarm(30)
            print(digest(), flush=True)
            os._exit(0)
        os.wait()
    """
    (alone,) = output_of("print(digest())", LINBANDIT_THREADS="1")
    assert output_of(code, LINBANDIT_THREADS="2") == [alone, alone]


@pytest.mark.parametrize("kernel", ["portable", "avx2"])
def test_other_kernels_give_true_certificates(kernel):
    code = """
        arms = rng.normal(size=(400, 29))
        for design in lb.g_optimal_design(arms), lb.xy_optimal_design(arms, arms, tolerance=1e-3):
            inverse = np.linalg.inv((arms.T * design.weights) @ arms)
            print(design.bound, design.value, np.max(np.sum(arms @ inverse * arms, axis=1)))
    """
    numbers = list(map(float, output_of(code, LINBANDIT_KERNEL=kernel)))
    for bound, value, recomputed in numbers[:3], numbers[3:]:
        assert bound <= 29 <= value <= 1.001 * bound
        assert value == pytest.approx(recomputed)


@pytest.mark.parametrize(
    "call",
    [
        "lb.g_optimal_design(rng.normal(size=(30_000, 300)), tolerance=1e-9)",
        "lb.xy_optimal_design(rng.choice([-1.0, 1.0], size=(200_000, 40)))",
    ],
)
def test_ctrl_c_from_another_thread_is_answered_within_a_second(call):
    # The timer is a Python thread, so it can only fire if the call has released the GIL.
    code = f"""
        def interrupt():
            global sent
            sent = time.monotonic()
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(1, interrupt).start()
        try:
            {call}
        except KeyboardInterrupt:
            print(time.monotonic() - sent)
    """
    assert float(output_of(code)[0]) < 1


def test_all_pairs_take_less_than_a_byte_each():
    code = """
        arms = rng.normal(size=(10_000, 8))
        before = peak_bytes()
        lb.xy_optimal_design(arms).round(50)
        lb.oracle_design(arms, arms[0])
        print(peak_bytes() - before)
    """
    assert int(output_of(code)[0]) < 10_000**2 / 2
