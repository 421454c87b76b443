import json
import math
from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import linbandit_fast as lb

PROBLEM = lb.Problem.linear(np.eye(3), [1.0, 0.7, 0.0])


class Scripted:
    def __init__(self, arms, *, needs=5, answer=0):
        self.needs, self.answer = needs, answer

    @property
    def done(self):
        return self.needs == 0

    def select(self):
        return 0

    def update(self, arm, reward):
        self.needs -= 1

    def recommend(self):
        return self.answer


def test_samples_answers_and_unfinished_runs_are_recorded():
    policies = {
        "at once": partial(Scripted, needs=0),
        "near": partial(Scripted, needs=100, answer=1),
        "slow": partial(Scripted, needs=101, answer=2),
    }
    result = lb.identify(PROBLEM, policies, epsilon=0.3, runs=2, max_samples=100)

    def by_policy(field):
        return [values.tolist() for values in field.values()]

    assert by_policy(result.samples) == [[0, 0], [100, 100], [100, 100]]
    assert by_policy(result.recommended) == [[0, 0], [1, 1], [2, 2]]
    assert by_policy(result.stopped) == [[True, True], [True, True], [False, False]]
    # 1.0 - 0.7 is a little over 0.3 in floating point.
    assert by_policy(result.correct) == [[True, True], [True, True], [False, False]]
    assert "cut off at 100 samples" in str(result)


def test_the_error_rate_has_wilsons_interval():
    result = lb.identify(PROBLEM, lambda arms, seed: Scripted(arms, answer=seed % 2), runs=30)
    errors = int(result.recommended["<lambda>"].sum())
    entry = result.to_dict()["policies"]["<lambda>"]
    assert entry["error_rate"] == errors / 30
    expected = stats.binomtest(errors, 30).proportion_ci(method="wilson")
    assert entry["error_rate_interval"] == pytest.approx(list(expected))


def test_the_lower_bound_is_shown_in_the_table_the_json_and_the_plot():
    result = lb.identify(lb.problems.soare(angle=0.1, noise="gaussian:sd=2"), Scripted, delta=0.1)
    c, s = 1 - math.cos(0.1), math.sin(0.1)
    closed_form = 2 * 2**2 * (s + c) ** 2 / (2 * c) ** 2 * 0.8 * math.log(9)
    bound = result.to_dict()["lower_bound"]
    assert bound == pytest.approx(closed_form, rel=2e-3)
    assert f"Lower bound: {bound:,.0f}" in str(result)
    assert "interval" not in str(result)
    ax = result.plot(Figure().add_subplot())
    assert [bar.get_width() for bar in ax.patches] == [5]
    assert ax.lines[-1].get_xdata()[0] == bound


@pytest.mark.parametrize(
    ("problem", "goal", "reason"),
    [
        (PROBLEM, {"epsilon": 0.1}, "epsilon = 0"),
        (PROBLEM, {"delta": 0.6}, "delta < 0.5"),
        (PROBLEM.misspecified("sine", 0.1), {}, "linear means"),
        (lb.problems.soare(noise="uniform"), {}, "Gaussian noise"),
    ],
)
def test_no_bound_is_shown_where_it_does_not_hold(problem, goal, reason):
    result = lb.identify(problem, Scripted, **goal)
    assert result.to_dict()["lower_bound"] is None
    assert f"it needs {reason}" in str(result)


def test_tied_arms_run_to_the_limit_and_the_json_is_valid():
    tied = lb.Problem.linear(np.eye(3), [1, 1, 0])
    names = ["gap-elimination", "rage", "lingape", "static-design"]
    result = lb.identify(tied, names, max_samples=50_001, runs=2)
    for name in names:
        assert result.samples[name].tolist() == [50_001] * 2
        assert not result.stopped[name].any()
        assert result.correct[name].all()
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["lower_bound"] is None
    assert "Lower bound: infinite" in str(result)


def test_tied_arms_are_warned_of_before_runs_that_may_not_end():
    tied = lb.Problem.linear(np.eye(3), [1, 1, 0])
    with pytest.warns(UserWarning, match="tie for best.*set `epsilon`"):
        lb.identify(tied, Scripted)
    lb.identify(tied, Scripted, epsilon=0.1)


def test_fixed_budget_methods_get_the_budget():
    names = ["od-linbai", "static-design", "online-to-batch", "online-to-batch:policy=lints"]
    result = lb.identify(PROBLEM, names, budget=300, runs=2)
    for name in names:
        assert result.stopped[name].all()
        assert result.samples[name].tolist() == [300, 300]
    with pytest.raises(ValueError, match="od-linbai needs budget"):
        lb.identify(PROBLEM, "od-linbai")


def test_a_regret_policy_is_refused_with_the_way_to_use_it():
    with pytest.raises(TypeError, match=r"'lints'.*online-to-batch:policy="):
        lb.identify(PROBLEM, "lints")


def test_a_bad_recommendation_names_the_policy():
    with pytest.raises(IndexError, match=r"'Scripted'.*recommend\(\) returned -1"):
        lb.identify(PROBLEM, partial(Scripted, answer=-1))


def test_misfit_is_reported_once_for_a_problem_that_is_not_linear():
    problem = lb.problems.sphere(30, 3, noise="gaussian:sd=0.05").misspecified("uniform", 0.5)
    with pytest.warns(lb.MisfitWarning, match="of 5 runs") as caught:
        lb.identify(problem, "gap-elimination", runs=5, max_samples=5000)
    assert len(caught) == 1


@pytest.mark.parametrize(
    "bad", [{"delta": 0}, {"delta": 1}, {"epsilon": -1}, {"budget": 0}, {"max_samples": 0}], ids=str
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        lb.identify(PROBLEM, Scripted, **bad)


@pytest.mark.parametrize(
    "spec",
    [
        "gap-elimination:noise_sd=0.02",
        lambda arms, seed: lb.GapElimination(arms, noise_sd=0.02, seed=seed),
        "model-free:best_possible=-5",
    ],
    ids=["option", "factory", "bound"],
)
def test_a_false_assumption_is_reported_even_on_a_linear_problem(spec):
    problem = lb.problems.sphere(30, 3, noise="gaussian:sd=0.3")
    with pytest.warns(lb.MisfitWarning):
        lb.identify(problem, spec, runs=5, max_samples=5000)


def test_a_problem_that_can_be_called_is_still_a_problem():
    class Oracle(lb.Problem):
        def __call__(self, arm):
            return self.means[arm]

    result = lb.identify(Oracle(np.eye(2), [0, 9]), "gap-elimination")
    assert result.recommended["gap-elimination"].tolist() == [1]
