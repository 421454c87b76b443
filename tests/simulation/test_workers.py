import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from studies import report

import linbandit_fast as lb


@pytest.fixture(scope="module")
def cluster():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as local,
        Client(local) as client,
    ):
        yield client


@pytest.fixture(params=["loky", "dask"])
def processes(request):
    if request.param == "dask":
        request.getfixturevalue("cluster")
    return request.param


def results(**settings):
    problem = lb.problems.sphere(30, 4, noise="gaussian:sd=0.3")
    policies = {
        "native": "lints",
        "batches": "phased-elimination",
        "python": lambda arms, seed: type("Mine", (lb.GaussianTS,), {})(arms, seed=seed),
    }
    regret = lb.simulate(problem, policies, horizon=1500, runs=4, **settings)
    search = lb.identify(problem, ["gap-elimination", "lingape"], epsilon=0.1, runs=4, **settings)
    return [regret.regret, search.samples, search.recommended]


@pytest.fixture(scope="module")
def expected():
    return results(jobs=1)


def test_results_are_identical_in_worker_processes(processes, expected):
    with joblib.parallel_config(backend=processes):
        np.testing.assert_equal(results(jobs=2), expected)


def test_a_problem_for_each_run_gives_identical_results_in_worker_processes(processes):
    def labelled(seed):
        features = np.random.default_rng(seed).normal(size=(20, 3))
        return lb.ContextualProblem.from_labels(features, features[:, 0] > 0)

    def reports(jobs):
        def sphere(seed):
            return lb.problems.sphere(10, 3, seed=seed)

        runs = {"runs": range(2, 5), "jobs": jobs}
        for result in (
            lb.simulate(labelled, ["lints", "uniform"], horizon=200, **runs),
            lb.identify(sphere, ["lingape", "rage"], epsilon=0.5, **runs),
        ):
            yield report(result)

    expected = list(reports(1))
    with joblib.parallel_config(backend=processes):
        np.testing.assert_equal(list(reports(2)), expected)


def test_a_study_that_broke_off_carries_on_in_worker_processes(processes, tmp_path):
    def fragile(arms, seed):
        if (tmp_path / "armed").exists() and len([*tmp_path.glob("folder/*/*.gz")]) >= 3:
            raise RuntimeError("out of luck")
        time.sleep(0.03)
        return lb.LinTS(arms, seed=seed)

    study = partial(lb.simulate, lb.problems.soare(), [fragile, "uniform"], horizon=100, runs=8)
    (tmp_path / "armed").touch()
    with joblib.parallel_config(backend=processes):
        with pytest.raises(RuntimeError, match="out of luck"):
            study(jobs=2, checkpoint=tmp_path / "folder")
        kept = {file: file.read_bytes() for file in tmp_path.glob("folder/*/*.gz")}
        (tmp_path / "armed").unlink()
        carried_on = study(jobs=2, checkpoint=tmp_path / "folder")
    assert 3 <= len(kept) < len([*tmp_path.glob("folder/*/*.gz")]) == 16
    assert all(file.read_bytes() == data for file, data in kept.items())
    np.testing.assert_equal(report(carried_on), report(study()))


def test_results_are_identical_in_threads(expected):
    with joblib.parallel_config(backend="threading"):
        np.testing.assert_equal(results(jobs=2), expected)


def test_a_large_arm_set_is_unpacked_once_per_worker_not_once_per_run(processes, tmp_path):
    log = tmp_path / "log"

    def note(event):
        with open(log, "a") as file:
            print(event, os.getpid(), file=file)

    class Tracer:
        """Noise that travels inside the problem, so it is copied whenever the arms are."""

        sd = 1.0

        def sample(self, means, rng):
            return means

        def __getstate__(self):
            note("packed")
            return {"sd": 1.0}

        def __setstate__(self, state):
            note("unpacked")

    def factory(arms):
        note("ran")
        return lb.Uniform(arms, seed=0)

    problem = lb.problems.sphere(20_000, 16, noise=Tracer())
    # Dask's default is every worker, so it needs no `jobs`.
    with joblib.parallel_config(backend=processes):
        lb.simulate(problem, factory, horizon=5, runs=40, jobs=None if processes == "dask" else 2)

    lines = [line.split() for line in log.read_text().splitlines()]
    packed, unpacked, ran = (
        [int(pid) for event, pid in lines if event == kind]
        for kind in ("packed", "unpacked", "ran")
    )
    assert packed == [os.getpid()]
    assert len(ran) == 40
    assert os.getpid() not in ran
    assert sorted(unpacked) == sorted(set(ran))


def test_a_large_arm_set_is_scattered_to_dask_once(cluster):
    def received(dask_scheduler):
        return sum(
            event[1].get("count", 0)
            for event in dask_scheduler.get_events("all")
            if event[1]["action"] == "scatter"
        )

    before = cluster.run_on_scheduler(received)
    with joblib.parallel_config(backend="dask"):
        lb.simulate(lb.problems.sphere(20_000, 16), "uniform", horizon=5, runs=40)
    assert cluster.run_on_scheduler(received) - before == 1


def test_a_workers_error_names_the_policy(processes):
    with joblib.parallel_config(backend=processes), pytest.raises(ValueError, match="'lints:expl"):
        lb.simulate(lb.problems.soare(), "lints:exploration=-1", horizon=5, runs=2, jobs=2)


@pytest.fixture(params=[threading.Lock, multiprocessing.Lock])
def lock(request):
    """Pickling refuses the first with a TypeError, and the second with a RuntimeError."""
    return request.param()


def test_a_factory_that_cannot_travel_is_refused_with_advice(lock):
    with pytest.raises(TypeError, match="use jobs=1"):
        lb.simulate(lb.problems.soare(), lambda arms: lock, horizon=5, runs=2, jobs=2)


def test_threads_take_a_factory_that_cannot_travel(lock):
    with joblib.parallel_config(backend="threading"):
        result = lb.simulate(
            lb.problems.soare(), {"a": lambda arms: lock and lb.Uniform(arms)}, horizon=5, jobs=2
        )
    assert result.regret["a"].shape == (1, 5)


def test_a_program_without_standard_error_can_run_a_study(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert lb.simulate(lb.problems.soare(), "lints", horizon=5).regret["lints"].shape == (1, 5)


LONG_RUN = """
import sys
import linbandit_fast as lb

def announcing(arms):
    policy = lb.plugins.policies()[name](arms)
    print("started", flush=True)
    return policy

for name, jobs in [("lints", 1), ("phased-elimination", 1), ("lints", 2)]:
    try:
        lb.simulate(lb.problems.sphere(2000, 16), announcing, horizon=10**12, jobs=jobs)
    except KeyboardInterrupt:
        print("interrupted", flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_a_long_simulation_within_a_second():
    # A shell starts background jobs with SIGINT ignored, and Python keeps what it inherits.
    listen = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", listen + LONG_RUN]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        watchdog = threading.Timer(60, child.kill)
        watchdog.start()
        try:
            for _ in range(3):
                assert child.stdout.readline() == "started\n"
                time.sleep(0.2)
                child.send_signal(signal.SIGINT)
                sent = time.monotonic()
                assert child.stdout.readline() == "interrupted\n"
                assert time.monotonic() - sent < 1
            assert child.wait() == 0
        finally:
            watchdog.cancel()
            child.kill()
