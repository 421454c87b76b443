import itertools
import math
import re
import warnings

import numpy as np
import pandas as pd
import pytest

import linbandit_fast as lb
from linbandit_fast.experiments import certify

GRID = pd.DataFrame(itertools.product("ABCD", [10.0, 20.0, 30.0]), columns=["base", "dose"])
# Row 4 is best, by 20, and the means are far from linear.
MEANS = np.array([10, 60, 20, 30, 99, 40, 5, 79, 15, 0, 50, 25.0])
GOAL = {"noise_sd": 1.0, "epsilon": 5.0}
LINEAR = GOAL | {"linear": True}
CURVE = pd.DataFrame({"temp": range(40, 130, 10)})
YIELDS = 90 - (CURVE["temp"].to_numpy() - 85) ** 2 / 30


def results(rows, rewards, table=GRID):
    return table.iloc[rows].assign(row=rows, y=rewards)


def campaign(table, means, batches=(), sd=1.0, seed=0, **options):
    rng, batches = np.random.default_rng(seed), list(batches)
    for _ in range(30):
        standing = certify(table, "y", batches, **GOAL | options)
        if standing.done or standing.rejected:
            assert standing.runs.empty
            return standing, batches
        batches.append(standing.runs.assign(y=rng.normal(means[standing.runs["row"]], sd)))
    pytest.fail("the campaign did not end")


@pytest.mark.parametrize(
    ("options", "sign"),
    [
        ({}, 1),
        ({"noise_sd": None}, 1),
        ({"model_free": True}, 1),
        ({"best_possible": 100}, 1),
        ({"top": 0.05}, 1),
        ({"best_possible": 0, "minimize": True}, -1),
    ],
)
def test_each_form_without_a_model_ends_on_the_best_row(options, sign):
    standing, _ = campaign(GRID, MEANS if sign > 0 else 100 - MEANS, **options)
    assert (standing.done, standing.best, standing.rejected) == (True, 4, None)
    assert standing.gap_bound <= 5 and math.isnan(standing.lack_of_fit)
    assert "Finished: row 4 is" in str(standing)


@pytest.mark.parametrize(("sign", "side"), [(1, "least"), (-1, "most")])
def test_the_report_gives_the_leaders_bound_in_the_users_units(sign, side):
    batch = results([4, 4, 4], sign * np.array([80.0, 81.0, 82.0]))
    standing = certify(GRID, "y", batch, **GOAL, best_possible=sign * 100, minimize=sign < 0)
    # The first nominee risks delta / 4, here on three runs.
    least = 81 - math.sqrt(2 * 4 * math.log((1 + 2 / (0.05 / 4)) / 2)) / 3
    shown = float(re.search(rf"Row 4 leads.* at {side} (\S+),", str(standing))[1])
    assert least - 0.01 < sign * shown <= least
    assert standing.gap_bound == pytest.approx(100 - least)
    assert re.search(r"About \d+ runs remain at worst", str(standing))


def test_with_neither_option_it_says_at_the_start_that_every_row_must_be_run():
    standing = certify(GRID, "y", **GOAL, model_free=True)
    assert "every row must be run" in str(standing)
    assert (standing.best, standing.gap_bound) == (None, math.inf)
    assert list(standing.runs) == ["row", "base", "dose", "y"] and standing.runs["y"].isna().all()


def test_batches_that_reject_the_linear_model_count_in_full_without_it():
    batch = results([*range(12), 4, 4], [*MEANS, 98.5, 99.5])
    linear = certify(GRID, "y", [batch], **LINEAR)
    assert (linear.done, linear.best, linear.gap_bound) == (False, None, math.inf)
    assert linear.runs.empty and linear.lack_of_fit < 0.001
    assert "poly(dose, 2)" in linear.rejected and "--" not in linear.rejected
    assert certify(GRID, "y", [batch], **GOAL, model_free=True).done


def test_a_linear_campaign_starts_by_saying_that_it_assumes_straight_lines():
    assert "straight line in 'dose'" in str(certify(GRID, "y", **LINEAR))


