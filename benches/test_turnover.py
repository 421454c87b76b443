"""A catalogue that changes: adding to a large set that is shared, and retiring most of one."""

import os
import time

import numpy as np
import psutil
import pytest
from workloads import NOISY, unit_arms

import linbandit_fast as lb

DIM = 64


def cost_of_adding(arms):
    """Describes the time and the resident memory that one `add` takes."""
    process, row = psutil.Process(), unit_arms(1, DIM, seed=os.getpid())
    memory, start = process.memory_full_info().uss, time.perf_counter()
    arms.add(row)
    seconds = time.perf_counter() - start
    return f"{seconds * 1e3:.2f} ms and {(process.memory_full_info().uss - memory) / 1e6:.1f} MB"


def in_forked_child(call):
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writer, call().encode())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader) as pipe:
        return pipe.read()


def test_adding_to_a_large_shared_set(note, tmp_path):
    lb.ArmSet(unit_arms(10**6, DIM)).save(tmp_path / "arms")
    arms = lb.load(tmp_path / "arms")
    costs = {"after `load`": cost_of_adding(arms)}
    if hasattr(os, "fork"):
        costs["in a forked child"] = in_forked_child(lambda: cost_of_adding(arms))
    policy = lb.LinTS(arms, auto=False)
    costs["shared with a policy"] = cost_of_adding(arms)
    costs["and then to the policy's own"] = cost_of_adding(policy.arms)
    note("One `add` to 10⁶ × 64 (256 MB): " + "; ".join(f"{k}, {v}" for k, v in costs.items()))


@pytest.mark.parametrize("dim", [8, DIM])
def test_few_live_arms_after_many_were_retired(race, dim):
    features = unit_arms(10**6 + 1000, dim)
    live = np.zeros(len(features), bool)
    live[np.random.default_rng(0).choice(len(features), 1000, replace=False)] = True
    worn, fresh = (
        lb.LinTS(arms, noise_sd=NOISY, auto=False, seed=0) for arms in (features, features[live])
    )
    worn.arms.retire(np.flatnonzero(~live))
    work = f"`select`, 1,000 × {dim} after 10⁶ were retired"
    race(work, worn.select, {"a set of those 1,000": fresh.select}, target=0.33)


def test_a_million_cycles_of_add_retire_and_select(note):
    """Each cycle retires its choice. A fresh set is timed alongside, since machines drift."""
    dim, cycles, lap = 32, 10**6, 1000
    features, clock = unit_arms(1000 + cycles, dim), time.perf_counter
    worn, fresh = (lb.LinTS(features[:1000], noise_sd=NOISY, auto=False, seed=0) for _ in range(2))
    arms, times = worn.arms, np.empty((cycles, 2))
    for cycle, row in enumerate(features[1000:]):
        start, arm, middle, _, end = clock(), worn.select(), clock(), fresh.select(), clock()
        times[cycle] = middle - start, end - middle
        arms.add(row)
        arms.retire(arm)
    ours, first = np.median(times.reshape(-1, lap, 2), axis=1).T
    note(
        f"10⁶ cycles of add, retire and select, 1,000 × {dim} live: `select` takes "
        f"{ours[0] * 1e6:.2f} µs in the first {lap:,} and {ours[-1] * 1e6:.2f} µs in the last; "
        f"in the worst {lap:,} it takes {max(ours / first):.2f}× a fresh set's time (target 3×)"
    )
