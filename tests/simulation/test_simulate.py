import io
import json
import pickle
import sys
import warnings
from functools import partial

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy import stats

import linbandit_fast as lb
from linbandit_fast._simulation.regret import _recorded_rounds

PROBLEM = lb.Problem(np.eye(3), [1.0, 0.5, -1.0])


class Always:
    def __init__(self, arms, *, answer=1):
        self.answer = answer

    def select(self):
        return self.answer

    def update(self, arm, reward):
        pass


@pytest.mark.parametrize("horizon", [1, 7, 1000, 1001, 54_321])
def test_regret_is_the_sum_of_gaps_at_each_step(horizon):
    result = lb.simulate(PROBLEM, Always, horizon=horizon, runs=2)
    assert len(result.steps) == min(horizon, 1000)
    assert result.steps[-1] == horizon
    assert (np.diff(result.steps, prepend=0) > 0).all()
    assert np.array_equal(result.regret["Always"], [0.5 * result.steps] * 2)
    assert result.seconds["Always"].shape == (2,)


def test_a_retired_arm_is_neither_best_nor_playable():
    arms = lb.ArmSet(np.eye(3))
    arms.retire([0])
    problem = lb.Problem(arms, [9, 1, 0])
    result = lb.simulate(problem, [Always, "uniform"], horizon=4000)
    assert result.regret["Always"][0, -1] == 0
    assert result.regret["uniform"][0, -1] == pytest.approx(2000, rel=0.06)
    with pytest.raises(ValueError, match="retired arm 0"):
        lb.simulate(problem, partial(Always, answer=0), horizon=1)


@pytest.mark.parametrize("features", [[[2.0, 1.0]], np.zeros((3, 2))], ids=["one arm", "all zero"])
def test_there_is_no_regret_where_there_is_no_choice(features):
    names = ["lints", "linucb", "gaussian-ts", "uniform", "phased-elimination"]
    result = lb.simulate(lb.Problem.linear(features, [1, 1]), names, horizon=300, runs=2)
    assert [regret.max() for regret in result.regret.values()] == [0] * 5
    assert "+/- 0" in str(result)


def test_a_run_depends_on_the_seed_and_its_number_alone():
    def regret(policies, **settings):
        return lb.simulate(PROBLEM, policies, horizon=200, **settings).regret["lints"]

    alone = regret("lints", runs=2, seed=7)
    assert np.array_equal(alone, regret(["uniform", "lints"], runs=4, seed=7)[:2])
    assert not np.array_equal(alone[0], alone[1])
    assert not np.array_equal(alone[1], regret("lints", seed=8)[0])


@pytest.mark.parametrize("seed", [None, np.random.default_rng(1), np.random.SeedSequence(1)])
def test_the_recorded_seed_repeats_a_study(seed):
    first = lb.simulate(PROBLEM, "uniform", horizon=100, seed=seed)
    again = lb.simulate(PROBLEM, "uniform", horizon=100, seed=first.to_dict()["seed"])
    assert np.array_equal(first.regret["uniform"], again.regret["uniform"])


@pytest.mark.parametrize("answer", [-1, 3, 1.0, float("nan"), None, True, "1", np.array([1])])
def test_a_bad_choice_is_an_error_that_names_the_policy(answer):
    with pytest.raises((TypeError, IndexError), match=r"'mine', run 0: select\(\) returned"):
        lb.simulate(PROBLEM, {"mine": partial(Always, answer=answer)}, horizon=5)


def test_a_numpy_integer_is_a_good_choice():
    result = lb.simulate(PROBLEM, partial(Always, answer=np.uint8(2)), horizon=5)
    assert result.regret["Always"][0, -1] == 10


def test_a_policy_that_retires_arms_affects_only_itself():
    def retiring(arms, rows):
        assert arms.active.all()
        arms.retire(rows)
        return lb.LinTS(arms, seed=0)

    policies = {"some": partial(retiring, rows=[0, 1]), "lints": "lints"}
    result = lb.simulate(PROBLEM, policies, horizon=50, runs=2)
    alone = lb.simulate(PROBLEM, "lints", horizon=50, runs=2)
    assert result.regret["some"][:, -1].tolist() == [100, 100]
    assert np.array_equal(result.regret["lints"], alone.regret["lints"])
    with pytest.raises(ValueError, match=r"policy 'all'.*retired"):
        lb.simulate(PROBLEM, {"all": partial(retiring, rows=[0, 1, 2])}, horizon=5)


def test_any_other_exception_keeps_its_type_and_gains_the_policys_name():
    with pytest.raises(ZeroDivisionError, match="in policy 'mine', run 0"):
        lb.simulate(PROBLEM, {"mine": lambda arms: 1 / 0}, horizon=1)