def test_a_misfit_is_found_without_touching_the_warning_filters(monkeypatch):
    changes = []
    monkeypatch.setattr(warnings, "simplefilter", lambda *given, **_: changes.append(given))
    assert certify(GRID, "y", [results(range(12), MEANS)], **LINEAR).rejected
    assert not any(lb.MisfitWarning in change for change in changes)


@pytest.mark.parametrize(
    ("rewards", "options", "reason"),
    [
        ([50.0, 90.0], {"top": 0.1}, "`noise_sd`: repeats of row 7 .* 28.3"),
        ([120.0, 121.0], {"best_possible": 100}, "`best_possible`.* row 7 is at least 11"),
        ([-20.0, -21.0], {"best_possible": 0, "minimize": True}, "row 7 is at most -1.* passes 0"),
    ],
)
def test_results_that_refute_a_setting_leave_no_guarantee(rewards, options, reason):
    standing = certify(GRID, "y", [results([7, 7], rewards)], **GOAL, **options)
    assert re.search(reason, standing.rejected)
    assert (standing.done, standing.best, standing.gap_bound) == (False, None, math.inf)
    assert standing.runs.empty


def test_results_in_the_table_give_upper_bounds_but_no_lower_bound():
    table = pd.concat([GRID.assign(y=MEANS), GRID.iloc[[4] * 9].assign(y=99.25)], ignore_index=True)
    start = certify(table, "y", **GOAL, model_free=True)
    assert (start.done, start.best, start.gap_bound) == (False, 4, math.inf)
    assert certify(table, "y", [results([15], [98.0], table)], **GOAL, model_free=True).done


def test_a_result_in_both_the_table_and_a_batch_is_refused():
    table = pd.concat([GRID, GRID], ignore_index=True).assign(y=np.nan)
    table.loc[16, "y"] = 98.7
    with pytest.raises(ValueError, match=r"results\[0\], row 1.* 98.7 is also in row 16"):
        certify(table, "y", [results([3, 4], [30.0, 98.7])], **GOAL, top=0.1)
    assert certify(table, "y", [results([3, 4], [98.7, 98.8])], **GOAL, top=0.1).best == 4


def test_a_condition_that_is_set_aside_is_never_run_or_recommended():
    table = pd.concat([GRID, GRID], ignore_index=True).assign(y="")
    table.loc[[16, 0], "y"] = "failed", "skip"
    standing, batches = campaign(table, np.tile(MEANS, 2), model_free=True)
    assert standing.best == 7
    assert set(pd.concat(batches)["row"]) == set(range(12)) - {0, 4}
    with pytest.raises(ValueError, match="marks its condition failed or skip"):
        certify(table, "y", [results([4], [99.0])], **GOAL, model_free=True)
    with pytest.raises(ValueError, match="nothing to run"):
        certify(GRID.assign(y="skip"), "y", **GOAL, model_free=True)


@pytest.mark.parametrize(
    ("option", "error"),
    [
        ({"top": 1}, ValueError),
        ({"top": -0.1}, ValueError),
        ({"top": "5%"}, TypeError),
        ({"best_possible": math.nan}, ValueError),
        ({"batch": 2, "linear": True}, ValueError),
        ({"linear": "yes"}, TypeError),
        ({"batch": 10**9}, ValueError),
        ({"seed": None}, TypeError),
        ({"delta": 1}, ValueError),
    ],
)
def test_a_bad_argument_is_named(option, error):
    with pytest.raises(error, match=f"^{next(iter(option))} must"):
        certify(GRID, "y", **GOAL, **option)


@pytest.mark.parametrize("model_free", [False, True])
def test_factors_that_are_in_doubt_are_refused_without_naming_a_flag(model_free):
    table = pd.DataFrame({"ligand": list("abcdef"), "loading": [5, 5, 5, 9, 9, 9]})
    with pytest.raises(ValueError, match=r"^[^-]*differ only in 'ligand'[^-]*`columns`[^-]*$"):
        certify(table, "y", **GOAL, model_free=model_free)


def test_results_that_are_no_list_are_named():
    with pytest.raises(TypeError, match=r"^results must be a list"):
        certify(GRID, "y", None, **GOAL)


