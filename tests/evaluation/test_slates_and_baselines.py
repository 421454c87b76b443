"""Slates, and the paired difference, on logs whose truth is known."""

import numpy as np
import pytest
from scipy import stats

import linbandit_fast as lb

RATES, ATTENTION = np.array([0.1, 0.3, 0.5, 0.7, 0.9]), np.array([1, 0.5])
RANGES = pytest.mark.parametrize("reward_range", [None, (0, 1)])
# Of 60. An approximate interval that covers 95% of logs falls short of 52 once in 350 times.
LEAST_COVERED = {None: 52, (0, 1): 57}


def slate_log(rows, seed):
    """Uniform slates of 2. One draw decides both clicks, so that the slots are not independent."""
    rng = np.random.default_rng(seed)
    arms = rng.random((rows, 5)).argsort(axis=1)[:, :2]
    clicks = rng.random((rows, 1)) < RATES[arms] * ATTENTION
    return arms, clicks.astype(float), np.full((rows, 2), 0.2)


def always(slate, rows):
    return np.tile(np.eye(5)[slate], (rows, 1, 1))


def covers(estimate, truth):
    return estimate.interval[0] <= truth <= estimate.interval[1]


def test_slates_by_hand():
    log = [[0, 1], [1, 2]], [[1, 2], [3, 4]], [[0.5, 0.25], [0.5, 0.5]]
    # The weights are 2 and 1, then 0 and 1.
    found = lb.evaluate([[1, 0.25], [0, 0.5]], *log)
    assert (found.ips, found.snips) == pytest.approx((8 / 4, 8 / 4))
    whole = [[[1, 0, 0], [0, 0.25, 0.75]], [[1, 0, 0], [0, 0.5, 0.5]]]
    assert lb.evaluate(whole, *log).ips == pytest.approx(found.ips)


@RANGES
@pytest.mark.parametrize("whole", [True, False])
def test_a_slate_is_worth_the_mean_of_its_slots(whole, reward_range):
    found = []
    for seed in range(60):
        log = slate_log(600, seed)
        policy = always([4, 1], 600) if whole else log[0] == [4, 1]
        found.append(lb.evaluate(policy, *log, reward_range=reward_range))
    truth = (0.9 + 0.3 / 2) / 2
    assert sum(covers(each, truth) for each in found) >= LEAST_COVERED[reward_range]
    assert np.mean([each.value for each in found]) == pytest.approx(truth, abs=0.01)


def test_the_unit_of_an_interval_is_the_decision():
    clicks, ones = np.arange(400) % 2, np.ones((400, 3))
    found = lb.evaluate(ones, np.tile([0, 1, 2], (400, 1)), np.outer(clicks, [1, 1, 1]), ones)
    assert found.interval == pytest.approx(stats.norm.interval(0.95, 0.5, stats.sem(clicks)))


class Own:
    def probabilities(self, among=None):
        return np.eye(5)[4]

    def top_k(self, k, among=None):
        return [arm for arm in (4, 3, 2, 1, 0) if among is None or arm in among][:k]


@pytest.mark.parametrize("among", [None, [0, 2, 3], [[0, 2, 3]] * 50])
def test_a_built_in_is_asked_for_each_slot(among):
    log, policy = slate_log(50, 0), lb.LinUCB(np.eye(5), exploration=0, prior_mean=RATES)
    expected = lb.evaluate(always([3, 2] if among else [4, 3], 50), *log)
    assert lb.evaluate(policy, *log, among=among).ips == pytest.approx(expected.ips)


@pytest.mark.parametrize("learn", [False, True])
def test_a_contextual_built_in_is_scored_on_its_top_k(learn):
    (arms, rewards, _), contexts = (log := slate_log(80, 0)), np.linspace(1, 2, 80)[:, np.newaxis]
    policy = lb.DisjointLinUCB(5, 1, exploration=0, auto=False)
    policy.update_many(range(5), RATES, np.ones((5, 1)))
    found, slates = lb.evaluate(policy, *log, contexts=contexts, learn=learn), []
    for slate, clicks, context in zip(arms, rewards, contexts, strict=True):
        slates.append(policy.top_k(context, 2))
        if learn:
            policy.update_many(slate, clicks, [context] * 2)
    assert found.value == pytest.approx(
        lb.evaluate(np.eye(5)[slates], *log, contexts=contexts).value
    )


@pytest.mark.parametrize("among", [None, [0, 2, 3], [[0, 2, 3]] * 50])
def test_a_policy_of_ones_own_is_asked_for_its_top_k(among):
    log = slate_log(50, 0)
    expected = lb.evaluate(always([3, 2] if among else [4, 3], 50), *log)
    assert lb.evaluate(Own(), *log, among=among).value == pytest.approx(expected.value)


def test_a_paired_difference_by_hand():
    log = [0, 1, 2, 0], [1, 4, 9, 3], [0.25, 0.5, 0.1, 0.5]
    policy, other = [0.5, 0.25, 0, 0.5], [0.25, 0.5, 0.1, 0]
    found = lb.evaluate(policy, *log, baseline=other)
    assert (found.ips, found.value) == pytest.approx((7 / 4 - 14 / 4, 7 / 3.5 - 14 / 3))
    assert lb.evaluate(policy, *log, baseline="logged").value == pytest.approx(2 - 17 / 4)
    assert str(found).startswith("difference")


