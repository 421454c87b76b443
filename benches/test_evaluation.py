"""`evaluate`: its coverage and error where the truth is known, its agreement with obp, its cost."""

import copy
import importlib
import sys
import time
import tracemalloc
import types
from itertools import product

import numpy as np
import open_bandit
import pandas as pd
import pytest

import linbandit_fast as lb

LOGS, ROWS, DELTA = 200, 2000, 0.05
TABLES = {
    "shuttle": ("shuttle.csv.gz", "class", 0),
    "adult": ("adult.csv.gz", "relationship", 0),
    "mushroom": ("mushroom.data", 0, None),
}
KINDS = ["uniform logger", "learning logger", "rare clicks"]


def labelled(data, name):
    """Features, and for each row and label whether it is right."""
    file, label, header = TABLES[name]
    frame = pd.read_csv(data / file, header=header)
    labels, features = frame.pop(label), pd.get_dummies(frame).to_numpy(float)
    problem = lb.ContextualProblem.from_labels(features, labels)
    return problem.contexts, problem.means


def uniform_log(features, means, rows, rng):
    cases, arms = rng.integers(len(means), size=rows), rng.integers(means.shape[1], size=rows)
    rewards = (rng.random(rows) < means[cases, arms]).astype(float)
    return arms, rewards, np.full(rows, 1 / means.shape[1]), features[cases]


def learning_log(features, means, rows, rng):
    logger, log = lb.DisjointLinTS(means.shape[1], features.shape[1], seed=rng), []
    for case in rng.integers(len(means), size=rows):
        arm, probability = logger.decide(features[case], floor=0.2, draws=16)
        logger.update(arm, means[case, arm], features[case])
        log.append((arm, means[case, arm], probability, features[case]))
    return [np.array(column) for column in zip(*log, strict=True)]


def worth(policy, features, means, cases):
    return means[cases, policy.select_many(features[cases])].mean()


def worth_while_learning(policy, log, features, means, rng):
    """Each policy on the way is tried on four new cases, for a standard error under 0.006."""
    policy, scores = copy.deepcopy(policy), []
    for arm, reward, _, context in zip(*log, strict=True):
        scores.append(worth(policy, features, means, rng.integers(len(means), size=4)))
        policy.update(arm, reward, context)
    return np.mean(scores)


