from functools import partial

import numpy as np
import pandas as pd
import pytest

import linbandit_fast as lb

RNG = np.random.default_rng(0)
VECTORS = RNG.uniform(size=(40, 3)), RNG.uniform(size=(40, 4))
CANDIDATES = RNG.uniform(size=(40, 4, 3)), VECTORS[1]
SHAPES = {
    lb.DisjointLinTS: ("lints", VECTORS),
    lb.DisjointLinUCB: ("linucb", VECTORS),
    lb.ContextualLinTS: ("lints", CANDIDATES),
    lb.ContextualLinUCB: ("linucb", CANDIDATES),
}


class Recorder:
    """Pulls the arms in turn."""

    def __init__(self, n_arms, *, seen):
        self.n_arms, self.seen = n_arms, seen

    def select(self, context):
        return len(self.seen) % self.n_arms

    def update(self, arm, reward, context):
        self.seen.append((arm, reward, int(context[0])))


def recorded(problem, horizon):
    seen = []
    result = lb.simulate(problem, {"": lambda n_arms: Recorder(n_arms, seen=seen)}, horizon=horizon)
    return result, *map(np.array, zip(*seen, strict=True))


def test_the_right_label_pays_exactly_one_and_regret_counts_the_mistakes():
    problem = lb.ContextualProblem.from_labels([[0], [1], [2], [3]], pd.Series(list("cabc")))
    result, arms, rewards, cases = recorded(problem, 4000)
    assert np.array_equal(rewards, arms == np.array([2, 0, 1, 2])[cases])
    assert result.regret[""][0, -1] == np.sum(rewards == 0)
    assert result.pulls[""].tolist() == [1334, 1333, 1333]
    assert np.bincount(cases) == pytest.approx([1000] * 4, abs=100)
    assert str(result).startswith("4 cases, 3 arms, 1 feature")


def test_numbers_as_labels_sort_as_numbers():
    problem = lb.ContextualProblem.from_labels(np.eye(3), [10, 9, 100])
    assert problem.means.argmax(axis=1).tolist() == [1, 0, 2]


def test_a_plugins_noise_is_drawn_for_the_mean_of_the_case_and_arm():
    class Doubling:
        sd = 1.0

        def sample(self, means, rng):
            return 2 * means

    means = np.array([[1.0, 2.0], [3.0, 5.0]])
    result, arms, rewards, cases = recorded(
        lb.ContextualProblem([[0], [1]], means, noise=Doubling()), 50
    )
    assert np.array_equal(rewards, 2 * means[cases, arms])
    assert result.regret[""][0, -1] == np.sum(means[cases, 1] - means[cases, arms])


@pytest.mark.parametrize("auto", [False, True])
@pytest.mark.parametrize("noise", ["gaussian:sd=0.2", "bernoulli"])
@pytest.mark.parametrize("kind", SHAPES)
def test_a_name_builds_the_right_shape_and_rust_plays_the_run_that_python_does(
    kind, noise, auto, monkeypatch
):
    name, cases = SHAPES[kind]
    problem = lb.ContextualProblem(*cases, noise=noise)
    in_python = partial(type("Mine", (kind,), {}), auto=auto)
    expected = lb.simulate(problem, {"": in_python}, horizon=300, runs=2)
    monkeypatch.setattr(kind, "select", lambda *_: pytest.fail("played from Python"))
    result = lb.simulate(problem, {"": f"{name}:auto={auto}"}, horizon=300, runs=2)
    assert np.array_equal(result.regret[""], expected.regret[""])
    assert expected.regret[""][:, -1].all()


@pytest.mark.parametrize("cases", [VECTORS, CANDIDATES])
def test_uniform_play_has_the_mean_gap(cases):
    means = cases[1]
    result = lb.simulate(lb.ContextualProblem(*cases), "uniform", horizon=50_000)
    gap = (means.max(axis=1) - means.mean(axis=1)).mean()
    assert result.regret["uniform"][0, -1] == pytest.approx(50_000 * gap, rel=0.02)


@pytest.mark.parametrize("cases", [VECTORS, CANDIDATES])
def test_a_factory_is_offered_the_sizes_and_scales_and_can_wrap_a_name(cases):
    def factory(build_policy, n_arms, dim, noise_sd, theta_bound):
        return build_policy("lints")

    contexts, means = cases
    result = lb.simulate(lb.ContextualProblem(*cases), [factory, "lints"], horizon=50)
    targets = means if contexts.ndim == 2 else means.reshape(-1, 1)
    theta = np.linalg.pinv(contexts.reshape(-1, 3)) @ targets
    longest = pytest.approx(np.linalg.norm(theta, axis=0).max())
    given = result.to_dict()["policies"]["factory"]["given"]
    assert given == {"n_arms": 4, "dim": 3, "noise_sd": 1, "theta_bound": longest}
    assert np.array_equal(*result.regret.values())


def test_nothing_that_a_caller_or_a_policy_holds_can_change_the_problem():
    class Scribbler(Recorder):
        def select(self, context):
            context[0] = 5

    contexts = np.zeros((1, 1))
    problem = lb.ContextualProblem(contexts, [[0, 1]])
    contexts[0] = 9
    with pytest.raises(ValueError, match="read-only"):
        lb.simulate(problem, partial(Scribbler, seen=[]), horizon=1)
    assert problem.contexts.tolist() == [[0]]


PROBLEM = lb.ContextualProblem(*VECTORS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lb.ContextualProblem([1, 2], [[1], [2]]), "contexts must have shape"),
        (lambda: lb.ContextualProblem([[1], [np.nan]], [[1], [2]]), "contexts .* row 1"),
        (lambda: lb.ContextualProblem([[1], [2]], [[1, 2]]), "means"),
        (lambda: lb.ContextualProblem(np.ones((2, 3, 1)), np.ones((2, 4))), "means"),
        (lambda: lb.ContextualProblem([[1]], [[0, 2]], noise="bernoulli"), "arm 1 has 2 in case 0"),
        (lambda: lb.ContextualProblem.from_labels(np.eye(2), ["a"]), "labels must have shape"),
        (lambda: lb.ContextualProblem.from_labels(np.eye(2), ["a", np.nan]), "no value in row 1"),
        (lambda: lb.ContextualProblem.from_labels(np.eye(2), [pd.NA, "a"]), "no value in row 0"),
        (lambda: lb.ContextualProblem.from_labels(np.eye(2), ["a", 1]), "all numbers or all text"),
        (lambda: lb.ContextualProblem.from_labels(np.ones((20_000, 1)), range(20_000)), "fewer"),
        (lambda: lb.simulate(PROBLEM, "gaussian-ts", horizon=1), "gaussian-ts needs arms"),
        (lambda: lb.simulate(PROBLEM, lb.ContextualLinTS, horizon=9), "context"),
        (lambda: lb.simulate(PROBLEM, partial(Recorder, 9, seen=[]), horizon=9), "returned 4"),
        (lambda: lb.identify(PROBLEM, "rage"), "use simulate"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        call()