def test_a_line_that_misses_a_peak_ends_by_saying_that_it_was_assumed():
    means = 20 * (GRID["base"] == "B") + GRID["dose"] + 50 * (GRID["dose"] == 20)
    standing, _ = campaign(GRID, means.to_numpy(), linear=True)
    assert standing.done and standing.best == 5  # row 4 is better, but only the ends were run
    assert "straight line in 'dose'" in str(standing)


def test_the_linear_model_warns_when_it_asks_for_a_row_that_is_set_aside():
    table = pd.DataFrame({"dose": [10, 20, 30], "y": [None, "skip", None]})
    assert set(certify(table, "y", **LINEAR).runs["row"]) == {0, 2}
    with pytest.warns(UserWarning, match="row 2 is marked failed or skip"):
        certify(table.assign(y=[None, None, "failed"]), "y", **LINEAR)


def test_a_new_batch_carries_no_second_result_of_an_earlier_run():
    table = pd.DataFrame({"dose": [10, 20, 30], "y": [5, None, None], "ee": [91, None, None]})
    runs = certify(table, "y", **GOAL).runs
    assert 0 in set(runs["row"]) and runs[["y", "ee"]].isna().all(axis=None)


def test_a_batch_whose_percentages_have_lost_their_format_is_accepted():
    table = pd.DataFrame({"load": ["1%", "50%", "100%"]})
    batch = pd.DataFrame({"row": [0, 0, 2, 2], "y": [1.0, 1.5, 90.0, 91.0]})
    for load in [[0.01, 0.01, 1, 1], [1, 1, 100, 100]]:
        assert certify(table, "y", batch.assign(load=load), **LINEAR).best == 2
    for load in [[1, 1, 1, 1], [0.01, 0.01, 0.5, 1], ["0.01%", "0.01%", "1%", "1%"]]:
        with pytest.raises(ValueError, match="does not match"):
            certify(table, "y", batch.assign(load=load), **LINEAR)


@pytest.mark.parametrize("labels", [{"Clone ID": list("uvwxyz")}, {"pH": range(4, 10)}])
def test_without_a_model_rows_that_differ_only_in_a_label_are_not_merged_unasked(labels):
    table, (name,) = pd.DataFrame({**labels, "host": ["K1", "S"] * 3}), labels
    with pytest.raises(ValueError, match=f"differ only in '{name}'.*`columns`"):
        certify(table, "y", model_free=True, **GOAL)
    means = np.array([10, 20, 30, 40, 90, 50.0])
    assert campaign(table, means, model_free=True, columns=[name, "host"])[0].best == 4
    assert set(certify(table, "y", model_free=True, ignore=name, **GOAL).runs["row"]) == {0, 1}


@pytest.mark.parametrize("noise_sd", [2, None])
def test_a_peak_between_the_ends_is_found_by_default_and_rejects_a_line(noise_sd):
    goal = {"sd": 2, "noise_sd": noise_sd, "epsilon": 3}
    standing, _ = campaign(CURVE, YIELDS, **goal)
    assert standing.done and YIELDS.max() - YIELDS[standing.best] <= standing.gap_bound <= 3
    standing, _ = campaign(CURVE, YIELDS, **goal, linear=True)
    assert "reject the linear model" in standing.rejected and not standing.done
    standing, _ = campaign(CURVE, YIELDS, **goal, formula="poly(temp, 2)")
    assert standing.done and standing.best in (4, 5) and standing.lack_of_fit > 0.001


def test_the_default_makes_a_true_statement_on_real_catalysts(data):
    table = pd.read_csv(data / "oer.csv")
    means = table.pop("overpotential").to_numpy()
    goal = {"sd": 0.005, "noise_sd": 0.005, "epsilon": 0.01, "minimize": True, "batch": 48}
    standing, _ = campaign(table, means, **goal)
    assert "the best 5% (107 of 2,121" in str(standing)
    assert means[standing.best] - np.sort(means)[106] <= standing.gap_bound <= 0.01


def test_the_scatter_of_repeats_rejects_a_linear_campaign_that_was_told_too_little_noise():
    table, rows = pd.DataFrame({"name": list("abcde")}), np.repeat(range(5), 8)
    batch = results(rows, np.random.default_rng(0).normal(50 - rows, 10), table)
    standing = certify(table, "y", batch, noise_sd=1, epsilon=0.5, linear=True)
    assert "refute `noise_sd`: repeats of row" in standing.rejected
    assert (standing.done, standing.best, standing.gap_bound) == (False, None, math.inf)
    assert not certify(table, "y", batch, epsilon=0.5, linear=True).rejected


