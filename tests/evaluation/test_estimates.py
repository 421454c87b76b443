"""The estimates and their intervals, against closed forms and logs whose truth is known."""

import math
import pickle
import re

import numpy as np
import pytest
from scipy import optimize, stats

import linbandit_fast as lb
from linbandit_fast._evaluation import reward_models
from linbandit_fast._evaluation.intervals import lower_bound

MEANS = np.array([0.1, 0.5, 0.9])


def log_of(chances, rows, seed, means=MEANS):
    rng = np.random.default_rng(seed)
    arms = rng.choice(len(chances), rows, p=chances)
    return arms, (rng.random(rows) < means[arms]).astype(float), np.take(chances, arms)


def test_ips_snips_and_the_effective_size_by_hand():
    # The weights are 2, 0.5, 0 and 1.
    log = [0, 1, 2, 0], [1, 4, 9, 3], [0.25, 0.5, 0.1, 0.5]
    logged = lb.evaluate([0.5, 0.25, 0, 0.5], *log)
    whole = lb.evaluate([[0.5, 0.25, 0.25]] * 2 + [[0.5, 0.5, 0]] * 2, *log)
    for found in (logged, whole):
        assert (found.ips, found.snips) == pytest.approx((7 / 4, 7 / 3.5))
        assert found.effective_size == pytest.approx(3.5**2 / 5.25)
    assert (logged.doubly_robust, logged.value) == (None, logged.snips)
    assert whole.value == whole.doubly_robust != whole.snips


def test_a_probability_may_pass_1_by_rounding():
    assert lb.evaluate([1.0, 1.0], [0, 0], [1, 3], [1 + 3e-15] * 2).value == pytest.approx(2)


def test_one_axis_means_rows_even_when_they_are_as_many_as_arms():
    assert lb.evaluate([0.25, 0.75], [1, 0], [1, 0], [0.5, 0.5]).ips == 0.25


def test_the_logger_itself_gets_the_normal_interval_of_a_fair_coin():
    rewards, halves = np.arange(500) % 2, np.full(500, 0.5)
    found = lb.evaluate(halves, [0] * 500, rewards, halves, delta=0.1)
    assert found.interval == pytest.approx(stats.norm.interval(0.9, 0.5, stats.sem(rewards)))
    assert found.effective_size == pytest.approx(500)


@pytest.mark.parametrize("clicks", [1, 3, 30])
def test_the_far_end_for_rare_clicks_is_wilsons(clicks):
    rewards, ones = np.arange(10_000) < clicks, np.ones(10_000)
    wilson = stats.binomtest(clicks, 10_000).proportion_ci(method="wilson").high
    high = lb.evaluate(ones, [0] * 10_000, rewards, ones).interval[1]
    low = lb.evaluate(ones, [0] * 10_000, ~rewards, ones).interval[0]
    assert [high, 1 - low] == pytest.approx([wilson] * 2, rel=1e-3)


@pytest.mark.filterwarnings("ignore:poor overlap")
@pytest.mark.parametrize("form", ["a policy", "chances of the logged arms"])
def test_one_arm_of_many_with_rare_clicks_is_covered_and_never_by_a_point(form):
    policy, covered = lb.Uniform(80), 0
    for seed in range(200):
        arms, *rest = log_of(np.full(80, 1 / 80), 10_000, seed, np.full(80, 0.004))
        if form == "a policy":
            low, high = lb.evaluate(policy, arms, *rest, among=[7]).interval
        else:
            low, high = lb.evaluate(arms == 7, arms, *rest).interval
        assert 0 <= low < high < 0.2
        covered += low <= 0.004 <= high
    assert covered >= 185


def test_rewards_that_are_all_equal_bound_nothing():
    found = lb.evaluate(lb.Uniform(2), [0, 1] * 100, [0] * 200, [0.5] * 200)
    assert (found.value, found.interval) == (0, (-math.inf, math.inf))


@pytest.mark.filterwarnings("ignore:poor overlap")
@pytest.mark.parametrize("reward_range", [(0, 1), None])
def test_the_value_lies_within_the_rewards_and_its_interval(reward_range):
    beyond = 0
    for seed in range(20):
        log = log_of([0.499, 0.499, 0.002], 1000, seed)
        found = lb.evaluate(lb.Uniform(3), *log, among=[2], reward_range=reward_range)
        assert 0 <= found.interval[0] <= found.value <= found.interval[1] <= 1
        beyond += found.doubly_robust > 1
    assert beyond


