"""How well `Bandit` decides beside its rivals, and how long its whole runs take."""

import time
from functools import partial
from typing import NamedTuple

import numpy as np
import peers
import pytest
import tasks
import traffic
from traffic_players import Disjoint, VowpalWabbit, bandit

import linbandit_fast as lb


class Traffic(NamedTuple):
    make: object
    target: str
    seeds: int = 8
    rival_seeds: int = 2
    speed: float | None = 2


def table(name, most):
    return Traffic(lambda data, seed: traffic.labelled(data, name, seed), f"at most {most:,}")


# The first four targets are the published figures of Bayesian forests.
TRAFFIC = {
    "adult_income": table("adult_income", 1540),
    "magic": table("magic", 1490),
    "mushroom": table("mushroom", 54),
    "shuttle": table("shuttle", 107),
    "pendigits": table("pendigits", 657),
    "wall_robot": table("wall_robot", 256),
    "phoneme": table("phoneme", 880),
    "shelves": Traffic(traffic.Shelves, "at least 26.5% right", seeds=5),
    "films": Traffic(traffic.Films, "at least 16.2% clicks", 3, 1, speed=20),
    "films-100": Traffic(partial(traffic.Films, offered=100), "at least 8.05% clicks", 3, 1, None),
}


def summary(figures):
    error = f" ± {np.std(figures, ddof=1) / len(figures) ** 0.5:.2g}" if len(figures) > 1 else ""
    return f"{np.mean(figures):,.{1 + (np.mean(figures) < 30)}f}{error}"


def cpu_seconds(call, *args):
    start = time.process_time()
    return call(*args), time.process_time() - start


def run(make_player, task, seed):
    return task.play(player := make_player(task, seed)), player


@pytest.mark.parametrize("name", TRAFFIC)
def test_real_traffic(name, data, note, ratio):
    make, target, seeds, rival_seeds, speed = TRAFFIC[name]
    players = {"Bandit": bandit, "DisjointLinUCB": Disjoint, "vowpalwabbit": VowpalWabbit}
    figures, seconds, last = {key: [] for key in players}, dict.fromkeys(players, 0), {}
    for seed in reversed(range(seeds)):
        task = make(data, seed)
        for key in players if seed < rival_seeds else ["Bandit"]:
            (figure, last[key]), spent = cpu_seconds(run, players[key], task, seed)
            figures[key].append(figure)
            seconds[key] += (seed < rival_seeds) * spent / rival_seeds
    cells = [f"{key} {summary(each)} ({len(each)} seeds)" for key, each in figures.items()]
    note(f"{name}, target {target}: {', '.join(cells)}")
    work = f"a whole run of Bandit on {name}"
    ratio(work, "vowpalwabbit", seconds["Bandit"], seconds["vowpalwabbit"], speed)
    if name != "films-100":
        race_choices(name, task, last["Bandit"], last["vowpalwabbit"], ratio)


def race_choices(name, task, ours, theirs, ratio):
    """Choices alone, after a run. The rival's text is made beforehand."""
    contexts = task.contexts[-(10 if theirs.is_slate else 500) :]
    texts = [theirs.lines(context, task.arms) for context in contexts]
    predict = (theirs.slates if theirs.is_slate else theirs.single).predict
    sides = [(ours.select, contexts), (predict, texts)]
    laps = [[cpu_seconds(list, map(*side))[1] / len(contexts) for side in sides] for _ in range(5)]
    times = np.median(laps, axis=0).tolist()
    ratio(f"Bandit.select after {name}", "vowpalwabbit's predict", *times, 4)


class OnFields:
    """`Bandit`, given each of a vector's numbers as a field of its own."""

    def __init__(self, task, seed):
        self.bandit = lb.Bandit(task.means.shape[1], seed=seed)
        self.names = [f"x{column}" for column in range(task.contexts.shape[1])]

    def record(self, context):
        return dict(zip(self.names, context.tolist(), strict=True))

    def select(self, context):
        return self.bandit.select(self.record(context))

    def update(self, arm, reward, context):
        self.bandit.update(arm, reward, self.record(context))


def test_regret_where_the_context_is_a_vector(data, note):
    entrants = {
        "Bandit, on fields": OnFields,
        "Bandit, on one vector": lambda task, seed: lb.Bandit(task.means.shape[1], seed=seed),
        "DisjointLinUCB": lambda task, seed: tasks.ours(task, "LinUCB", seed),
        "vowpalwabbit": peers.VowpalWabbitOnTask,
    }
    note("Regret as a percentage of uniform play's, over five seeds. Banking is always one vector.")
    note("Bandit's target: under DisjointLinUCB's mean, and never 5 points above it.")
    note(f"| Task | {' | '.join(entrants)} |")
    rows = []
    for make in (each for each in tasks.TASKS if each is not tasks.aryl):
        task, builds = make(data), list(entrants.values())
        builds[0] = builds[make is tasks.banking]
        shares = [[tasks.regret_share(task, b(task, s), s) for s in range(5)] for b in builds]
        rows.append(np.mean(shares, axis=1))
        note(f"| {make.__name__} | {' | '.join(f'{x:.1f}' for x in rows[-1])} |")
    note(f"| mean | {' | '.join(f'{x:.1f}' for x in np.mean(rows, axis=0))} |")


def pulls_on_clicks(policy, rates, rounds, delay, seed):
    variates, arms = np.random.default_rng([seed, 2]).random(rounds).tolist(), []
    for now in range(rounds):
        arms.append(policy.select())
        if now >= delay:
            policy.update(arm := arms[now - delay], float(variates[now] < rates[arm]))
    return np.array(arms)


@pytest.mark.parametrize("delay", [0, 300])
@pytest.mark.parametrize("rates", [[0.6, 0.4], [0.2] + [0.1] * 9], ids=["2 arms", "10 arms"])
def test_regret_without_a_context(rates, delay, note):
    n, gaps = len(rates), max(rates) - np.array(rates)
    regret, shut_out = np.zeros(2), np.zeros(2, int)
    for seed in range(200):
        for side, policy in enumerate([lb.Bandit(n, seed=seed), lb.LinTS(np.eye(n), seed=seed)]):
            arms = pulls_on_clicks(policy, rates, 5000, delay, seed)
            regret[side] += gaps[arms].sum() / 200
            shut_out[side] += np.mean(arms[2500:] == 0) < 0.01
    note(
        f"{n} arms and no context, rewards {delay} rounds late, 200 seeds: Bandit's regret is "
        f"{regret[0]:.1f}, or {regret[0] / regret[1]:.2f}× LinTS's (target 1.5×)"
    )
    assert not shut_out[0], f"{shut_out[0]} seeds gave the best arm under 1% of the second half"
