"""`Bandit` on very many arms, and over very many rounds."""

import time

import numpy as np
import psutil
from workloads import unit_arms

import linbandit_fast as lb

ARMS, USERS, STRETCH = 8, 10**5, 200_000


def test_top_k_of_a_million_arms(race):
    arms, rng = unit_arms(10**6, 64), np.random.default_rng(0)
    bandit, tastes = lb.Bandit(arms, seed=0), unit_arms(4, 64, seed=1)
    shown = np.tile(rng.choice(len(arms), 10**4, replace=False), 3)
    groups = rng.integers(len(tastes), size=len(shown))
    rewards = (arms[shown] * tastes[groups]).sum(axis=1) + 0.1 * rng.normal(size=len(shown))
    bandit.update_many(shown, rewards, [{"group": f"g{group}"} for group in groups])
    race(
        "Bandit.top_k(context, 10), 10⁶ × 64, of which 10⁴ were shown",
        lambda: bandit.top_k({"group": f"g{rng.integers(4)}"}, 10),
        {"a float32 BLAS scan": lambda: arms @ tastes[0]},
        target=2,
    )


def stretches(rounds):
    """Visits, each arm's chance of a click in each, and variates. `promo` first comes halfway."""
    rng = np.random.default_rng(0)
    favourites, arms = rng.integers(ARMS, size=USERS), np.arange(ARMS)
    for start in range(0, rounds, STRETCH):
        users, ages = rng.integers(USERS, size=STRETCH), rng.uniform(18, 80, STRETCH)
        promos = rng.integers(ARMS, size=STRETCH)
        chances = 0.2 + 0.1 * np.sin(ages[:, None] / 10 + arms)
        chances += 0.1 * (favourites[users, None] == arms)
        columns = {"user": map("u{}".format, users), "age": ages.tolist()}
        if start >= 10**6:
            columns["promo"] = map("p{}".format, promos)
            chances += 0.3 * (promos[:, None] == arms)
        visits = (
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        )
        yield visits, chances, rng.random(STRETCH)


def play(bandit, visits, chances, variates):
    """The arms chosen, and the nanoseconds of CPU time that each `select` and `update` took."""
    clock, arms, times = time.thread_time_ns, np.empty(STRETCH, int), np.empty((STRETCH, 2))
    for now, visit in enumerate(visits):
        start = clock()
        arms[now] = arm = bandit.select(visit)
        times[now, 0] = clock() - start
        click = float(variates[now] < chances[now, arm])
        start = clock()
        bandit.update(arm, click, visit)
        times[now, 1] = clock() - start
    return arms, times


def test_two_million_rounds(note):
    note("2 × 10⁶ rounds of Bandit with 10⁵ ids, where a new field comes halfway:")
    note("| Rounds | Regret per round | µs a round | MB of the process |")
    bandit, regrets, timings = lb.Bandit(ARMS, seed=0), [], []
    for visits, chances, variates in stretches(2 * 10**6):
        arms, times = play(bandit, visits, chances, variates)
        regrets.append(np.mean(chances.max(axis=1) - chances[np.arange(STRETCH), arms]))
        timings += [times] * (len(regrets) <= 5)
        cost, size = times.sum(axis=1).mean() / 1e3, psutil.Process().memory_info().rss / 1e6
        note(f"| {len(regrets) * STRETCH:,} | {regrets[-1]:.4f} | {cost:.1f} | {size:.0f} |")

    # The run repeats exactly, so the shorter of a call's two times leaves out hiccups.
    again = lb.Bandit(ARMS, seed=0)
    times = np.minimum(
        np.vstack(timings), np.vstack([play(again, *s)[1] for s in stretches(10**6)])
    )
    longest = times.max() / np.median(times.sum(axis=1))
    note(f"The longest call in 10⁶ rounds took {longest:.0f} median rounds (target: under 200)")

    means = np.array([bandit.predict({"age": 40, "promo": f"p{arm}"})[0] for arm in range(ARMS)])
    lift = (np.diag(means) - np.diag(np.roll(means, 1, axis=0))).mean()
    note(f"The late field adds 0.3 to an arm's chance, and Bandit has learnt {lift:.2f}")
    assert lift > 0.2
    assert regrets[4] <= regrets[0] and regrets[9] <= regrets[5]
