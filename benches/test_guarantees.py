"""How often searches err with the noise left out, and how often they are rejected."""

import math
import warnings

import numpy as np
import pytest
import real_tables
from scipy import stats

import linbandit_fast as lb

DELTA, RUNS = 0.05, 100
METHODS = ["gap-elimination", "static-design", "rage", "lingape", "model-free"]
ARMS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.3, 0.3, 0.3]])


def at_most(share, runs):
    """The count that a true `share` passes in only one of a thousand tries."""
    return stats.binom.ppf(0.999, runs, share)


def near_miss(noise):
    """Every other arm is wrong by a hair, which leaves a rule the least room. Also epsilon."""
    if noise == "clicks":
        return lb.Problem.linear(ARMS, [0.302, 0.1, 0.1], noise="bernoulli"), 0.2
    theta = noise * np.array([6.01, 5, 5])
    return lb.Problem.linear(ARMS, theta, noise=f"gaussian:sd={noise}"), noise


@pytest.mark.parametrize("method", METHODS)
def test_errors_with_the_noise_left_out(method, note):
    # A study would offer LinGapE a prior of 1, whatever the scale.
    prior = ",prior_sd=none" * (method == "lingape")
    cells, learnt = [], f"{method}:noise_sd=none{prior}"
    known = f"{method}:noise_sd=1" + ",prior_sd=9.3" * (method == "lingape")  # that is ‖θ‖
    for seed, noise in enumerate([0.01, 1, 100, "clicks"]):
        problem, epsilon = near_miss(noise)
        specs = [learnt] + [known] * (noise == 1)
        result = lb.identify(problem, specs, epsilon=epsilon, runs=RUNS, seed=seed, progress=False)
        wrong, pulls = np.sum(~result.correct[learnt]), result.samples[learnt].mean()
        told = f" against {result.samples[known].mean():.0f} when told" if noise == 1 else ""
        cells.append(f"{noise}: {wrong} wrong, {pulls:.0f} pulls{told}")
        assert wrong <= DELTA * RUNS and np.sum(~result.stopped[learnt]) <= at_most(0.001, RUNS)
    note(f"{method} without noise_sd, of {RUNS} runs at each noise. {'; '.join(cells)}")


@pytest.mark.parametrize("noise", [0.01, 1, 100, "clicks"])
def test_phased_elimination_keeps_the_best_arm(noise):
    problem, lost = near_miss(noise)[0], 0
    for seed in range(RUNS):
        policy, rng = lb.PhasedElimination(ARMS, seed=seed), np.random.default_rng(seed)
        for _ in range(3):
            rows = policy.select_many(10**6)
            policy.update_many(rows, problem.noise.sample(problem.means[rows], rng))
        lost += 0 not in policy.survivors
    assert lost <= DELTA * RUNS


def test_noise_of_ten_left_out_and_understated(note):
    problem = lb.Problem.linear(np.eye(5), [50, 48, 47, 46, 45], noise="gaussian:sd=10")
    specs = {"learnt": "gap-elimination:noise_sd=none", "told 1": "gap-elimination:noise_sd=1"}
    with pytest.warns(lb.MisfitWarning):
        result = lb.identify(problem, specs, epsilon=0.5, runs=RUNS, progress=False)
    wrong, missed = np.sum(~result.correct["learnt"]), np.sum(result.stopped["told 1"])
    note(f"Noise of 10: {wrong} of {RUNS} wrong if left out; {missed} not rejected if called 1")
    assert wrong <= DELTA * RUNS and missed <= DELTA * RUNS


@pytest.mark.parametrize("noise_sd", [1, None])
def test_true_searches_are_seldom_rejected(noise_sd, note):
    """Their batches follow the errors so far, which is what misleads the usual test of fit."""
    rng, runs, rejected, usual = np.random.default_rng(0), 500, 0, 0
    arms = lb.ArmSet(ARMS)
    for _ in range(runs):
        search, errors = lb.GapElimination(arms, epsilon=1e-9, delta=1e-9, noise_sd=noise_sd), 0
        least = 1.0
        for _ in range(15):
            rows = np.r_[0:4, [np.argmin(errors)] * 2]
            with warnings.catch_warnings(action="ignore", category=lb.MisfitWarning):
                search.add_batch(rows, rewards := rng.normal(size=6))
            errors, least = errors + np.bincount(rows, rewards), min(least, search.lack_of_fit)
        rejected, usual = rejected + bool(search.rejected), usual + (least < 0.001)
    note(f"noise_sd={noise_sd}: {rejected} of {runs} rejected; lack_of_fit < 0.001 in {usual}")
    assert rejected <= at_most(0.001, runs)


@pytest.mark.parametrize("is_told", [True, False], ids=["told", "learnt"])
@pytest.mark.parametrize(
    ("name", "goal"),
    [
        ("aryl amination", {"best_possible": 100}),
        ("direct arylation", {"best_possible": 100}),
        *((name, {"top": 0.05}) for name in real_tables.REACTIONS),
    ],
)
def test_a_guarantee_without_a_model(note, name, goal, is_told):
    frame, _, truth = real_tables.load(name)
    arms, sd = lb.ArmSet(lb.tables.features(frame)), truth.std() / 10
    to_match = np.sort(truth)[-max(1, math.ceil(goal.get("top", 0) * len(truth)))]
    runs, errors, noise_sd = [], 0, sd if is_told else None
    for seed in range(300, 330):
        search = lb.ModelFreeSearch(arms, epsilon=5, noise_sd=noise_sd, **goal, seed=seed)
        rng, batches = np.random.default_rng([seed, 1]), 0
        while len(rows := search.next_batch(12)):
            search.add_batch(rows, rng.normal(truth[rows], sd))
            batches += 1
        runs.append(12 * batches)
        errors += bool(search.rejected) or to_match - truth[search.recommend()] > search.gap_bound
    note(
        f"{name}, {goal}, noise_sd {'given' if is_told else 'left out'}: median "
        f"{np.median(runs):g} runs, from {min(runs)} to {max(runs)}; {errors} errors"
    )
    assert errors <= DELTA * len(runs)
