"""Studies on spaces, with targets, and under drift."""

import json

import numpy as np
import pytest
from small_spaces import SMALL

import linbandit_fast as lb


class Fixed:
    """Always pulls one arm, and is done after three rewards."""

    def __init__(self, arms, *, arm=0, answer=None, targets=None):
        self.arm, self.answer, self.rewards = arm, arm if answer is None else answer, []

    def select(self):
        return self.arm

    def update(self, arm, reward):
        self.rewards.append(reward)

    def recommend(self):
        return self.answer

    @property
    def done(self):
        return len(self.rewards) >= 3


class InPython(lb.LinTS):
    pass


class Exact:
    sd = 1.0

    def sample(self, means, rng):
        return means


def test_regret_on_a_space_is_against_its_best_point():
    problem = lb.Problem.linear(lb.spaces.Ball(2), [3, 4], noise=Exact())
    policy = Fixed(None, arm=[0.5, 0])
    result = lb.simulate(problem, {"half": lambda arms: policy}, horizon=4)
    assert result.regret["half"][0] == pytest.approx([3.5, 7, 10.5, 14])
    assert policy.rewards == [1.5] * 4 and result.pulls["half"] is None
    assert repr(result).startswith("Ball, 2 features")


def test_every_loop_plays_the_same_run_on_a_space():
    policies = ["lints", InPython, "uniform"]
    regret = lb.simulate(lb.problems.ball(5, noise="uniform:sd=0.3"), policies, horizon=900).regret
    assert np.array_equal(regret["lints"], regret["InPython"])
    assert regret["uniform"][0, -1] == pytest.approx(900, rel=0.1)
    assert regret["lints"][0, -1] < 150


@pytest.mark.parametrize("name", ["centred box", "subsets", "product", "wedge", "oracle"])
def test_a_point_outside_the_space_is_refused(name):
    space, listed = SMALL[name]
    problem = lb.Problem.linear(space, theta := np.arange(1.0, space.dim + 1))
    outside = 1.5 * listed[np.argmax(listed @ theta)]
    with pytest.raises(ValueError, match=r"not a point of|outside that space"):
        lb.simulate(problem, lambda arms: Fixed(arms, arm=outside), horizon=2)


def test_clicks_on_a_space_need_means_from_0_to_1():
    lb.Problem.linear(lb.spaces.Subsets(3, 2), [0.1, 0.3, 0.7], noise="bernoulli")
    with pytest.raises(ValueError, match="from -1 to 1"):
        lb.problems.ball(3, noise="bernoulli")


def test_searches_on_a_space_are_judged_by_their_points():
    problem = lb.Problem.linear(lb.spaces.Box([0, 0], 1), [1, 0.2])
    policies = {
        "near": lambda arms: Fixed(arms, arm=[1, 0]),
        "far": lambda arms: Fixed(arms, arm=[0, 1]),
        "default": "online-to-batch",
    }
    result = lb.identify(problem, policies, epsilon=0.2, budget=300, runs=2)
    assert result.correct["near"].all() and not result.correct["far"].any()
    assert result.recommended["default"].shape == (2, 2)
    assert list(result.to_frame()["recommended"][0]) == [1, 0]
    assert "a list of arms" in repr(result) and json.dumps(result.to_dict())


def test_a_recommendation_is_a_row_of_the_targets():
    problem = lb.Problem.linear(np.eye(2), [1, 0], targets=[[0, 1], [0.5, 0], [0.6, 3]])

    def answering(row):
        return lambda arms, targets: Fixed(arms, answer=row if len(targets) == 3 else None)

    result = lb.identify(problem, {"best": answering(2), "arm": answering(0)})
    assert result.correct["best"][0] and not result.correct["arm"][0]
    assert list(result.pulls["best"]) == [3, 0]
    bound = lb.lower_bound(np.eye(2), [1, 0], targets=problem.targets)
    assert result.to_dict()["lower_bound"] == bound
    with pytest.raises(TypeError, match="best of its targets"):
        lb.identify(problem, "lingape")
    assert lb.simulate(problem, Fixed, horizon=3).regret["Fixed"][0, -1] == 0


def test_a_rejected_search_is_unfinished():
    rejecting = type("Rejecting", (Fixed,), {"rejected": "the means are not linear"})
    result = lb.identify(lb.problems.soare(), [rejecting, Fixed], runs=2)
    assert not result.stopped["Rejecting"].any() and result.stopped["Fixed"].all()
    assert "2 that rejected" in repr(result) and "cut off" not in repr(result)


THETAS = np.random.default_rng(0).uniform(size=(1200, 3))


def test_drifting_regret_is_against_each_rounds_best_active_arm():
    arms = lb.ArmSet(np.r_[np.eye(3), [[9, 9, 9]]])
    arms.retire([3])
    policy = Fixed(None, arm=1)
    problem = lb.Problem.drifting(arms, THETAS, noise=Exact())
    result = lb.simulate(problem, {"one": lambda arms: policy}, horizon=1100)
    expected = np.cumsum(THETAS.max(axis=1) - THETAS[:, 1])[result.steps - 1]
    assert result.regret["one"][0] == pytest.approx(expected)
    assert policy.rewards == list(THETAS[:1100, 1])


@pytest.mark.parametrize("noise", ["gaussian:sd=0.3", "bernoulli"])
@pytest.mark.filterwarnings("ignore::linbandit_fast.MisfitWarning")
def test_every_loop_and_both_forms_play_the_same_drift(noise):
    class ByRounds(lb.PhasedElimination):
        works_in_batches = False

    # So many arms that the means come in several blocks.
    arms = np.random.default_rng(0).dirichlet([1, 1, 1], 1000)
    policies = ["lints", InPython, "phased-elimination", ByRounds]
    table, function = (
        lb.simulate(lb.Problem.drifting(arms, thetas, noise=noise), policies, horizon=1200).regret
        for thetas in (THETAS, THETAS.__getitem__)
    )
    np.testing.assert_equal(table, function)
    assert np.array_equal(table["lints"], table["InPython"])
    assert np.array_equal(table["phased-elimination"], table["ByRounds"])


def test_a_drifting_problem_offers_its_longest_theta():
    problem = lb.Problem.drifting(np.eye(2), lambda t: [t, 0])
    given = lb.simulate(problem, "linucb", horizon=3).to_dict()["policies"]["linucb"]["given"]
    assert given["theta_bound"] == 2


@pytest.mark.parametrize(
    ("thetas", "message"),
    [
        (np.ones((9, 2)), "9 rows, too few for a horizon of 10"),
        (np.ones((10, 3)), "thetas must be"),
        (lambda t: [0, np.nan if t == 7 else 0], r"thetas\(7\) must be finite"),
        (lambda t: [0, t / 5], "arm 1 has 1.2 in round 6"),
    ],
)
def test_bad_drift_is_refused(thetas, message):
    with pytest.raises(ValueError, match=message):
        lb.simulate(lb.Problem.drifting(np.eye(2), thetas, noise="bernoulli"), "lints", horizon=10)


def test_a_drifting_problem_has_no_best_arm():
    with pytest.raises(TypeError, match="drift"):
        lb.identify(lb.Problem.drifting(np.eye(3), THETAS), "rage")
