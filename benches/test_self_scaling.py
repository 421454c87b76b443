"""What the self-scaling model earns on real tasks beside other libraries, and what it costs."""

import time

import numpy as np
import peers
import pytest
import tasks
from baselines import NumPyLinTS
from workloads import rounds, size, unit_arms

import linbandit_fast as lb

SEEDS = range(5)


def our(rule, **settings):
    return lambda task, seed: tasks.ours(task, rule, seed, **settings)


# Each has a way to build it, a delay for its rewards, and a target for its mean.
ENTRANTS = {
    "LinUCB": (our("LinUCB"), 0, 22),
    "LinTS": (our("LinTS"), 0, 28),
    "LinUCB, 200 rounds late": (our("LinUCB"), 200, 29),
    "bayesianbandits": (peers.BayesianBanditsOnTask, 0, None),
    "vowpalwabbit": (peers.VowpalWabbitOnTask, 0, None),
}


def test_regret_on_real_tasks(data, note):
    note("Regret with no settings, as a percentage of uniform play's, over five seeds:")
    note(f"| Task | {' | '.join(ENTRANTS)} |")
    shares = []
    for make_task in tasks.TASKS:
        task = make_task(data)
        shares.append(
            [
                [tasks.regret_share(task, build(task, seed), seed, delay) for seed in SEEDS]
                for build, delay, _ in ENTRANTS.values()
            ]
        )
        note(f"| {make_task.__name__} | {' | '.join(f'{x:.1f}' for x in np.mean(shares[-1], 1))} |")
    by_seed = np.mean(shares, axis=0)
    cells = [
        f"{each.mean():.1f} ± {each.std(ddof=1) / len(SEEDS) ** 0.5:.1f}"
        + f" (target {most})" * bool(most)
        for each, (*_, most) in zip(by_seed, ENTRANTS.values(), strict=True)
    ]
    note(f"| mean | {' | '.join(cells)} |")
    assert by_seed[0].mean() <= ENTRANTS["LinUCB"][2] and by_seed[1].mean() <= ENTRANTS["LinTS"][2]


@pytest.mark.parametrize("rule", ["LinUCB", "LinTS"])
def test_no_mushroom_run_locks_onto_one_arm(data, note, rule):
    task = tasks.mushroom(data)
    shares = [tasks.regret_share(task, our(rule)(task, seed), seed) for seed in range(40)]
    note(f"Mushroom, {rule}: the worst of 40 runs has {max(shares):.1f}% (target 40)")
    assert max(shares) < 40


@pytest.mark.parametrize(
    ("means", "horizon", "runs"), [([0.6, 0.4], 5000, 1000), ([0.03] + [0.01] * 9, 50_000, 100)]
)
def test_linucb_shuts_no_arm_out(note, means, horizon, runs):
    means, shut_out = np.array(means), {}
    for exploration in None, 1:
        shut_out[exploration] = 0
        for seed in range(runs):
            policy = lb.LinUCB(np.eye(len(means)), exploration=exploration, seed=seed)
            pulled = policy._play(means, np.random.default_rng(seed).random(horizon), True)
            shut_out[exploration] += np.mean(pulled == 0) < 0.02
    note(
        f"Clicks at {means[0]:.0%} against {means[1]:.0%}: LinUCB shuts the best arm out in "
        f"{shut_out[None]} of {runs:,} runs, and at one width in {shut_out[1]}"
    )
    assert shut_out[None] <= runs / 100


@pytest.mark.parametrize(
    ("n_arms", "dim", "noise_sd"), [(1000, 10, 1), (200, 8, 0.3), (100, 5, 0.1)]
)
def test_the_price_of_not_knowing_the_scales(note, n_arms, dim, noise_sd):
    def problem(seed):
        return lb.problems.sphere(n_arms, dim, noise=f"gaussian:sd={noise_sd}", seed=seed)

    told = f"lints:noise_sd={noise_sd},prior_sd={dim**-0.5}"
    runs = lb.simulate(problem, ["lints:auto=true", told], horizon=10_000, runs=50).to_frame()
    auto, fixed = runs.groupby("policy", sort=False)["regret"].mean()
    note(f"sphere({n_arms}, {dim}), σ = {noise_sd}: {auto / fixed:.2f}× the regret (target 1.3)")


def test_a_default_round(race):
    arms = unit_arms(100, 8)
    ours, theirs = (rounds(each, arms, 1) for each in (lb.LinTS(arms, seed=0), NumPyLinTS(arms, 1)))
    race("LinTS with no settings, 100 × 8", ours, {"NumPy": theirs}, target=8)


@pytest.mark.parametrize("kind", [lb.LinTS, lb.LinUCB])
@pytest.mark.parametrize(("n_arms", "dim"), [(100, 8), (10**5, 64)])
def test_cost_on_a_catalogue(race, kind, n_arms, dim):
    arms = lb.ArmSet(unit_arms(n_arms, dim))

    def run(**settings):
        return lambda: rounds(kind(arms, exploration=1, seed=0, **settings), arms.features, 1, 5000)

    work = f"5,000 rounds of self-scaling {kind.__name__}, {size(n_arms, dim)}"
    fixed = {"unit scales": run(auto=False), "the true scales": run(prior_sd=dim**-0.5)}
    race(work, run(), fixed, target=0.5, rounds=3, calls=1)


@pytest.mark.parametrize("rule", ["LinTS", "LinUCB"])
def test_cost_on_wide_contexts(data, race, rule):
    task = tasks.banking(data)
    task.rounds = 5000

    def run(**settings):
        return lambda: tasks.regret_share(task, our(rule, exploration=1, **settings)(task, 0), 0)

    work = f"5,000 rounds of self-scaling Disjoint{rule}, 8 × 384"
    race(work, run(), {"unit scales": run(auto=False)}, target=1 / 3, rounds=1, calls=1)


@pytest.mark.parametrize(("n_arms", "dim"), [(1, 64), (1, 384), (8, 384), (1, 1024)])
def test_the_longest_pause(note, n_arms, dim):
    policy, rng, longest = lb.DisjointLinTS(n_arms, dim), np.random.default_rng(0), 0
    for pull, context in enumerate(rng.normal(size=(max(5000, 2 * dim), dim))):
        start = time.perf_counter()
        policy.update(pull % n_arms, context[0] + rng.normal(), context)
        longest = max(longest, time.perf_counter() - start)
    note(f"The longest refit of {n_arms} × {dim} features: {1000 * longest:.1f} ms")
