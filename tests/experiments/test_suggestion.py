import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from one_goal import suggest

import linbandit_fast as lb
from linbandit_fast._models.interactions import batch_choice

GRID = list(np.array(list(itertools.product(range(4), repeat=3))).T)
Y = 50 + 10 * np.random.default_rng(0).normal(size=(3, 4))[[[0], [1], [2]], GRID].sum(axis=0)
SOME = np.where(np.arange(64) % 7, np.nan, Y)
SKEWED = np.where(np.arange(64) % 3, np.exp(Y / 8) / 100, np.nan)
NONE = np.full(64, np.nan)
ONE_HOT = np.hstack([np.eye(4)[factor] for factor in GRID])
either_model = pytest.mark.parametrize("linear", [False, True])


def mask(rows, size=64):
    return np.isin(np.arange(size), rows)


def campaign(factors, truth, batches, size, seed=0):
    rewards = np.full(len(truth), np.nan)
    for _ in range(batches):
        rows = suggest(factors, rewards, size, seed=seed).rows
        rewards[rows] = truth[rows]
    return np.nanmax(rewards)


def test_the_first_batch_uses_every_level_equally():
    batch = suggest(GRID, NONE, 8, seed=0)
    assert all(np.bincount(factor[batch.rows]).tolist() == [2] * 4 for factor in GRID)
    assert np.isnan(batch.predicted).all()


@either_model
def test_runs_under_way_and_equal_results_lead_to_untried_levels(linear):
    rewards, features = np.where(mask([0]), 0, np.nan), ONE_HOT if linear else None
    rows = suggest(GRID, rewards, 2, seed=0, running=mask([21]), features=features).rows
    assert all(sorted(factor[rows]) == [2, 3] for factor in GRID)


def test_a_run_under_way_turns_the_batch_away_from_its_neighbours():
    dose = np.linspace(0, 1, 101)
    rewards = np.where(mask([0, 50, 100], 101), 1 - np.abs(dose - 0.5), np.nan)
    [first] = suggest([dose], rewards, 1, seed=0).rows
    [despite] = suggest([dose], rewards, 1, seed=0, running=mask([first], 101)).rows
    assert abs(despite - first) > 10


@pytest.mark.parametrize(("scale", "shift"), [(0.01, 0), (1, 273.15), (1e300, 0), (1e-300, 0)])
@pytest.mark.parametrize("rewards", [SOME, SKEWED, -SKEWED], ids=["even", "high", "low"])
def test_the_units_do_not_matter(scale, shift, rewards):
    one = suggest([*GRID[:2], GRID[2] * 1.0], rewards, 8, seed=3)
    other = suggest([*GRID[:2], GRID[2] * 1.0 * scale + shift], scale * rewards + shift, 8, seed=3)
    np.testing.assert_array_equal(other.rows, one.rows)
    np.testing.assert_allclose(other.predicted, scale * one.predicted + shift, 1e-5)
    np.testing.assert_allclose(other.uncertainty, scale * one.uncertainty, 1e-5)


@pytest.mark.parametrize("rewards", [NONE, SOME])
def test_the_seed_decides_the_batch(rewards):
    first, again, other = (suggest(GRID, rewards, 8, seed=s).rows.tolist() for s in [7, 7, 8])
    assert first == again != other


@either_model
@pytest.mark.parametrize("results", [0, 2])
def test_a_condition_is_repeated_only_when_no_new_one_is_left(linear, results):
    levels = np.tile(np.arange(6), 3)
    rewards = np.where(np.arange(18) < results, levels, np.nan)
    marks = {"running": mask([2], 18), "set_aside": mask([3], 18)}
    new = [level for level in (0, 1, 4, 5) if level >= results]

    def batch(size):
        features = np.eye(6)[levels] if linear else None
        return suggest([levels], rewards, size, seed=0, features=features, **marks)

    assert sorted(levels[batch(len(new)).rows]) == new
    assert (batch(len(new)).repeats, batch(len(new) + 5).repeats) == (0, 5)
    assert Counter(levels[batch(len(new) + 5).rows]) == Counter([*new, 0, 1, 2, 4, 5])
    assert sorted(batch(16 - results).rows) == [*range(results, 2), *range(4, 18)]
    with pytest.raises(ValueError, match=f"at most {16 - results}"):
        batch(17 - results)


def test_replicates_of_one_condition_give_forecasts():
    batch = suggest([np.array([0, 0, 0, 1, 2])], np.array([1, 2, 3, np.nan, np.nan]), 2, seed=0)
    np.testing.assert_allclose(batch.predicted, 2)
    assert (batch.uncertainty > np.std([1, 2, 3])).all()


def test_factors_that_never_vary_are_harmless():
    batch = suggest([np.zeros(4, int), np.ones(4)], np.array([1, 3, np.nan, np.nan]), 2, seed=0)
    assert (sorted(batch.rows), batch.repeats) == ([2, 3], 2)
    np.testing.assert_allclose(batch.predicted, 2)


def test_it_finds_a_peak_inside_the_range_of_two_numbers():
    x, y = np.array(list(itertools.product(np.linspace(0, 1, 21), repeat=2))).T
    assert campaign([x, y], -(np.hypot(x - 0.3, y - 0.65) ** 2), 6, 4) > -1e-9


def test_it_finds_the_few_factors_that_matter_among_many():
    rng = np.random.default_rng(0)
    factors = list(rng.integers(4, size=(40, 1500)))
    truth = 1.0 * (factors[3] == 1) + (factors[17] == 2) + (factors[30] == 0)
    rewards = np.where(np.arange(1500) < 80, truth, np.nan)
    assert truth[suggest(factors, rewards, 10, seed=0).rows].mean() > 2.5  # the table's is 0.75


def test_a_shortlist_and_a_very_large_batch_keep_the_promising_rows(monkeypatch):
    for name, value in [("_MOST_HELD", 0), ("_FEWEST_SCORED", 1), ("_MOST_UPDATES", 4)]:
        monkeypatch.setattr(batch_choice, name, value)
    shares, rewards = [], np.where(np.arange(64) % 3, np.nan, Y)
    rows = suggest(GRID, rewards, 10, seed=0, progress=shares.append).rows
    assert len(set(rows)) == 10
    assert np.nanargmax(np.where(np.isnan(rewards), Y, np.nan)) in rows
    assert len(shares) > 4
    assert 0 <= shares[0] <= shares[-1] <= 1
    assert shares == sorted(shares)


def test_a_first_batch_that_can_span_text_factors_estimates_every_main_effect():
    rng = np.random.default_rng(0)
    factors = [rng.choice(6, 400, p=[0.8, *[0.04] * 5]) for _ in range(3)]
    rows = suggest(factors, np.full(400, np.nan), 16, seed=0).rows
    assert np.linalg.matrix_rank(np.hstack([np.eye(6)[factor[rows]] for factor in factors])) == 16


def test_repeats_without_noise_lead_to_different_rows():
    grid = pd.DataFrame(itertools.product("ABCDEF", "uvwxy", [10, 30, 80]), columns=list("abt"))
    table = pd.concat([grid] * 8, ignore_index=True)
    table["y"] = (1.0 * (table["a"] == "A")).mask(table.index % 7 == 0)
    with pytest.warns(UserWarning, match="no new condition"):
        runs = lb.experiments.suggest(table, "y", batch=3, seed=2)
    assert runs["row"].is_unique and (runs["a"] == "A").all() and (runs["uncertainty"] > 0).all()