def test_the_lower_bound_is_where_the_mixture_reaches_its_level():
    values = np.random.default_rng(0).exponential(0.4, 60)
    guesses = [0] + [min(values[:t].mean(), 1) for t in range(1, 60)]
    stakes = {2.0**-k: max(k - 9, 1) ** -2 for k in range(1, 19)}

    def mixture(mean):
        return sum(
            stake
            * math.prod(
                (1 + bet * (x - g)) / math.exp(bet * (mean - g))
                for x, g in zip(values, guesses, strict=True)
            )
            for bet, stake in stakes.items()
        ) / sum(stakes.values())

    expected = optimize.brentq(lambda mean: mixture(mean) - 1 / 0.03, 0, 1)
    assert lower_bound(values, 0.03) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:poor overlap")
@pytest.mark.parametrize("means", [MEANS, MEANS / 30], ids=["common", "rare"])
def test_both_intervals_hold_where_a_few_rows_carry_the_estimate(means):
    # The target's one arm is logged about three times.
    truth, covered = means[2], []
    for seed in range(60):
        arms, *rest = log_of([0.5, 0.49, 0.01], 300, seed, means)
        found = [lb.evaluate(arms == 2, arms, *rest, reward_range=r) for r in [(0, 1), None]]
        covered.append([each.interval[0] <= truth <= each.interval[1] for each in found])
    guaranteed, approximate = np.mean(covered, axis=0)
    assert guaranteed >= 0.95
    assert approximate >= 0.95


def test_the_guarantee_is_for_the_average_when_rewards_drift_and_is_not_much_wider():
    rng = np.random.default_rng(0)
    drift, ones = np.linspace(0.9, 0.1, 3000), np.ones(3000)
    for _ in range(20):
        log = np.zeros(3000, int), rng.random(3000) < drift, ones
        low, high = lb.evaluate(ones, *log, reward_range=(0, 1)).interval
        assert low <= 0.5 <= high
        assert high - low < 2 * np.ptp(lb.evaluate(ones, *log).interval)


@pytest.mark.parametrize("reward_range", [(0, 1), None])
def test_both_intervals_hold_when_the_logger_never_pulls_an_arm(reward_range):
    log = log_of([0.5, 0.5, 0], 2000, 0)
    with pytest.warns(UserWarning, match=r"weights average 0\.6.*higher `floor`") as caught:
        found = lb.evaluate(np.full((2000, 3), 1 / 3), *log, reward_range=reward_range)
    assert found.interval[0] <= MEANS.mean() <= found.interval[1]
    assert caught[0].filename == __file__


def test_few_effective_rows_are_a_warning_even_when_there_are_none():
    with pytest.warns(UserWarning, match="the 3 rows count as only 0"):
        found = lb.evaluate([0, 0, 0], [0, 0, 0], [1, 2, 3], [1, 1, 1], reward_range=(0, 5))
    assert (found.ips, found.interval) == (0, (0, 5))
    assert math.isnan(found.value)
    assert "nan" in str(found)


@pytest.mark.parametrize("reward_range", [None, (0, 1)])
def test_estimates_follow_the_rewards_units(reward_range):
    arms, rewards, probabilities = log_of([0.4, 0.3, 0.3], 400, 0)
    target = np.tile(np.float32([0.1, 0.2, 0.7]), (400, 1))
    plain = lb.evaluate(target, arms, rewards, probabilities, reward_range=reward_range)
    moved = reward_range and (1e6, 1e6 + 50)
    found = lb.evaluate(target, arms, 1e6 + 50 * rewards, probabilities, reward_range=moved)
    back = (np.array([found.value, found.snips, *found.interval]) - 1e6) / 50
    assert back == pytest.approx([plain.value, plain.snips, *plain.interval])


def contextual_log(shape, rows, seed):
    """A uniform log of 4 arms with linear means, and the best policy's chances and worth."""
    rng = np.random.default_rng(seed)
    theta = np.array([[1, 0, -1, 2], [0, 1, 1, -2]])
    if shape == "vectors":
        contexts = rng.normal(size=(rows, 2))
        means = 3 + contexts @ theta
    else:
        contexts = rng.normal(size=(rows, 4, 2))
        means = 3 + contexts @ theta[:, 3]
    arms = rng.integers(4, size=rows)
    rewards = rng.normal(means[np.arange(rows), arms], 0.1)
    contexts = 1e6 + 1000 * contexts
    return np.eye(4)[means.argmax(1)], (arms, rewards, [0.25] * rows), contexts, means.max(1).mean()