def test_a_warning_is_given_once_with_its_count():
    class Nervous(Always):
        def update(self, arm, reward):
            warnings.warn("uneasy", stacklevel=1)

    with pytest.warns(UserWarning, match=r"uneasy \(policy 'Nervous', 3 of 3 runs") as caught:
        lb.simulate(PROBLEM, Nervous, horizon=10, runs=3)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "bad",
    [
        {"horizon": 0},
        {"horizon": 2.5},
        {"horizon": 10**30},
        {"runs": 0},
        {"jobs": 0},
        {"jobs": "2"},
        {"seed": -1},
        {"problem": np.eye(2)},
        {"policies": []},
        {"policies": lb.Uniform(3)},
        {"policies": {1: "lints"}},
    ],
    ids=" ".join,
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        lb.simulate(**{"problem": PROBLEM, "policies": "lints", "horizon": 5} | bad)


@pytest.mark.parametrize("runs", [2, 3, 20, 300])
def test_the_interval_is_students(runs):
    result = lb.simulate(PROBLEM, "uniform", horizon=30, runs=runs)
    final = result.regret["uniform"][:, -1]
    entry = result.to_dict()["policies"]["uniform"]
    assert entry["margin"][-1] == pytest.approx(
        stats.t.ppf(0.975, runs - 1) * stats.sem(final), 1e-5
    )
    assert entry["mean_regret"][-1] == pytest.approx(final.mean())
    assert f"{final.mean():.1f}" in str(result)
    assert f"+/- {entry['margin'][-1]:.1f}" in str(result)


def test_one_run_shows_no_interval_and_its_json_is_valid():
    def odd(arms, limit, rule):
        return Always(arms)

    result = lb.simulate(PROBLEM, partial(odd, limit=np.inf, rule=max), horizon=3)
    entry = json.loads(json.dumps(result.to_dict(), allow_nan=False))["policies"]["odd"]
    assert entry["margin"] is None
    assert entry["given"] == {"limit": None, "rule": repr(max)}
    assert "interval" not in str(result)
    assert not result.plot(Figure().add_subplot()).collections
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_the_plot_draws_each_mean_and_keeps_labels_as_text():
    labels = ["_hidden", r"$\broken$"]
    result = lb.simulate(
        PROBLEM, dict(zip(labels, ["lints", "uniform"], strict=True)), horizon=50, runs=3
    )
    ax = Figure().add_subplot()
    assert result.plot(ax) is ax
    ax.figure.savefig(io.BytesIO())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == labels
    for line, label in zip(ax.lines, labels, strict=True):
        assert np.array_equal(line.get_ydata(), result.regret[label].mean(axis=0))
    assert len(ax.collections) == 2


@pytest.mark.parametrize(
    ("terminal", "progress", "shown"),
    [(True, True, True), (True, False, False), (False, True, False)],
)
def test_the_progress_bar_shows_only_on_a_terminal(terminal, progress, shown, monkeypatch):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr(sys, "stderr", Stream())
    lb.simulate(PROBLEM, "lints", horizon=10, progress=progress)
    assert ("%" in sys.stderr.getvalue()) == shown


def test_an_error_in_a_plugin_says_where_it_was_raised():
    def broken(arms):
        return [][0]

    with pytest.raises(IndexError, match=r"in broken, .*test_simulate\.py, line \d+"):
        lb.simulate(lb.problems.sphere(3, 2), broken, horizon=1)


def test_a_contextual_policy_is_refused_with_the_reason():
    with pytest.raises(TypeError, match="needs a context"):
        lb.simulate(lb.problems.sphere(3, 2), lb.DisjointLinTS, horizon=1)


@pytest.mark.parametrize("horizon", [1001, 2000, 10**5, 10**9, 10**15])
def test_recorded_rounds_suit_a_linear_and_a_log_axis(horizon):
    steps = _recorded_rounds(horizon)
    assert len(steps) == 1000 and steps[0] == 1 and steps[-1] == horizon
    assert {horizon // 10, horizon // 4, horizon // 2} <= set(steps)
    assert 0 < np.diff(steps).min() <= np.diff(steps).max() <= horizon / 800 + 1
    assert (steps[1:] <= 1.25 * steps[:-1] + 1).all()


def test_twenty_policies_get_distinct_lines():
    policies = [f"lints:exploration={n}" for n in range(20)]
    ax = Figure().add_subplot()
    lb.simulate(lb.problems.soare(), policies, horizon=3).plot(ax)
    assert len({to_hex(line.get_color()) for line in ax.lines}) == 20


def test_the_plot_starts_at_zero_and_takes_log_axes():
    result = lb.simulate(lb.problems.sphere(20, 3), "uniform", horizon=5000, runs=2)
    ax = result.plot(Figure().add_subplot())
    assert ax.get_xlim()[0] == ax.get_ylim()[0] == 0
    ax.set(xscale="log", yscale="log")
    for logarithmic in ax, result.plot(Figure().add_subplot(xscale="log", yscale="log")):
        assert 0.5 < logarithmic.get_xlim()[0] <= 1 and logarithmic.get_ylim()[0] > 1e-3
