"""Campaigns with several goals, limits, ranges and descriptors, through the public functions."""

import time
import timeit
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
import real_tables
from test_campaigns import SEEDS, line, mean_and_error

import linbandit_fast as lb

suggest = lb.experiments.suggest


def replay(truth, hidden, choose, batches):
    """Which rows have been run after each batch. `choose` takes the table as it then stands."""
    done, history = np.zeros(len(truth), dtype=bool), []
    for _ in range(batches):
        done[choose(truth.assign(**{name: truth[name].where(done) for name in hidden}), done)] = (
            True
        )
        history.append(done.copy())
    return history


def area(points, corner):
    """The hypervolume of two goals above `corner`."""
    x, y = np.maximum(points - corner, 0)[np.argsort(-points[:, 0])].T
    return x @ np.diff(np.maximum.accumulate(y), prepend=0)


@pytest.mark.parametrize(
    ("name", "smaller", "target"),
    [("yield_and_cost.csv", ["cost"], "14, 5"), ("conversion_and_selectivity.csv", [], "9, 1")],
)
def test_the_hypervolume_that_is_missed(note, name, smaller, target):
    truth = real_tables.read(name, keep_default_na=False)
    first, second = goals = list(truth)[-2:]
    hidden, signs = (
        [g for g in goals if g not in smaller],
        [-1 if g in smaller else 1 for g in goals],
    )

    def by_sum(table, done, seed):
        scores = ((table[goals] - table[goals][done].mean()) / table[goals][done].std()) @ signs
        table = table.drop(columns=goals).assign(sum=scores.where(done))
        return suggest(table, "sum", batch=8, seed=seed)["row"]

    methods = {
        "both goals": lambda t, _, s: suggest(t, goals, minimize=smaller, batch=8, seed=s)["row"],
        "weighted sum": by_sum,
        "first goal": lambda t, _, s: suggest(t, first, ignore=second, batch=8, seed=s)["row"],
        "random rows": lambda _, done, s: np.random.default_rng([s, done.sum()]).choice(
            np.flatnonzero(~done), 8, replace=False
        ),
    }
    points = truth[goals].to_numpy() * signs
    corner = np.median(points, axis=0)
    note(f"\n{name}: % of the hypervolume missed after 24 and 48 runs. Target: {target}.")
    # One unlucky campaign moves a mean of 30 by a point or more, so ours is also run on 120.
    trials = [(label, method, SEEDS) for label, method in methods.items()]
    for label, method, seeds in [*trials, ("both goals, 120 seeds", trials[0][1], range(300, 420))]:
        histories = [
            replay(truth, hidden, lambda *state, s=s, m=method: m(*state, s), 6) for s in seeds
        ]
        found = np.array([[area(points[done], corner) for done in h[2::3]] for h in histories])
        note(line(label, *map(mean_and_error, 100 - 100 * found.T / area(points, corner))))


@pytest.mark.parametrize(
    ("options", "batches", "holds", "target"),
    [
        ({"batch": 8, "at_most": {"cost": 0.04}}, 6, lambda runs: runs["cost"].max() <= 0.04, 90),
        (
            {"batch": 24, "same": "temperature", "ignore": "cost"},
            2,
            lambda runs: runs["temperature"].nunique() == 1,
            92,
        ),
    ],
    ids=["limit", "plates"],
)
def test_the_best_yield_under_a_constraint(note, options, batches, holds, target):
    truth, bests = real_tables.read("yield_and_cost.csv"), []
    for seed in SEEDS:

        def choose(table, _, seed=seed):
            runs = suggest(table, "yield", seed=seed, **options)
            assert holds(runs)
            return runs["row"]

        bests.append(truth["yield"][replay(truth, ["yield"], choose, batches)[-1]].max())
    note(line(f"best yield of 48 runs, {options}", mean_and_error(bests), f"target {target}"))


def hartmann(x):
    """The six-dimensional test function of Dixon and Szegő (1978), as a share of its maximum."""
    a = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    p = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    return (
        np.exp(-np.sum(a * (x[:, None] - np.divide(p, 1e4)) ** 2, axis=2))
        @ [1, 1.2, 3, 3.2]
        / 3.32237
    )