@pytest.mark.parametrize("shape", ["vectors", "candidates"])
def test_contexts_in_any_units_make_the_doubly_robust_estimate_the_most_precise(shape):
    errors = []
    for seed in range(15):
        policy, log, contexts, truth = contextual_log(shape, 1000, seed)
        found = lb.evaluate(policy, *log, contexts=contexts)
        errors.append(np.array([found.ips, found.snips, found.doubly_robust]) - truth)
    ips, snips, robust = np.sqrt(np.mean(np.square(errors), axis=0))
    assert robust < min(ips / 5, snips / 2)


def test_the_model_never_sees_the_row_that_it_predicts(monkeypatch):
    learnt = []

    def memorise(n_arms, pulls):
        learnt.extend(pulls.rows)
        return lambda rows: np.outer(np.isin(rows, pulls.rows), np.ones(n_arms))

    monkeypatch.setattr(reward_models, "_of_averages", memorise)
    found = lb.evaluate(np.tile([0.1, 0.2, 0.7], (91, 1)), *log_of([0.4, 0.3, 0.3], 91, 0))
    # A model that predicts 0 for every row that it has not seen leaves IPS.
    assert found.doubly_robust == pytest.approx(found.ips)
    assert sorted(learnt) == list(range(91))


def test_the_doubly_robust_estimate_is_unbiased_under_a_logger_that_learns():
    """A greedy logger makes each arm's average too low, which a model of all rows would inherit."""
    rng, values = np.random.default_rng(0), []
    for _ in range(200):
        rewards, sums, arms, probabilities = rng.normal(size=12), [0.0, 0.0], [], []
        for reward in rewards:
            greedy = rng.random() < 0.8
            arms.append(int((sums[1] > sums[0]) == greedy))
            probabilities.append(0.8 if greedy else 0.2)
            sums[arms[-1]] += reward
        values.append(lb.evaluate([[0.5, 0.5]] * 12, arms, rewards, probabilities).doubly_robust)
    assert abs(np.mean(values)) < 3 * stats.sem(values)


def test_the_printed_form_says_which_interval_it_has():
    arms, rewards, probabilities = log_of([0.2, 0.3, 0.5], 1500, 0)
    found = lb.evaluate(lb.Uniform(3), arms, rewards, probabilities, reward_range=(0, 1), delta=0.1)
    low, high = found.interval
    assert re.match(f"mean reward +{found.value:.3f}\n", str(found))
    assert f"90% interval    {low:.3f} to {high:.3f} (guaranteed)" in str(found)
    assert f"{found.effective_size:,.0f} of 1,500 rows" in str(found)
    assert pickle.loads(pickle.dumps(found)) == found
    assert "approximate" in str(lb.evaluate(lb.Uniform(3), arms, rewards, probabilities))


ORDERS = {"clicks first": lambda log: -log[1], "arm by arm": lambda log: log[0]}


def sorted_log(order, seed):
    log = log_of([0.25] * 4, 4000, seed, np.array([0.1, 0.2, 0.3, 0.4]))
    rows = np.argsort(ORDERS[order](log), kind="stable")
    return [column[rows] for column in log]


@pytest.mark.parametrize("reward_range", [None, (0, 1)])
@pytest.mark.parametrize("order", ORDERS)
def test_the_order_of_the_rows_does_not_matter(order, reward_range):
    last = np.tile([0, 0, 0, 1.0], (4000, 1))
    found = [lb.evaluate(last, *sorted_log(order, s), reward_range=reward_range) for s in range(40)]
    assert sum(each.interval[0] <= 0.4 <= each.interval[1] for each in found) >= 35
    assert np.mean([each.value for each in found]) == pytest.approx(0.4, abs=0.008)


@pytest.mark.parametrize("order", ORDERS)
def test_a_policy_is_not_let_learn_from_a_sorted_log(order):
    with pytest.raises(ValueError, match="order of the decisions"):
        lb.evaluate(lb.GaussianTS(4), *sorted_log(order, 0), learn=True)


def test_choices_between_two_arms_are_not_taken_for_chances_in_silence():
    log, chosen = log_of([0.5, 0.5], 400, seed=0), np.arange(400) % 2
    with pytest.warns(UserWarning, match="`chosen == arms`"):
        lb.evaluate(chosen, *log)
    agreed = chosen == log[0]
    assert lb.evaluate(agreed, *log).value == pytest.approx(log[1][agreed].mean())
