"""A problem for each run, ranges of runs, and what results hold for further analysis."""

import json
import re
from functools import partial

import numpy as np
import pytest
from scipy import stats

import linbandit_fast as lb

SPHERE = partial(lb.problems.sphere, 10, 3)


class Always:
    done = False

    def __init__(self, arms, *, row=0):
        self.row = row

    def select(self):
        return self.row

    def update(self, arm, reward):
        self.done = True

    def recommend(self):
        return self.row


def test_a_function_builds_one_problem_for_each_run_which_all_policies_share():
    seeds = []

    def problem(seed):
        seeds.append(seed)
        return SPHERE(seed=seed)

    policies = {"first": Always, "second": partial(Always, row=1)}
    result = lb.simulate(problem, policies, horizon=10, runs=4)
    assert result.to_dict()["problem"]["seed"] == seeds
    assert len(set(seeds)) == 4
    means = np.array([SPHERE(seed=seed).means for seed in seeds])
    for row, label in enumerate(policies):
        assert result.regret[label][:, -1] == pytest.approx(10 * (means.max(1) - means[:, row]))
    assert result.pulls == {"first": None, "second": None}
    assert str(result).startswith("each run's own problem: 10 arms, 3 features")


def test_each_run_has_its_own_noise_and_policy_seed_as_with_one_problem():
    problem = SPHERE()
    fixed, made = (
        lb.simulate(source, "lints", horizon=200, runs=3) for source in (problem, lambda _: problem)
    )
    assert np.array_equal(fixed.regret["lints"], made.regret["lints"])
    assert np.array_equal(fixed.pulls["lints"], made.pulls["lints"])


def test_policies_are_told_the_scales_of_their_own_run():
    def problem(seed):
        size = 2 + seed % 5
        return lb.Problem.linear(np.eye(size, 2), [size, 0], prior_sd=size)

    result = lb.simulate(problem, "linucb:delta=0.1", horizon=5, runs=6)
    report = json.loads(json.dumps(result.to_dict()))
    sizes = [2 + seed % 5 for seed in report["problem"]["seed"]]
    given = report["policies"]["linucb:delta=0.1"]["given"]
    assert given["prior_sd"] == given["theta_bound"] == report["problem"]["arms"] == sizes
    assert (given["noise_sd"], given["delta"]) == (1, 0.1)
    assert f"{min(sizes)} to {max(sizes)} arms" in str(result)


def test_identify_judges_each_run_by_its_own_problem():
    result = lb.identify(lambda seed: lb.Problem(np.eye(2), [seed % 2, 0.5]), Always, runs=12)
    expected = [seed % 2 == 1 for seed in result.to_dict()["problem"]["seed"]]
    assert result.correct["Always"].tolist() == expected
    assert 0 < sum(expected) < 12
    assert result.pulls["Always"].tolist() == [12, 0]
    assert "it needs one problem for all runs" in str(result)


@pytest.mark.parametrize("problem", [SPHERE(), SPHERE], ids=["one problem", "one for each run"])
@pytest.mark.parametrize(
    "study",
    [
        partial(lb.simulate, policies=["lints", "uniform"], horizon=50),
        partial(lb.identify, policies=["lingape", "rage"], epsilon=0.5),
    ],
    ids=["simulate", "identify"],
)
def test_a_range_gives_those_runs_of_the_whole_study(study, problem):
    whole, part = (study(problem, runs=runs).to_frame() for runs in (5, range(2, 5)))
    expected = whole[whole.run >= 2].reset_index(drop=True)
    assert part.drop(columns="seconds").equals(expected.drop(columns="seconds"))


def test_the_frame_has_a_row_for_each_policy_and_run():
    problem = lb.Problem(np.eye(2), [1, 0.5])
    policies = {"best": Always, "worst": partial(Always, row=1)}
    frame = lb.simulate(problem, policies, horizon=8, runs=range(3, 5)).to_frame()
    assert list(frame) == ["policy", "run", "regret", "seconds"]
    rows = [["best", 3, 0], ["best", 4, 0], ["worst", 3, 4], ["worst", 4, 4]]
    assert frame.iloc[:, :3].to_numpy().tolist() == rows
    frame = lb.identify(problem, policies).to_frame()
    assert " ".join(frame) == "policy run samples recommended correct stopped seconds"
    assert frame.iloc[1, :6].tolist() == ["worst", 0, 1, 1, False, True]


@pytest.mark.parametrize("name", ["lints", "phased-elimination"])
def test_pulls_account_for_all_the_regret(name):
    problem = SPHERE()
    result = lb.simulate(problem, name, horizon=3000, runs=3)
    pulls = result.pulls[name]
    assert pulls.sum() == 9000
    assert pulls @ (problem.means.max() - problem.means) == pytest.approx(
        result.regret[name][:, -1].sum()
    )


def test_the_difference_from_the_best_has_the_paired_interval():
    result = lb.simulate(SPHERE, ["uniform", "lints"], horizon=300, runs=8)
    uniform, lints = (regret[:, -1] for regret in result.regret.values())
    low, high = stats.ttest_rel(uniform, lints).confidence_interval()
    entry = result.to_dict()["policies"]["uniform"]
    expected = (high + low) / 2, (high - low) / 2
    assert (entry["above_best"], entry["above_best_margin"]) == pytest.approx(expected, rel=1e-5)
    printed = re.search(r"(?m)^uniform +\S+ +\+/- \S+ +(\S+) \+/- (\S+)", str(result)).groups()
    assert tuple(map(float, printed)) == pytest.approx(expected, abs=0.5)
    assert re.search(r"(?m)^lints +\S+ +\+/- \S+ +0 ", str(result))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"runs": range(3, 3)}, "runs must hold at least one"),
        ({"runs": range(-1, 2)}, "numbered from 0"),
        ({"problem": lambda seed: np.eye(2)}, "problem of run 0: the function must return a Prob"),
        ({"problem": lambda: None}, "problem of run 0"),
        ({"policies": "lnts"}, "Did you mean 'lints'"),
    ],
)
def test_bad_input_is_named(bad, message):
    with pytest.raises((ValueError, TypeError), match=message):
        lb.simulate(**{"problem": SPHERE, "policies": "lints", "horizon": 5} | bad)
