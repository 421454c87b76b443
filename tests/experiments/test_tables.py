"""How the functions of `lb.experiments` take a table."""

import itertools

import numpy as np
import pandas as pd
import pytest

from linbandit_fast import tables
from linbandit_fast._tables.table import load
from linbandit_fast.experiments import design, explain, suggest

GRID = pd.DataFrame(
    itertools.product(["KOH", "CsF"], ["a", "b", "c"], [10, 40]), columns=["base", "ligand", "dose"]
)
FEW = [31.0, 12.5, 48.0, 7.0]


def results(*cells, rest=None):
    return pd.Series([*cells] + [rest] * (12 - len(cells)), dtype=object)


def notes(frame):
    return "\n".join(frame.attrs["notes"])


def test_runs_are_row_numbers_and_the_frames_own_cells():
    frame = GRID.assign(y=results(*FEW).astype(float)).set_axis(list("ABCDEFGHIJKL"))
    before = frame.copy()
    runs = suggest(frame, "y", batch=3)
    assert list(runs) == ["row", *frame, "predicted", "uncertainty"]
    pd.testing.assert_frame_equal(runs[list(frame)], frame.iloc[runs["row"]].reset_index(drop=True))
    pd.testing.assert_frame_equal(frame, before)
    assert explain(frame, "y").predictions.index.equals(frame.index)


def test_a_path_and_frames_of_both_kinds_give_the_same_runs(tmp_path):
    pl = pytest.importorskip("polars")
    GRID.assign(y=results(*FEW, "running")).to_csv(path := tmp_path / "t.csv", index=False)
    expected = suggest(path, "y", batch=3)
    for frame in [tables.read(path), pd.read_csv(path), pl.read_csv(path)]:
        runs = suggest(frame, "y", batch=3)
        pd.testing.assert_frame_equal(runs.drop(columns="y"), expected.drop(columns="y"))


@pytest.mark.parametrize(
    ("cells", "free", "said"),
    [
        (results(*FEW, "Running", "FAILED", "skip"), range(7, 12), "1 marked 'failed'.*set aside"),
        (results(*FEW, "pending", "Pending"), range(6, 12), "2 marked 'pending'.*under way"),
        (results(*FEW, "running", rest="pending"), range(5, 12), "7 marked 'pending'.*not yet run"),
    ],
)
def test_marked_rows_are_not_suggested(cells, free, said):
    runs = suggest(GRID.assign(y=cells), "y", batch=len(free))
    assert sorted(runs["row"]) == list(free)
    assert pd.Series([notes(runs)]).str.contains(said).all()
    with pytest.raises(ValueError, match=f"{len(free)} rows are left"):
        suggest(GRID.assign(y=cells), "y", batch=len(free) + 1)


def test_a_design_leaves_out_rows_that_are_set_aside():
    runs = design(GRID.assign(y=results("skip", "failed")), reward="y", batch=10, repeats=False)
    assert runs["row"].tolist() == list(range(2, 12))


def test_a_grid_that_is_listed_twice_repeats_no_condition_until_it_must():
    twice = pd.concat([GRID[:4], GRID[:4].astype({"dose": float})]).assign(y=np.nan)
    assert sorted(suggest(twice, "y", batch=4)["row"] % 4) == [0, 1, 2, 3]
    with pytest.warns(UserWarning, match="no new condition is left for 1 of these 5"):
        suggest(twice, "y", batch=5)


def test_a_second_result_is_no_factor_and_takes_marks():
    frame = GRID.assign(y=results(*FEW, "running"))
    both = frame.assign(ee=results(90, "failed", 55, None, "running"))
    runs = suggest(both, "y", batch=3)
    pd.testing.assert_frame_equal(runs.drop(columns="ee"), suggest(frame, "y", batch=3))
    assert "ee: a second result" in notes(runs)
    both.loc[5, "ee"] = "running"
    assert sorted(suggest(both, "y", batch=6)["row"]) == list(range(6, 12))


