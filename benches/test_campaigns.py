"""Campaigns replayed on measured tables. These count runs, where the other benchmarks time calls.

The model was checked on these tables while it was developed, with other seeds.
"""

import math
import time
import tracemalloc
from functools import cache

import gaussian_process
import numpy as np
import pytest
import real_tables
from one_goal import suggest

import linbandit_fast as lb
from linbandit_fast._models.interactions.batch_choice import spread_rows
from linbandit_fast._models.interactions.factors import FactorSpace

SEEDS = range(300, 330)


def methods(name):
    """Each takes the rewards so far, a size and a seed. `linear` is `suggest` with a formula."""
    frame, factors, _ = real_tables.load(name)
    features, scaled = lb.tables.features(frame).to_numpy(), gaussian_process.encode(factors)

    def stream(rewards, seed):
        return np.random.default_rng([seed, np.isfinite(rewards).sum()])

    @cache
    def first_linear_batch(size, seed):
        return suggest(factors, np.full(len(frame), np.nan), size, seed=seed, features=features)

    def linear(rewards, size, seed):
        if np.isnan(rewards).all():  # one that can span the rows is a design, which has no seed
            return first_linear_batch(size, 0 if size >= features.shape[1] else seed)
        return suggest(factors, rewards, size, seed=seed, features=features)

    return {
        "suggest": lambda rewards, size, seed: suggest(factors, rewards, size, seed=seed),
        "Gaussian process": lambda rewards, size, seed: gaussian_process.choose(
            scaled, rewards, size, stream(rewards, seed)
        ),
        "linear": linear,
        "random": lambda rewards, size, seed: stream(rewards, seed).choice(
            np.flatnonzero(np.isnan(rewards)), size, replace=False
        ),
    }


def campaign(method, truth, seed, *, batches, size, noise=0.0):
    """The best true value after each batch, and which results fell within twice `uncertainty`."""
    results = np.random.default_rng([seed, 1]).normal(truth, noise * truth.std())
    rewards, best, covered = np.full(len(truth), np.nan), [], []
    for _ in range(batches):
        batch = method(rewards, size, seed)
        rows = getattr(batch, "rows", batch)
        if rows is not batch and np.isfinite(batch.predicted).all():
            covered.extend(np.abs(results[rows] - batch.predicted) <= 2 * batch.uncertainty)
        rewards[rows] = results[rows]
        best.append(truth[np.isfinite(rewards)].max())
    return best, covered


def mean_and_error(values, digits=1):
    error = np.std(values, ddof=1) / math.sqrt(len(values))
    return f"{np.mean(values):.{digits}f} ± {error:.{digits}f}"


def line(*cells):
    return f"| {' | '.join(cells)} |"


@pytest.mark.parametrize(
    ("noise", "labels", "target"),
    [
        (0.0, ["suggest", "Gaussian process", "linear", "random"], "at most 22, 12, and 90%"),
        (0.5, ["suggest", "linear"], "under the linear model's"),
    ],
    ids=["exact", "noisy"],
)
def test_ten_batches_of_five(note, noise, labels, target):
    note(f"\nRegret after 25 and 50 runs, with noise of {noise:g} of the spread. Target: {target}.")
    note(line("Table", *labels, "Within twice `uncertainty`"))
    regrets, coverage = np.empty((len(real_tables.SEVEN), len(labels), len(SEEDS), 2)), []
    for name, regret in zip(real_tables.SEVEN, regrets, strict=True):
        truth, choosers, covered = real_tables.load(name)[2], methods(name), []
        for i, label in enumerate(labels):
            for j, seed in enumerate(SEEDS):
                best, hits = campaign(choosers[label], truth, seed, batches=10, size=5, noise=noise)
                regret[i, j] = 100 * (truth.max() - best[4::5]) / (truth.max() - truth.mean())
                covered += hits if label == "suggest" else []
        cells = [f"{early:.0f}, {late:.0f}" for early, late in regret.mean(axis=1)]
        note(line(name, *cells, f"{np.mean(covered):.0%}"))
        coverage += covered
    cells = [", ".join(map(mean_and_error, by_seed.T)) for by_seed in regrets.mean(axis=0)]
    note(line("Mean", *cells, f"{np.mean(coverage):.1%}"))


def spread_at_first(method, factors):
    """`method`, but with a first batch that is only spread out, and so differs with the seed."""
    space, none = FactorSpace(factors), np.empty(0, np.int64)

    def choose(rewards, size, seed):
        if np.isfinite(rewards).any():
            return method(rewards, size, seed)
        return spread_rows(space, np.arange(len(rewards)), none, size, np.random.default_rng(seed))

    return choose


def test_four_plates_on_all_of_gb1(note):
    (_, factors, truth), choosers = real_tables.load("GB1"), methods("GB1")
    del choosers["Gaussian process"]
    for label in ["suggest", "linear"]:
        choosers[f"{label}, from a spread-out plate"] = spread_at_first(choosers[label], factors)
    note(
        f"\nBest fitness after each plate of 96, of {truth.max():.2f}. Target: the linear model's."
    )
    for label in choosers:
        bests = [campaign(choosers[label], truth, s, batches=4, size=96)[0] for s in SEEDS[:20]]
        note(line(label, *(mean_and_error(plate, 2) for plate in np.transpose(bests))))


@pytest.mark.parametrize("call", ["suggest", "explain"])
@pytest.mark.parametrize(
    ("rows", "results", "target"), [(4000, 50, 1), (149_361, 50, 10), (10_000, 5000, 10)]
)
def test_the_cost_of_a_call(note, call, rows, results, target):
    table = real_tables.read("gb1.csv.gz").sample(rows, random_state=0, ignore_index=True)
    table.loc[results:, "Fitness"] = np.nan
    function = getattr(lb.experiments, call)
    options = {"sequences": ["Variants"], **({"batch": 5} if call == "suggest" else {})}
    started = time.process_time()
    function(table, "Fitness", **options)
    seconds = time.process_time() - started
    tracemalloc.start()  # in a call of its own, since tracing is slow
    function(table, "Fitness", **options)
    memory = f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
    tracemalloc.stop()
    work = f"{call}, {rows:,} rows, {results:,} results"
    note(line(work, f"{seconds:.2g} s", memory, f"target {target} s and 1 GB"))


def test_sequences_give_the_rows_that_positions_give():
    """So the campaign on GB1, which skips reading the table each time, stands for `sequences`."""
    table, (_, factors, truth) = real_tables.read("gb1.csv.gz"), real_tables.load("GB1")
    table["Fitness"] = rewards = np.where(np.arange(len(truth)) % 1500, np.nan, truth)
    runs = lb.experiments.suggest(table, "Fitness", batch=96, sequences=["Variants"], seed=3)
    np.testing.assert_array_equal(runs["row"], suggest(factors, rewards, 96, seed=3).rows)