def test_ranges_on_hartmann_6(note):
    vary, bests = dict.fromkeys("abcdef", (0, 1)), []
    for seed in SEEDS[:20]:
        x = np.empty((0, 6))
        for _ in range(20):
            past = pd.DataFrame(x, columns=[*vary]).assign(y=hartmann(x))
            x = np.vstack([x, suggest(past, "y", batch=5, vary=vary, seed=seed)[[*vary]]])
        bests.append(hartmann(x).max())
    spread = f"from {min(bests):.1%} to {max(bests):.1%}"
    note(line("Hartmann-6 after 100 runs", f"median {np.median(bests):.1%}", spread, "target 95%"))


def test_an_earlier_campaign(note):
    """Each aryl halide in turn is the new campaign, after 48 random runs on another."""
    table = real_tables.load("aryl amination")[0].assign(y=real_tables.load("aryl amination")[2])
    halide = next(name for name in table if "halide" in name.lower())
    parts = [part.drop(columns=halide) for _, part in table.groupby(halide)]
    regrets = {"alone": [], "with the earlier rows": []}
    for seed in SEEDS:
        new, old = (parts[i] for i in np.random.default_rng(seed).permutation(len(parts))[:2])
        earlier = old.sample(48, random_state=seed).assign(campaign="old")
        for rows, found in zip([earlier[:0], earlier], regrets.values(), strict=True):

            def choose(table, _, rows=rows, seed=seed):
                both = pd.concat([table.assign(campaign="new"), rows], ignore_index=True)
                return suggest(both, "y", batch=5, seed=seed)["row"]

            best = new["y"][replay(new, ["y"], choose, 2)[-1]].max()
            found.append(100 * (new["y"].max() - best) / (new["y"].max() - new["y"].mean()))
    for label, found in regrets.items():
        note(line(f"regret after 10 runs, {label}", mean_and_error(found)))


def seconds(call):
    return min(timeit.repeat(call, timer=time.process_time, number=1, repeat=5))


def test_descriptors(note):
    names = real_tables.read("direct_arylation.csv").drop(columns="entry")
    ligands = real_tables.read("ligand_descriptors.csv.gz").set_index("ligand_SMILES")
    best, mean, times = names["yield"].max(), names["yield"].mean(), []
    for label, truth in {
        "names": names,
        "descriptors": names.join(ligands, on="Ligand_SMILES").copy(),
    }.items():
        regrets = []
        for seed in SEEDS:
            history = replay(
                truth,
                ["yield"],
                lambda t, _, s=seed: suggest(t, "yield", batch=5, seed=s)["row"],
                10,
            )
            regrets.append(
                [
                    100 * (best - names["yield"][done].max()) / (best - mean)
                    for done in history[4::5]
                ]
            )
        table = truth.assign(**{"yield": truth["yield"].where(history[-1])})
        times.append(seconds(lambda table=table: suggest(table, "yield", batch=5)))
        note(
            line(
                f"regret after 25 and 50 runs, {label}", *map(mean_and_error, np.transpose(regrets))
            )
        )
    note(line("a call with descriptors", f"{times[1] / times[0]:.1f}× as long", "target 3×"))
    factors = lb.experiments.explain(table, "yield").factors.index
    assert (len(factors), factors[0]) == (5, "Ligand_SMILES")


@pytest.mark.parametrize("rows", [4000, 149_361])
def test_the_cost_of_three_goals(note, rows):
    table = real_tables.proteins().sample(rows, random_state=0, ignore_index=True)
    table = table.assign(b=table["p1"].map(ord) + table["fitness"], c=table["p2"].map(ord) * 1.0)
    table.loc[50:, ["fitness", "b", "c"]] = np.nan
    one, three = (
        partial(suggest, table, goals, batch=8) for goals in ("fitness", ["fitness", "b", "c"])
    )
    ratio = seconds(three) / seconds(one)
    tracemalloc.start()
    three()
    memory = f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
    tracemalloc.stop()
    note(line(f"three goals, {rows:,} rows", f"{ratio:.1f}× one", memory, "target 5× and 1 GB"))