@RANGES
@pytest.mark.parametrize("baseline", ["every arm", "logged arms", "logged"])
def test_a_paired_interval_covers_the_difference(baseline, reward_range):
    covered = 0
    for seed in range(60):
        log = slate_log(600, seed)
        given, worth = {
            "every arm": (always([4, 0], 600), (0.9 + 0.1 / 2) / 2),
            "logged arms": (log[0] == [4, 0], (0.9 + 0.1 / 2) / 2),
            "logged": ("logged", 0.5 * 0.75),
        }[baseline]
        found = lb.evaluate(always([4, 3], 600), *log, baseline=given, reward_range=reward_range)
        assert found.interval[0] <= found.value <= found.interval[1]
        # Without the chance of every arm, a guarantee cannot use what the policies share.
        assert np.ptp(found.interval) < (0.75 if baseline == "logged arms" else 0.45)
        covered += covers(found, (0.9 + 0.7 / 2) / 2 - worth)
    assert covered >= LEAST_COVERED[reward_range]


@RANGES
def test_pairing_names_the_winner_more_often_than_two_intervals(reward_range):
    """Policies worth 0.485 and 0.439, which agree in 77% of their choices."""
    paired = apart = 0
    rows, means = 3000 if reward_range else 1000, np.array([0.6, 0.4, 0.4])
    first, second = (np.tile([p, 0.7 - p, 0.3], (rows, 1)) for p in (0.425, 0.195))
    for seed in range(30):
        rng = np.random.default_rng(seed)
        arms = rng.integers(3, size=rows)
        log = arms, rng.random(rows) < means[arms], np.full(rows, 1 / 3)
        one, other, lead = (
            lb.evaluate(policy, *log, baseline=baseline, reward_range=reward_range).interval
            for policy, baseline in [(first, None), (second, None), (first, second)]
        )
        paired, apart = paired + (lead[0] > 0), apart + (one[0] > other[1])
    assert paired >= apart + 5


@RANGES
def test_a_baseline_that_the_log_cannot_judge_widens_the_interval_on_its_side(reward_range):
    arms = np.arange(1000) % 2
    log = arms, np.arange(1000) % 10 == 0, np.full(1000, 0.5)
    with pytest.warns(UserWarning, match="between the baseline and the log"):
        found = lb.evaluate(log[2], *log, baseline=log[2] / 2, reward_range=reward_range)
    # Half of its choices are of an arm that was never logged, which may pay anything from 0 to 1.
    assert covers(found, 0.1 - (0.05 + 0.5 * 0.99))
    assert covers(found, 0.1 - 0.05)


@RANGES
def test_a_thompson_policy_does_not_beat_itself(reward_range):
    log = [column[:, 0] for column in slate_log(500, 0)]
    found = lb.evaluate(
        lb.GaussianTS(5), *log, baseline=lb.GaussianTS(5), reward_range=reward_range
    )
    assert found.interval[0] < found.value == 0 < found.interval[1]


def test_ids_need_no_numbers_where_only_the_logged_arms_have_chances():
    rest = [1, 0, 0, 1], [0.5] * 4
    expected = lb.evaluate([0.2, 0.8, 0.8, 0.6], [0, 1, 1, 0], *rest)
    for ids in (["a", "b", "b", "a"], [10**15, -1, -1, 10**15], ["1", 1, 1, "1"]):
        assert lb.evaluate([0.2, 0.8, 0.8, 0.6], ids, *rest) == expected
    with pytest.raises(TypeError, match="ids need a policy that has them"):
        lb.evaluate(lb.Uniform(2), ["a", "b", "b", "a"], *rest)


ARMS, REWARDS, PROBABILITIES = slate_log(3, 0)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"rewards": REWARDS[:, 0]}, r"rewards must be a 2-d array of shape \(any, 2\)"),
        ({"probabilities": [[1, 1], [1, 0], [1, 1]]}, "probabilities .* row 1 has 0"),
        ({"arms": [[0, 1], [0], [0, 1]]}, "rows of equal length"),
        ({"arms": [[0, 1], [0, 5], [0, 1]]}, "row 1: arms must be from 0 to 4"),
        ({"policy": np.full((3, 5), 0.2)}, r"shape \(n, k, K\) or \(n, k\)"),
        ({"baseline": always([0, 1], 3) / 2}, "baseline must give chances that add up to 1"),
        ({"baseline": "uniform"}, 'a policy or "logged"'),
        ({"policy": Own(), "among": [3]}, "add up to 1 in every slot"),
    ],
)
def test_bad_input_names_its_argument_and_row(bad, message):
    good = {"arms": ARMS, "rewards": REWARDS, "probabilities": PROBABILITIES}
    with pytest.raises((ValueError, IndexError), match=message):
        lb.evaluate(**good | {"policy": always([0, 1], 3)} | bad)
