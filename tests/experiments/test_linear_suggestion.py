import itertools

import numpy as np
import one_goal
import pandas as pd
import pytest

from linbandit_fast import tables
from linbandit_fast._tables.table import load

GRID = pd.DataFrame(itertools.product("abcd", "efgh", "ijkl"))
X = tables.features(GRID).to_numpy()  # rank 10
Y = 50 + 10 * X @ np.random.default_rng(0).normal(size=13)
SOME = np.where(np.arange(64) % 7, np.nan, Y)
NONE = np.full(64, np.nan)


def suggest(features, rewards, size, *, seed):
    each_its_own = [np.arange(len(features))]
    return one_goal.suggest(each_its_own, rewards, size, seed=seed, features=features)


@pytest.mark.parametrize("size", [1, 4, 9, 10, 64])
def test_the_first_batch_is_different_rows_of_the_highest_possible_rank(size):
    batch = suggest(X, NONE, size, seed=0)
    assert len(set(batch.rows)) == size
    assert np.linalg.matrix_rank(X[batch.rows]) == min(size, 10)
    assert np.isnan(batch.predicted).all()


def test_results_that_are_all_alike_lead_to_untried_levels():
    rewards = NONE.copy()
    rewards[[0, 21]] = 0  # levels a, e, i and b, f, j
    rows = suggest(X, rewards, 2, seed=0).rows
    assert set(GRID.loc[rows].to_numpy().ravel()) == set("cdghkl")


@pytest.mark.parametrize(("scale", "shift"), [(0.01, 0), (1, 273.15), (1e300, 0), (1e-300, 0)])
def test_the_rewards_units_do_not_matter(scale, shift):
    one, other = (suggest(X, rewards, 8, seed=3) for rewards in [SOME, scale * SOME + shift])
    np.testing.assert_array_equal(other.rows, one.rows)
    np.testing.assert_allclose(other.predicted, scale * one.predicted + shift)
    np.testing.assert_allclose(other.uncertainty, scale * one.uncertainty)


def test_predictions_are_those_of_the_equivalent_gaussian_process():
    batch = suggest(X, SOME, 54, seed=0)
    done = ~np.isnan(SOME)
    assert sorted(batch.rows) == np.flatnonzero(~done).tolist()
    kernel = X @ X.T / 4  # every row has four ones
    cross = kernel[batch.rows][:, done]
    gain = cross @ np.linalg.inv(kernel[done][:, done] + 0.25 * np.eye(10))
    y = Y[done]
    np.testing.assert_allclose(batch.predicted, y.mean() + gain @ (y - y.mean()))
    variance = 1 - np.sum(gain * cross, axis=1) + 0.25
    np.testing.assert_allclose(batch.uncertainty, y.std() * np.sqrt(variance))


@pytest.mark.parametrize("rewards", [NONE, SOME])
def test_the_seed_decides_the_batch(rewards):
    first, again, other = (suggest(X, rewards, 8, seed=seed).rows.tolist() for seed in [7, 7, 8])
    assert first == again != other


@pytest.mark.parametrize(
    ("name", "gain"), [("aryl_amination", 2), ("direct_arylation", 2), ("amidation", 1)]
)
def test_replayed_campaigns_beat_random_rows(data, name, gain):
    table = load(data / f"{name}.csv", "yield")
    campaigns = []
    for seed in range(20):
        known, rows = np.full(len(table.rewards), np.nan), []
        for _ in range(10):
            rows.extend(suggest(table.features, known, 5, seed=seed).rows)
            known[rows] = table.rewards[rows]
        campaigns.append(table.rewards[rows])
    rng = np.random.default_rng(0)
    random = np.mean([rng.choice(table.rewards, 50, replace=False).max() for _ in range(5000)])
    assert np.max(campaigns, axis=1).mean() > random
    assert np.mean(np.array(campaigns)[:, 25:]) > gain * table.rewards.mean()