def test_a_gap_in_a_finished_table_is_never_passed_over_in_silence():
    finished = GRID.assign(y=np.arange(12.0) ** 2)
    with pytest.raises(ValueError, match="row 3, column 'dose': the cell is empty"):
        explain(finished.assign(dose=GRID["dose"].mask(GRID.index == 3)), "y")
    with pytest.warns(UserWarning, match="'ee' has empty cells, and was taken for a second result"):
        report = explain(finished.assign(ee=results(*FEW)), "y")
    assert sorted(report.factors.index) == sorted(GRID)


def test_a_column_of_remarks_is_refused_until_it_is_ignored():
    frame = GRID.assign(y=results(*FEW), notes=results(*[None] * 7, "old bottle"))
    with pytest.raises(ValueError, match=r"`ignore=\['notes'\]`"):
        suggest(frame, "y", batch=2)
    assert "notes: ignored" in notes(suggest(frame, "y", batch=2, ignore=["Notes"]))


def test_text_columns_that_match_one_to_one_are_one_factor_and_numbers_never_are():
    frame = GRID.assign(y=results(*FEW))
    named = frame.assign(smiles=GRID["ligand"].map({"a": "P", "b": "N", "c": "O"}))
    runs = suggest(named, "y", batch=3)
    pd.testing.assert_frame_equal(runs.drop(columns="smiles"), suggest(frame, "y", batch=3))
    assert "ligand: one factor with 'smiles'" in notes(runs)
    report = explain(named.assign(volume=2 * GRID["dose"]), "y")
    assert sorted(report.factors.index) == ["base", "dose", "ligand", "volume"]


def test_a_factor_that_counts_up_by_one_is_dropped_with_a_warning():
    frame = pd.DataFrame({"buffer": list("aabbcc"), "pH": range(4, 10)})
    with pytest.warns(UserWarning, match="'pH' counts up by one.*`columns`"):
        design(frame, batch=3)
    assert "rank 4" in notes(design(frame, batch=4, columns=["buffer", "pH"]))
    design(GRID.assign(n=range(1, 13)), batch=5)  # run numbers get no warning


def test_a_row_copied_for_a_repeat_run_leaves_its_label_a_label():
    frame = GRID.assign(y=results(*FEW), Run=range(1, 13))
    again = pd.concat([frame, frame[:1].assign(y=30.0)])
    assert sorted(explain(again, "y").factors.index) == sorted(GRID)
    clones = pd.DataFrame({"Clone ID": list("aabbcc"), "y": [1, 2, 5, 6, None, None]})
    assert "Clone ID" in explain(clones.assign(host="K1"), "y").factors.index


def test_forecasts_that_were_written_with_the_rows_are_no_factors():
    frame = GRID.assign(y=results(*FEW))
    report = explain(frame, "y")
    written = frame.join(report.predictions[["predicted", "uncertainty"]])
    pd.testing.assert_frame_equal(explain(written, "y").factors, report.factors)
    assert "predicted: a forecast, not a factor" in notes(suggest(written, "y", batch=1))


def test_runs_keep_the_zeros_in_front_of_a_code(tmp_path):
    GRID.assign(id=[f"{i:03}" for i in range(12)]).to_csv(path := tmp_path / "t.csv", index=False)
    runs = design(path, batch=6)
    assert runs["id"].tolist() == [f"{i:03}" for i in runs["row"]]


def test_sequences_are_pointed_out_and_split_by_position():
    letters = pd.DataFrame(itertools.product("ACD", "GH", "KLM", "VW"), columns=list("pqrs"))
    y = np.where(np.arange(36) % 5, np.nan, np.arange(36) % 7)
    frame = pd.DataFrame({"variant": "M" + letters.sum(axis=1), "y": y})
    with pytest.warns(UserWarning, match="`sequences='variant'`"):
        suggest(frame, "y", batch=4)
    split = suggest(frame, "y", batch=4, sequences="variant")
    by_hand = suggest(letters.assign(y=y), "y", batch=4)
    pd.testing.assert_frame_equal(split[["row", "predicted"]], by_hand[["row", "predicted"]])
    report = explain(frame, "y", sequences="variant")
    assert sorted(report.factors.index) == [f"variant[{place}]" for place in (2, 3, 4, 5)]
    np.testing.assert_array_equal(
        load(frame[["variant"]], None, sequences="variant", formula="variant").features,
        tables.features(letters),
    )
    frame.loc[7, "variant"] = "MAG"
    with pytest.raises(ValueError, match="row 7, column 'variant': its length is 3"):
        suggest(frame, "y", batch=4, sequences="variant")


