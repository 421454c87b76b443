"""Building, memory, threads and growth. Each size runs in a fresh process."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from workloads import size, unit_arms

import linbandit_fast as lb


def measure(n_arms, threads):
    command = [sys.executable, Path(__file__).with_name("scaling.py"), "--measure", str(n_arms)]
    environment = {**os.environ, "LINBANDIT_THREADS": str(threads)}
    return json.loads(subprocess.check_output(command, env=environment))


@pytest.mark.parametrize("n_arms", [10**5, 10**6])
def test_building(race, n_arms):
    arms, theta = unit_arms(n_arms, 64), np.ones(64, np.float32)
    scans = {"50 float32 BLAS scans": lambda: [arms.dot(theta).argmax() for _ in range(50)]}
    race(
        f"Building an `ArmSet`, {size(n_arms, 64)}",
        lambda: lb.ArmSet(arms),
        scans,
        target=1,
        rounds=5,
    )


@pytest.mark.parametrize("n_arms", [10**6, 10**7])
def test_memory_bandwidth_and_threads(note, n_arms):
    one, two = measure(n_arms, threads=1), measure(n_arms, threads=2)
    note(
        f"{size(n_arms, 64)}: memory {one['bytes'] / (n_arms * 256):.2f}× the features' "
        f"(target 1.35×); built in {one['build']:.2f} s, and {one['system']:.2f} s in the system; "
        f"a round takes {one['round'] * 1e3:.2f} ms"
    )
    for threads, result in [(1, one), (2, two)]:
        note(
            f"  {threads} thread(s): {one['round'] / result['round']:.2f}× the speed of one; "
            f"reads {n_arms * 36 / result['round'] / 1e9:.1f} GB/s of codes, "
            f"where a plain read runs at {n_arms * 256 / result['read'] / 1e9:.1f} GB/s"
        )