def test_the_default_takes_only_its_own_first_batch():
    table = pd.DataFrame(itertools.product("ABCDE", range(0, 400, 10)), columns=["base", "dose"])
    own, other = (certify(table, "y", **goal, batch=16).runs for goal in (GOAL, LINEAR))
    pd.testing.assert_frame_equal(own, certify(table, "y", **GOAL, batch=16, top=0.05).runs)
    own, other = (runs.assign(y=np.linspace(0, 1, 16)) for runs in (own, other))
    assert certify(table, "y", own[::-1], **GOAL, batch=5).best is not None
    assert certify(table, "y", own.drop(index=3), **GOAL, batch=16).best is not None
    with pytest.raises(ValueError, match=r"add `linear=True` to carry on .* or `top=0.05`"):
        certify(table, "y", other, **GOAL, batch=16)
    for option in [{"linear": True}, {"top": 0.05}]:
        assert certify(table, "y", other, **GOAL, **option).best is not None


def test_a_formula_or_interactions_ask_for_the_linear_model_unless_told_otherwise():
    for model in [{"formula": "base + dose"}, {"interactions": True}]:
        assert "no model" not in str(certify(GRID, "y", **GOAL, **model))
        assert "no model" in str(certify(GRID, "y", **GOAL, **model, top=0.1))
    with pytest.raises(ValueError, match=r"^linear cannot go with `top`"):
        certify(GRID, "y", **LINEAR, top=0.1)


@pytest.mark.parametrize("options", [{"linear": True}, {"top": 0.05}])
@pytest.mark.parametrize(
    "paste",
    [
        lambda runs: pd.concat([runs, runs]),
        lambda runs: pd.concat([runs, runs, runs]),
        lambda runs: pd.concat([runs, runs[:-2]]),
        lambda runs: pd.concat([runs, runs]).sort_values("row"),
        lambda runs: pd.concat([runs, runs]).sample(frac=1, random_state=0),
    ],
)
def test_a_batch_that_was_pasted_twice_into_one_file_is_refused(paste, options):
    runs = certify(GRID, "y", **GOAL, **options).runs
    runs = paste(runs.assign(y=np.random.default_rng(0).normal(runs["dose"]).round(2)))
    with pytest.raises(ValueError, match=r"results\[0\].* the same runs twice"):
        certify(GRID, "y", runs, **GOAL, **options)
    assert (
        certify(GRID, "y", runs.assign(well=range(len(runs))), **GOAL, **options).best is not None
    )


def test_repeats_that_agree_without_being_copies_are_accepted():
    table = pd.DataFrame({"name": list("abcdef")})
    exact = certify(table, "y", **LINEAR).runs
    assert certify(table, "y", exact.assign(y=exact["row"] * 1.5), **LINEAR).best == 5
    passes = results(np.tile(range(6), 2), [0, 1, 1, 0, 0, 1] * 2, table)
    assert certify(table, "y", passes, **LINEAR).best in (1, 2, 5)


def test_results_in_percent_are_not_mixed_with_fractions():
    first = results([0, 4], ["45%", "90%"])
    with pytest.raises(ValueError, match=r"results\[1\].* look like fractions"):
        certify(GRID, "y", [first, results([4, 4], [0.91, 0.89])], **GOAL, top=0.1)
    assert certify(GRID, "y", [first, results([4, 4], [91, 89])], **GOAL, top=0.1).best == 4


def test_a_small_batch_inside_a_later_one_is_not_counted_twice():
    rows, measured = [0, 1, 2, 3, 4, 5], [10.3, 60.1, 19.2, 30.4, 99.5, 41.0]
    first, both = results(rows[:3], measured[:3]), results(rows, measured)
    with pytest.raises(ValueError, match="repeats the results"):
        certify(GRID, "y", [first, both], model_free=True, **GOAL)
    passed = [results(rows[:3], [0, 1, 0]), results(rows, [0, 1, 0, 0, 1, 1])]
    assert not certify(GRID, "y", passed, model_free=True, **GOAL).done
