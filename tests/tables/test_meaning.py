"""Conditions, mixtures and second results in an experiment's table."""

import itertools

import numpy as np
import pandas as pd
import pytest

from linbandit_fast import experiments
from linbandit_fast._tables.table import load

CONDITIONS = pd.DataFrame(itertools.product("abc", [20, 40, 80]), columns=["base", "temp"])


def factors(frame):
    return [column.name for column in load(frame, "y", missing_rewards=True).factors]


@pytest.mark.parametrize(("listed", "typed"), [(0.1 + 0.2, 0.3), (0.3 - 0.1 - 0.2, 0.0)])
def test_a_result_typed_below_its_row_of_the_grid_is_that_condition(listed, typed):
    frame = pd.DataFrame({"x": [listed, 0.5, 0.9, typed], "y": [None, None, None, 7]})
    with pytest.warns(UserWarning, match="no new condition is left for 1 of these 3"):
        assert experiments.suggest(frame, "y", batch=3)["row"].tolist()[-1] == 0


@pytest.mark.parametrize("whole", [1, 100])
@pytest.mark.parametrize("evenness", [1, 30, 200])
def test_shares_typed_to_two_digits_add_no_dimension(whole, evenness):
    shares = np.random.default_rng(0).dirichlet([evenness] * 3, 40).round(2)
    assert np.ptp(shares.sum(axis=1)) == pytest.approx(0.02)
    table = load(pd.DataFrame(whole * shares, columns=list("abc")), None, missing_rewards=True)
    assert np.linalg.matrix_rank(table.features, tol=1e-8) == 3


@pytest.mark.parametrize(
    ("noise", "order"), [(2, "base temp conv y"), (2, "y conv base temp"), (40, "base temp y conv")]
)
def test_a_column_that_follows_the_reward_among_replicates_is_a_second_result(noise, order):
    rng, frame = np.random.default_rng(0), pd.concat([CONDITIONS] * 4)
    y = rng.normal(np.tile(np.arange(9) * 5, 4), noise)
    frame = frame.assign(y=y, conv=y + rng.normal(9, 1, 36))[order.split()]
    assert factors(frame) == ["base", "temp"]


def test_a_real_second_result_is_found_without_replicates(data):
    table = load(
        data / "conversion_and_selectivity.csv", "objective_selectivity", missing_rewards=True
    )
    assert [column.name for column in table.second_results] == ["objective_conversion"]


def test_a_factor_that_was_set_at_random_stays_one():
    rng, frame = np.random.default_rng(0), pd.concat([CONDITIONS] * 4)
    for _ in range(10):
        time = rng.uniform(1, 24, 36)
        assert factors(frame.assign(time=time, y=rng.normal(time))) == ["base", "temp", "time"]


def test_a_factor_that_depends_on_another_stays_one():
    rng = np.random.default_rng(0)
    size = rng.exponential(size=60)
    frame = pd.DataFrame(
        {"kind": np.array(list("abcd"))[size.clip(max=3).astype(int)], "size": size}
    )
    assert factors(frame.assign(y=rng.normal(size))) == ["kind", "size"]


def test_the_forecasts_of_several_rewards_are_no_factors():
    frame = CONDITIONS.assign(y=np.nan, **{"predicted pKa": [3, 5, 9] * 3})
    written = frame.assign(**{"predicted y": np.arange(9) / 7, "uncertainty y": np.arange(9) / 9})
    assert factors(written) == ["base", "temp", "predicted pKa"]
