import os
import signal
import subprocess
import sys
import warnings
from functools import partial

import numpy as np
import pytest
from studies import report

import linbandit_fast as lb
from linbandit_fast import _native

PROBLEM = lb.problems.sphere(10, 3)
BUILT = []


def counted(arms, seed, exploration=1.0):
    BUILT.append(seed)
    return lb.LinTS(arms, prior_sd=1, exploration=exploration, seed=seed)


def builds(call, *arguments, **settings):
    """How many runs of `counted` a call makes, and its result."""
    before = len(BUILT)
    result = call(*arguments, **settings)
    return len(BUILT) - before, result


def labelled(seed):
    features = np.random.default_rng(seed).normal(size=(20, 2))
    return lb.ContextualProblem.from_labels(features, features[:, 0] > 0)


@pytest.mark.parametrize(
    "study",
    [
        partial(lb.simulate, PROBLEM.misspecified("sine", 0.1), ["lints", "uniform"], horizon=50),
        partial(lb.simulate, labelled, ["linucb", "uniform"], horizon=50),
        partial(lb.simulate, lb.Problem.drifting(np.eye(2), lambda t: [t, 9]), "lints", horizon=20),
        partial(lb.identify, PROBLEM, ["rage", "lingape"], epsilon=0.5),
        partial(lb.identify, lb.problems.ball(2), "online-to-batch", budget=30),
    ],
)
def test_a_study_made_in_parts_equals_one_made_whole(study, tmp_path):
    first = study(runs=range(1, 3), checkpoint=tmp_path / "new" / "folder")
    whole = study(runs=4, checkpoint=tmp_path / "new" / "folder")
    np.testing.assert_equal(report(whole), report(study(runs=4)))
    for label, seconds in first.seconds.items():
        assert np.array_equal(whole.seconds[label][1:3], seconds)


def test_only_what_is_missing_is_run(tmp_path):
    study = partial(builds, lb.simulate, PROBLEM, horizon=20, checkpoint=tmp_path)
    assert study(counted, runs=2)[0] == 2
    assert study({"renamed": counted}, runs=2)[0] == 0
    assert study({"a": counted, "b": partial(counted, exploration=2)}, runs=3)[0] == 1 + 3


def test_an_error_loses_no_finished_run(tmp_path, monkeypatch):
    def fragile(arms, seed):
        if os.environ.get("FAIL_AT") == str(len(BUILT)):
            raise RuntimeError("out of luck")
        return counted(arms, seed)

    study = partial(builds, lb.simulate, PROBLEM, fragile, horizon=20, runs=5, checkpoint=tmp_path)
    monkeypatch.setenv("FAIL_AT", str(len(BUILT) + 3))
    with pytest.raises(RuntimeError, match="out of luck"):
        study()
    monkeypatch.delenv("FAIL_AT")
    assert study()[0] == 2


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: b"", bytes.swapcase])
def test_a_damaged_run_is_made_again(damage, tmp_path):
    study = partial(builds, lb.simulate, PROBLEM, counted, horizon=20, runs=3, checkpoint=tmp_path)
    expected = report(study()[1])
    (file,) = tmp_path.glob("*/1.*")
    file.write_bytes(damage(file.read_bytes()))
    made, result = study()
    assert made == 1
    np.testing.assert_equal(report(result), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"horizon": 21}, "its horizon is 20, not 21"),
        ({"seed": 1}, "its seed is 0, not 1"),
        ({"problem": lb.problems.sphere(10, 3, seed=1)}, "its problem"),
        ({"problem": lb.problems.sphere(10, 3, noise="uniform")}, "its problem"),
        ({"problem": lb.Problem.linear(PROBLEM.arms, PROBLEM.theta, prior_sd=2)}, "its problem"),
    ],
)
def test_the_folder_of_another_study_is_refused_and_left_alone(change, message, tmp_path):
    settings = {"problem": PROBLEM, "policies": "lints", "horizon": 20, "checkpoint": tmp_path}
    lb.simulate(**settings)
    files = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    with pytest.raises(ValueError, match=f"another study: {message}"):
        lb.simulate(**settings | change)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == files


def test_so_is_that_of_the_other_call_or_of_another_release(tmp_path, monkeypatch):
    lb.simulate(PROBLEM, "lints", horizon=5, checkpoint=tmp_path)
    with pytest.raises(ValueError, match="the other of identify"):
        lb.identify(PROBLEM, "rage", checkpoint=tmp_path)
    monkeypatch.setattr(_native, "build_info", lambda: {"version": "9.9"})
    with pytest.raises(ValueError, match="its release"):
        lb.simulate(PROBLEM, "lints", horizon=5, checkpoint=tmp_path)


def test_a_study_with_no_seed_carries_on_with_the_folders(tmp_path):
    study = partial(
        builds, lb.simulate, PROBLEM, counted, horizon=9, seed=None, checkpoint=tmp_path
    )
    (_, first), (made, second) = study(), study()
    assert made == 0 and first.to_dict() == second.to_dict()


def test_warnings_are_given_again(tmp_path):
    def noisy(arms):
        warnings.warn("mind the gap", lb.MisfitWarning, stacklevel=1)
        return lb.Uniform(arms)

    for _ in range(2):
        with pytest.warns(lb.MisfitWarning, match="mind the gap.*2 of 2 runs"):
            lb.simulate(PROBLEM, noisy, horizon=5, runs=2, checkpoint=tmp_path)


SCRIPT = """
import sys
import linbandit_fast as lb

class Mine(lb.LinTS):
    def __init__(self, arms, seed):
        print("built", flush=True)
        if "hang" in sys.argv and len(BUILT) == 3:
            sys.stdin.read()
        BUILT.append(seed in {"a", "set", "of", "words"})
        super().__init__(arms, seed=seed)

BUILT = []
problem = lambda seed: lb.problems.sphere(10, 3, seed=seed)
result = lb.simulate(problem, Mine, horizon=50, runs=5, checkpoint="folder")
print(*result.regret["Mine"][:, -1])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGKILL")
def test_a_killed_study_carries_on_in_another_process(tmp_path):
    command, pipes = [sys.executable, "-c", SCRIPT], {"stdout": subprocess.PIPE, "cwd": tmp_path}
    with subprocess.Popen([*command, "hang"], stdin=subprocess.PIPE, **pipes) as child:
        assert [child.stdout.readline() for _ in range(4)] == [b"built\n"] * 4
        child.send_signal(signal.SIGKILL)
    *built, regrets = subprocess.run(command, check=True, **pipes).stdout.splitlines()

    def problem(seed):
        return lb.problems.sphere(10, 3, seed=seed)

    whole = lb.simulate(problem, lambda arms, seed: lb.LinTS(arms, seed=seed), horizon=50, runs=5)
    assert len(built) == 2
    assert [*map(float, regrets.split())] == list(whole.regret["<lambda>"][:, -1])