@pytest.mark.filterwarnings("ignore:poor overlap")
@pytest.mark.parametrize(("table", "kind"), [*product(TABLES, KINDS), ("shuttle", "learn=True")])
def test_coverage_and_error(table, kind, data, note):
    rng = np.random.default_rng(0)
    features, means = labelled(data, table)
    learn = kind == "learn=True"
    policy = (lb.DisjointLinUCB if learn else lb.DisjointLinTS)(
        means.shape[1], features.shape[1], seed=0
    )
    if not learn:
        arms, rewards, _, contexts = uniform_log(features, means, 500, rng)
        policy.update_many(arms, rewards, contexts)
    if kind == "rare clicks":
        means = 0.005 + 0.045 * means
    truth = worth(policy, features, means, np.arange(len(means)).repeat(300_000 // len(means)))

    results = []
    for _ in range(LOGS):
        make = learning_log if kind == "learning logger" else uniform_log
        log = make(features, means, 5000 if kind == "rare clicks" else ROWS, rng)
        if learn:
            truth = worth_while_learning(policy, log, features, means, rng)
        found = lb.evaluate(
            policy, *log[:3], contexts=log[3], learn=learn, reward_range=(0, 1), seed=rng
        )
        low, high = found.interval
        errors = np.array([found.ips, found.snips, found.doubly_robust]) - truth
        results.append([low <= truth <= high, high - low, *errors**2])
    covered, width, *squares = np.mean(results, axis=0)
    ips, snips, robust = np.sqrt(squares)
    note(
        f"{table}, {kind}: truth {truth:.3f}, covered {covered:.1%}, width {width:.3f}; root mean "
        f"square error of IPS {ips:.4f}, SNIPS {snips:.4f}, doubly robust {robust:.4f}"
    )
    assert covered >= 1 - DELTA


def slate_log(rows, rng, rates, attention):
    """From a logger that learns. One draw decides a slate's clicks, so they are not independent."""
    logger, log = lb.GaussianTS(len(rates), seed=rng), []
    for luck in rng.random(rows):
        slate, chances = logger.decide(floor=0.3, draws=16, k=len(attention))
        logger.update_many(slate, clicks := luck < rates[slate] * attention)
        log.append((slate, clicks, chances))
    return [np.array(column) for column in zip(*log, strict=True)]


@pytest.mark.filterwarnings("ignore:poor overlap")
def test_coverage_on_slates(note):
    rng, rates, attention = np.random.default_rng(0), np.linspace(0.1, 0.8, 8), [1, 0.7, 0.4]
    slate, other = [7, 5, 3], [7, 6, 0]
    policy, baseline = (np.tile(np.eye(8)[each], (1000, 1, 1)) for each in (slate, other))
    worth, lead = (
        np.mean(rates[slate] * attention),
        np.mean((rates[slate] - rates[other]) * attention),
    )
    covered = np.zeros((2, 2), int)
    for _ in range(LOGS):
        log = slate_log(1000, rng, rates, attention)
        for paired, guaranteed in product((0, 1), repeat=2):
            options = {
                "baseline": [None, baseline][paired],
                "reward_range": [None, (0, 1)][guaranteed],
            }
            low, high = lb.evaluate(policy, *log, **options).interval
            covered[paired, guaranteed] += low <= [worth, lead][paired] <= high
    for name, (approximate, guaranteed) in zip(["value", "difference"], covered, strict=True):
        note(
            f"slates, {name}: of {LOGS} intervals, {guaranteed} guaranteed and "
            f"{approximate} approximate cover"
        )
    assert covered[:, 1].min() >= (1 - DELTA) * LOGS


@pytest.mark.parametrize(("reward_range", "rows"), [(None, 1000), ((0, 1), 3000)])
def test_naming_the_winner(reward_range, rows, note):
    rng, means, paired, apart = np.random.default_rng(0), np.array([[0.6, 0.4, 0.4]]), 0, 0
    first, second = (np.tile([p, 0.7 - p, 0.3], (rows, 1)) for p in (0.425, 0.195))
    for _ in range(LOGS):
        *log, _ = uniform_log(np.zeros(1), means, rows, rng)
        one, other, lead = (
            lb.evaluate(policy, *log, baseline=baseline, reward_range=reward_range).interval
            for policy, baseline in [(first, None), (second, None), (first, second)]
        )
        paired, apart = paired + (lead[0] > 0), apart + (one[0] > other[1])
    kind = "guaranteed" if reward_range else "approximate"
    note(f"0.485 against 0.439, {rows:,} rows, {kind}: paired {paired}, apart {apart} of {LOGS}")
    assert paired > apart


def test_ips_and_snips_are_obps_on_the_open_bandit_sample(tmp_path, monkeypatch, note):
    wheel = open_bandit.fetch_wheel(tmp_path)
    monkeypatch.syspath_prepend(wheel)
    # These two estimators use torch in annotations alone, and nothing that `obp.ope` imports.
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(Tensor=type("Tensor", (), {})))
    monkeypatch.setitem(sys.modules, "obp.ope", package := types.ModuleType("obp.ope"))
    package.__path__ = [f"{wheel}/obp/ope"]
    obp = importlib.import_module("obp.ope.estimators")

    uniform, thompson = (open_bandit.read_log(wheel, name) for name in ("random", "bts"))
    for log, other in [(uniform, thompson), (thompson, uniform)]:
        items, places, clicks, probabilities = log
        policy = open_bandit.shares_by_place(other)
        given = {"reward": clicks, "action": items, "position": places - 1, "pscore": probabilities}
        given["action_dist"] = np.tile(policy.T, (len(items), 1, 1))
        theirs = [
            kind().estimate_policy_value(**given)
            for kind in (
                obp.InverseProbabilityWeighting,
                obp.SelfNormalizedInverseProbabilityWeighting,
            )
        ]
        ours = open_bandit.estimate(policy, log)
        gap = np.abs(np.subtract([ours.ips, ours.snips], theirs)).max()
        note(f"Open Bandit sample: IPS and SNIPS differ from obp's by at most {gap:.1e}")
        assert gap < 1e-9


def random_log(rows, n_arms, dim):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(10_000, dim))
    means = 1 / (1 + np.exp(features @ rng.normal(size=(dim, n_arms)) / dim**0.5))
    return uniform_log(features, means, rows, rng)


@pytest.mark.parametrize("given", ["(n,)", "(n, 10)", "(n, 10) and 32 features"])
def test_a_million_rows_of_arrays(given, note):
    *log, contexts = random_log(10**6, 10, 32)
    chances = np.random.default_rng(1).dirichlet(np.ones(10), 10**6)
    if given == "(n,)":
        chances = chances[np.arange(10**6), log[0]]
    started = time.process_time()
    lb.evaluate(
        chances, *log, contexts=contexts if "features" in given else None, reward_range=(0, 1)
    )
    note(f"evaluate, 10⁶ rows, chances {given}: {time.process_time() - started:.2f} s; target 2 s")


def test_a_row_against_a_select(race):
    arms, rewards, probabilities, contexts = random_log(20_000, 10, 32)
    policy = lb.DisjointLinTS(10, 32, seed=0)
    policy.update_many(arms[:1000], rewards[:1000], contexts[:1000])

    def selects():
        for context in contexts:
            policy.select(context)

    def evaluating():
        lb.evaluate(policy, arms, rewards, probabilities, contexts=contexts, reward_range=(0, 1))

    work = "evaluate, DisjointLinTS 10 × 32, 20,000 rows"
    race(work, evaluating, {"a select for each row": selects}, target=0.1, rounds=5, calls=1)


def test_memory_against_the_number_of_arms(note):
    for n_arms in (10, 1000):
        *log, contexts = random_log(50_000, n_arms, 4)
        policy = lb.DisjointLinUCB(n_arms, 4)
        tracemalloc.start()
        lb.evaluate(policy, *log, contexts=contexts)
        peak = tracemalloc.get_traced_memory()[1]
        note(f"evaluate, 50,000 rows × {n_arms} arms: {peak / 1e6:.0f} MB")
        tracemalloc.stop()
