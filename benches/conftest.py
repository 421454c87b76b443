"""Times our code beside baselines in one run, and ends by printing the ratios."""

import os
import statistics
import time
from dataclasses import dataclass

import pytest
from threadpoolctl import threadpool_limits

# turbovec takes its threads from Rayon's global pool.
os.environ["LINBANDIT_THREADS"] = os.environ["RAYON_NUM_THREADS"] = "1"

import linbandit_fast as lb


@dataclass
class Result:
    work: str
    baseline: str
    ours: float
    theirs: float
    target: float | None

    def __str__(self):
        ratio = self.theirs / self.ours
        digits = (ratio < 2) + (ratio < 100)
        goal = "" if self.target is None else f"{self.target:.3g}×"
        if self.target is not None and ratio < self.target:
            goal += " missed"
        cells = [self.work, duration(self.ours), self.baseline, duration(self.theirs)]
        return f"| {' | '.join(cells)} | {ratio:,.{digits}f}× | {goal} |"


RESULTS = []
NOTES = []


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


class Lap:
    """Calls a function `repeats` times, or enough to fill 20 ms, and records the time per call."""

    def __init__(self, call, repeats):
        self.call, self.repeats, self.seconds = call, repeats or 1, []
        self()
        while repeats is None and self.seconds[-1] * self.repeats < 0.02:
            self.repeats *= 2
            self()
        self.seconds.clear()

    def __call__(self):
        call, start = self.call, time.perf_counter()
        for _ in range(self.repeats):
            call()
        self.seconds.append((time.perf_counter() - start) / self.repeats)


@pytest.fixture(scope="session", autouse=True)
def one_thread_and_an_optimised_build():
    assert lb.build_info()["optimized"], "benchmarks need an optimised build: run `make bench`"
    with threadpool_limits(1):
        yield


@pytest.fixture
def race(benchmark):
    """race(work, ours, {name: baseline}, target=): laps alternate, so noise hits every side."""

    def run(work, ours, baselines, *, target=None, rounds=9, calls=None):
        mine = Lap(ours, calls)
        others = {name: Lap(call, calls) for name, call in baselines.items()}

        def run_baselines():
            for lap in others.values():
                lap()

        benchmark.extra_info["calls per round"] = mine.repeats
        benchmark.pedantic(mine, setup=run_baselines, rounds=rounds)
        for name, lap in others.items():
            times = statistics.median(mine.seconds), statistics.median(lap.seconds)
            RESULTS.append(Result(work, name, *times, target))

    return run


@pytest.fixture
def ratio():
    """ratio(work, baseline, our seconds, its seconds, target): a race that the test has timed."""
    return lambda *result: RESULTS.append(Result(*result))


@pytest.fixture
def note():
    """note(text): a measurement that is not a race, printed under the table."""
    return NOTES.append


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section(f"ratios, with {lb.build_info()}")
    header = ["| Work | Ours | Baseline | Its time | Ratio | Target |", "|---" * 6 + "|"]
    for line in [*header, *RESULTS, "", *NOTES]:
        terminalreporter.write_line(str(line))