def simplex(whole, third):
    halves = whole * (1 - np.eye(3)) / 2
    return pd.DataFrame([*whole * np.eye(3), *halves, [third] * 3], columns=list("abc"))


@pytest.mark.parametrize(("whole", "third"), [(1, 0.333), (1, 0.33), (100, 33), (5, 1.67)])
@pytest.mark.parametrize("formula", [None, "a + b + c"])
def test_shares_that_sum_to_a_constant_up_to_rounding_add_no_dimension(whole, third, formula):
    runs = design(simplex(whole, third), batch=6, formula=formula)
    assert runs["row"].tolist() == [0, 0, 1, 1, 2, 2]
    assert "rank 3" in notes(runs)
    assert "up to rounding" in notes(runs)


def test_a_mixture_is_found_among_other_numbers_and_only_where_there_is_one():
    crossed = simplex(1, 0.333).merge(pd.DataFrame({"temp": [20, 50, 90]}), how="cross")
    assert "rank 4" in notes(design(crossed, batch=8))
    assert "rank 4" in notes(design(simplex(1, 0.3), batch=8))
    switches = pd.DataFrame({"a": [0, 1, 0, 1, 1, 0], "b": [1, 0, 1, 0, 1, 1]})
    assert "rank 3" in notes(design(switches, batch=6))
    assert np.linalg.matrix_rank(tables.features(simplex(1, 0.333))) == 4  # not balanced


def test_a_design_says_that_it_assumes_a_straight_line_and_gives_a_formula_that_works():
    frame = pd.DataFrame(itertools.product("ab", range(40, 141, 25)), columns=["in", "T °C"])
    formula = "`in` + poly(`T °C`, 2)"
    straight, curved = design(frame, batch=6), design(frame, batch=6, formula=formula)
    assert set(straight["T °C"]) == {40, 140}
    assert f"straight line in 'T °C'. For a curve, give `formula={formula!r}`" in notes(straight)
    assert set(curved["T °C"]) == {40, 90, 140}
    assert "straight" not in notes(curved) + notes(design(GRID, batch=6))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": np.eye(3)}, "table must be a path or a data frame"),
        ({"reward": []}, "at least one column"),
        ({"reward": None}, "reward must be"),
        ({"batch": 0}, "batch must be at least 1"),
        ({"batch": 9}, "`batch=8` or less"),
        ({"seed": -1}, "seed must be"),
        ({"sheet": "A"}, "not for a frame"),
        ({"ignore": ["lignd"]}, "did you mean 'ligand'"),
        ({"ignore": ["base"], "columns": ["base"]}, "both a factor and in `ignore`"),
        ({"table": GRID.assign(y=results(1, "soon"))}, "'soon' is not a number.*running"),
    ],
)
def test_bad_input_names_the_argument_and_no_flag(options, message):
    arguments = {"table": GRID.assign(y=results(*FEW)), "reward": "y", "batch": 2} | options
    with pytest.raises((ValueError, TypeError), match=message) as caught:
        suggest(**arguments)
    assert "--" not in str(caught.value)


def test_a_title_that_passes_for_the_column_names_is_pointed_out(tmp_path):
    text = GRID.assign(y=np.nan).to_csv(index=False)
    (path := tmp_path / "t.csv").write_text(f"Project,Suzuki,by,Ann\n\n{text}")
    with pytest.raises(ValueError, match=r"no column 'y'.*`header_row=3`"):
        suggest(path, "y", batch=2)
    assert list(suggest(path, "y", batch=2, header_row=3))[1:5] == [*GRID, "y"]
