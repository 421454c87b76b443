"""`Bandit`s, whose arms are ids and whose contexts are records."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest

import linbandit_fast as lb

IDS, ROWS = ["tea", "ice", 7], 400
RNG = np.random.default_rng(0)
CONTEXTS = [{"sky": sky, "hour": 12.5} for sky in RNG.choice(["rain", "sun"], ROWS).tolist()]
BEST = ["tea" if context["sky"] == "rain" else "ice" for context in CONTEXTS]
ARMS = [IDS[number] for number in RNG.integers(3, size=ROWS)]
REWARDS = RNG.normal([arm == best for arm, best in zip(ARMS, BEST, strict=True)], 0.05)
LOG = ARMS, REWARDS, np.full(ROWS, 1 / 3)


def trained(ids=IDS):
    bandit = lb.Bandit(ids, seed=0)
    for context, best in list(zip(CONTEXTS, BEST, strict=True))[:100]:
        bandit.update_many(ids, [arm == best for arm in ids], [context] * len(ids))
    return bandit


@pytest.mark.parametrize("form", [list, pd.DataFrame, pl.DataFrame])
def test_records_serve_the_policy_and_the_reward_model(form):
    found = lb.evaluate(trained(), *LOG, contexts=form(CONTEXTS), seed=0)
    assert found.ips == pytest.approx(3 * np.mean(REWARDS * (REWARDS > 0.5)), abs=0.03)
    assert found.value == pytest.approx(1, abs=0.03)
    assert np.ptp(found.interval) < 0.06


def test_a_baseline_may_order_its_arms_otherwise_or_lack_some_or_number_them():
    for baseline, worth in [
        (trained(IDS[::-1]), 1),
        (lb.Bandit([7]), 0),
        (lb.Uniform(3), 1 / 3),
        ("logged", REWARDS.mean()),
    ]:
        found = lb.evaluate(trained(), *LOG, contexts=CONTEXTS, baseline=baseline, seed=0)
        assert found.value == pytest.approx(1 - worth, abs=0.05)


def test_ints_are_row_numbers_beside_a_policy_that_numbers_its_arms():
    arms = np.arange(300) % 3
    found = lb.evaluate(lb.Bandit([2]), arms, arms, [1 / 3] * 300, baseline=lb.Uniform(3))
    assert found.ips == pytest.approx(2 - 1)


@pytest.mark.parametrize("among", [[7, "gone"], [[7, "gone"]] * ROWS, np.array([[7]] * ROWS)])
def test_among_lists_ids_and_may_have_some_that_the_policy_lacks(among):
    found = lb.evaluate(trained(), *LOG, contexts=CONTEXTS, among=among)
    assert found.snips == pytest.approx(REWARDS[[arm == 7 for arm in ARMS]].mean())


def test_a_new_bandit_learns_from_the_log_and_is_not_changed():
    bandit = lb.Bandit(["tea", "ice"], seed=0)
    before = copy.deepcopy(bandit).predict(CONTEXTS[0])
    assert 0.85 < lb.evaluate(bandit, *LOG, contexts=CONTEXTS, learn=True, seed=0).value < 1.02
    assert np.array_equal(bandit.predict(CONTEXTS[0]), before)


@pytest.mark.parametrize("contexts", [CONTEXTS, None, [None] * ROWS])
def test_slates_of_ids(contexts):
    slates = [[IDS[n] for n in RNG.permutation(3)[:2]] for _ in range(ROWS)]
    rewards = np.array([[first == "ice", 0.5 * (second == 7)] for first, second in slates])
    bandit = lb.Bandit(IDS, seed=0)
    bandit.update_many(IDS * 200, [0, 1, 0.5] * 200)
    found = lb.evaluate(bandit, slates, rewards, np.full((ROWS, 2), 1 / 3), contexts=contexts)
    assert found.value == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"policy": lb.Bandit(["7"])}, "none of the log's arms"),
        ({"among": ["gone"]}, "among must name one of the arms of policy"),
        ({"among": [True, False, True]}, "cannot be a mask"),
        ({"arms": [1.0] * ROWS}, "strings or ints"),
        ({"contexts": [*CONTEXTS[1:], {"hour": "noon"}]}, "row 399 of the log: .*'hour'"),
    ],
)
def test_bad_input_names_its_argument_and_row(bad, message):
    good = dict(zip(["arms", "rewards", "probabilities"], LOG, strict=True), contexts=CONTEXTS)
    with pytest.raises((ValueError, TypeError), match=message):
        lb.evaluate(**good | {"policy": trained()} | bad)
