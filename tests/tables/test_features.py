import itertools
import re

import numpy as np
import pandas as pd
import pytest
from harness import traced

from linbandit_fast import tables
from linbandit_fast._tables.table import load
from linbandit_fast._tables.terms import without_rounding

GRID = pd.DataFrame(
    itertools.product(["KOH", "CsF"], ["a", "b", "c"], [10, 20, 40]),
    columns=["base", "ligand", "dose"],
)
rank = np.linalg.matrix_rank


def same_span(one, other):
    return rank(one) == rank(other) == rank(np.hstack([one, other]))


def test_features_are_an_intercept_levels_and_standardised_numbers():
    frame = GRID.set_index(GRID.index + 100)
    expected = pd.get_dummies(frame[["base", "ligand"]], dtype=float)
    expected.insert(0, "one", 1.0)
    expected["dose"] = (frame["dose"] - frame["dose"].mean()) / frame["dose"].std(ddof=0)
    got = tables.features(frame)
    np.testing.assert_allclose(got, expected)
    assert got.index.equals(frame.index)
    assert list(got)[:4] == ["Intercept", "base[CsF]", "base[KOH]", "ligand[a]"]


def test_interactions_are_all_products_of_two_factors():
    got = tables.features(GRID, interactions=True)
    assert got.shape[1] == 1 + (2 + 3 + 1) + (6 + 2 + 3)
    for name in got.columns[7:]:
        left, right = name.split(":")
        np.testing.assert_allclose(got[name], got[left] * got[right])


@pytest.mark.parametrize(
    ("values", "expected"), [([0.1] * 3, [0, 0, 0]), ([-1e308, 0, 1e308], [-1, 0, 1])]
)
def test_constant_and_huge_numbers_stay_finite(values, expected):
    got = tables.features(pd.DataFrame({"x": values}))["x"]
    np.testing.assert_allclose(got, np.array(expected) * 1.5**0.5)


@pytest.mark.parametrize(
    ("name", "values", "is_factor"),
    [
        ("name", list("wxyz"), False),
        ("run", [5, 6, 7, 8], False),
        ("ID", [9, 4, 70, 2], False),
        ("entry", [9, 4, 70, 2], False),
        ("row", [9, 4, 70, 2], False),
        ("", [9, 4, 70, 2], False),
        ("Unnamed: 0", [9, 4, 70, 2], False),
        ("run.order", [1, 2, 4, 5], False),
        ("StdOrder", [2, 1, 1, 2], False),
        ("", [0, 1, 0, 1], False),
        ("", [None, "old bottle", None, None], False),
        ("", [10, 20, 10, 20], True),
        ("blank", [None] * 4, False),
        ("dose", [10, 20, 30, 40], True),
        ("row", list("AABB"), True),
    ],
)
def test_labels_are_not_factors(name, values, is_factor):
    got = tables.features(pd.DataFrame({"base": list("ppqq"), name: values}))
    assert (got.shape[1] > 3) == is_factor


def test_the_only_candidate_column_is_a_factor():
    assert tables.features(pd.DataFrame({"name": list("abc")})).shape == (3, 4)
    frame = pd.DataFrame({"id": [7, 8, 9], "dose": [1, 2, 3]})
    assert list(tables.features(frame)) == ["Intercept", "dose"]
    with pytest.raises(ValueError, match="name the factors"):
        tables.features(pd.DataFrame({"name": list("abc"), "smiles": list("xyz")}))


def test_a_frames_types_are_respected():
    frame = pd.DataFrame(
        {
            0: pd.Categorical([1, 2, 2]),
            "dry": [True, False, True],
            "n": pd.array([1, 1, 4], dtype="Int64"),
            "typed": ["0,5", "0,5", "2"],
        }
    )
    names = ["Intercept", "0[1]", "0[2]", "dry[False]", "dry[True]", "n", "typed"]
    assert list(tables.features(frame)) == names
    assert list(frame) == [0, "dry", "n", "typed"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["a", "", "b"], "empty"),
        (["a", None, "a"], "empty"),
        ([1.0, np.nan, 3.0], "empty"),
        ([1.0, np.inf, 3.0], "not a number"),
        ([1, "rt", 5], "not a number"),
    ],
)
def test_a_bad_factor_cell_is_named_by_row_and_column(values, message):
    with pytest.raises(ValueError, match=f"row 1, column 'x': .*{message}"):
        tables.features(pd.DataFrame({"base": list("ppq"), "x": values}))


def test_levels_that_differ_in_case_are_two_levels_with_a_note():
    table = load(pd.DataFrame({"ring": ["C1CCCCC1", "c1ccccc1"] * 2}), None)
    assert table.features.shape == (4, 3)
    assert any("'C1CCCCC1' and 'c1ccccc1' differ only in case" in note for note in table.notes)


@pytest.mark.parametrize("name", ["a + b", "yield (%)", "x`y", "1/0", "C", "log"])
@pytest.mark.parametrize("options", [{}, {"interactions": True}, {"formula": ".**2"}])
def test_a_column_name_is_never_evaluated(name, options):
    got = tables.features(GRID.rename(columns={"dose": name}), **options)
    np.testing.assert_array_equal(got, tables.features(GRID, **options))
    assert name in got


def test_the_reward_matches_in_any_case_and_is_no_factor():
    frame = GRID.assign(**{"yield": np.arange(18.0) ** 2})
    table = load(frame, "Yield")
    np.testing.assert_array_equal(table.rewards, frame["yield"])
    np.testing.assert_array_equal(table.features, tables.features(GRID))
    with pytest.raises(ValueError, match="did you mean 'yield'"):
        load(frame, "yeild")
    for options in [{"columns": ["base", "yield"]}, {"formula": "base + yield"}]:
        with pytest.raises(ValueError, match="cannot also be a factor"):
            load(frame, "yield", **options)


def test_an_empty_reward_is_refused_unless_allowed():
    frame = pd.DataFrame({"x": [1, 5], "y": [2, None]})
    np.testing.assert_array_equal(load(frame, "y", missing_rewards=True).rewards, [2, np.nan])
    with pytest.raises(ValueError, match=r"row 1, column 'y'.*empty"):
        load(frame, "y")


def test_columns_that_are_left_out_may_hold_anything():
    frame = GRID.assign(remark=["", "oops", *range(16)])
    got = tables.features(frame, columns=["DOSE", "base", "dose"])
    assert list(got) == ["Intercept", "dose", "base[CsF]", "base[KOH]"]


@pytest.mark.parametrize(
    "formula",
    [
        "base * ligand + dose",
        "(base + ligand + dose)**2 - base:dose",
        "(base + ligand + dose)**3",
        "base:dose",
        "dose - 1",
        "log(dose) + I(dose**2)",
        "poly(dose, 2) * base",
        "bs(dose, df=3)",
        "C(dose) + I(ligand == 'a')",
        "base / np.sqrt(`dose`)",
    ],
)
def test_a_formula_spans_what_formulaic_builds(formula):
    from formulaic import model_matrix

    expected = model_matrix(formula, GRID).to_numpy(dtype=float)
    assert same_span(tables.features(GRID, formula=formula).to_numpy(), expected)


def test_a_formula_may_quote_names_and_start_with_the_reward():
    frame = GRID.rename(columns={"dose": "dose (mg.)", "base": "C"}).assign(y=1.0)
    got = load(frame, "y", formula="Y ~ C + C(ligand) + log(`dose (mg.)`)").features
    np.testing.assert_allclose(got, tables.features(GRID.assign(dose=np.log(GRID["dose"]))))
    with pytest.raises(ValueError, match="not the reward"):
        load(frame, "y", formula="ligand ~ C")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "base +* ("}, "cannot use formula"),
        ({"formula": "base | dose"}, "cannot use formula"),
        ({"formula": "base ** dose"}, "whole number"),
        ({"formula": "bse"}, "did you mean 'base'"),
        ({"formula": "log(base)"}, "cannot work out"),
        ({"formula": "lg(dose)"}, "cannot work out"),
        ({"formula": "log(40 - dose)"}, "row 2.*not finite"),
        ({"formula": "1"}, "uses no column"),
        ({"formula": 3}, "formula must be"),
        ({"formula": "base", "interactions": True}, "one or the other"),
        ({"columns": "base"}, "list of names"),
        ({"columns": []}, "at least one"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tables.features(GRID, **options)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"columns": ["a", "b"], "interactions": True}, "10,201"),
        ({"formula": "a * b"}, "10,201"),
        ({"formula": "a:b:c"}, "1,000,001"),
        ({"formula": "C(n)"}, "5,001"),
        ({"formula": "poly(n, 50000)"}, "50,000"),
        ({"formula": "bs(n, df=50000)"}, "50,000"),
        ({"formula": f"({'+'.join('abcdefghijklmnopqrstuvwxyz')})**20"}, "more than"),
        ({"formula": "*".join("abcdefghijklmnopqrstuvwxyz")}, "more than"),
    ],
)
def test_too_many_features_are_refused_before_memory_is_taken(options, count):
    levels = [f"L{i % 100}" for i in range(5000)]
    frame = pd.DataFrame({"a": levels, "b": levels, "c": levels, "n": range(5000)})
    tables.features(GRID, formula="dose")  # so that imports are not counted
    with traced() as memory, pytest.raises(ValueError, match=f"{count}.*limit.* 4,096"):
        tables.features(frame, **options)
    assert memory.peak < 20e6  # 5,000 rows at the limit would take 164 MB


def test_the_limit_itself_is_allowed():
    frame = pd.DataFrame(
        {"a": [f"a{i % 63}" for i in range(64)], "b": [f"b{i % 63}" for i in range(64)]}
    )
    assert tables.features(frame, interactions=True).shape == (64, 4096)


def test_the_amination_table_has_its_known_ranks(data):
    table = load(data / "aryl_amination.csv", "yield")
    assert (table.features.shape, rank(table.features)) == ((3955, 45), 41)
    wide = load(data / "aryl_amination.csv", "yield", interactions=True).features
    assert rank(wide.T @ wide, hermitian=True) == 516


def test_a_level_that_stands_alone_among_common_ones_is_pointed_out():
    assert not any("warning" in note for note in load(GRID, None).notes)
    slip = GRID.assign(ligand=GRID["ligand"].mask(GRID.index == 4, "bb"))
    assert any("'bb' is in row 4 alone" in note for note in load(slip, None).notes)


def test_run_numbers_stay_labels_when_rows_are_sorted_or_deleted():
    shuffled = GRID.assign(n=range(1, 19)).sample(frac=1, random_state=0)
    thinned = GRID.assign(**{"Exp No": range(1, 19)}).drop(index=4)
    assert list(tables.features(shuffled)) == list(tables.features(thinned))
    assert list(tables.features(shuffled)) == list(tables.features(GRID))
    assert "n" not in tables.features(shuffled.drop(index=4))


def test_a_point_among_semicolons_may_mark_thousands(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("water;rise\n500;3\n1.000;4\n2.000;6\n")
    with pytest.raises(ValueError, match=r"'1\.000' could be 1\.000 or 1000"):
        load(path, "rise")
    path.write_text("water;rise\n500;3.5\n1.000;4\n2.000;6\n")
    assert list(load(path, "rise").factors[0].numbers()) == [500, 1, 2]


def test_numbers_and_names_together_are_levels_if_the_formula_says_so():
    frame = pd.DataFrame({"ligand": ["1", "2", "3a", "3b", "4"], "temp": [20, 30, 20, 30, 50]})
    got = tables.features(frame, formula="C(ligand) + temp")
    np.testing.assert_array_equal(got.filter(like="ligand"), np.eye(5))
    with pytest.raises(ValueError, match="'3a' is not a number"):
        tables.features(frame, formula="ligand + temp")


@pytest.mark.parametrize("other", ["dose_mg", "`dose_mg`", "`dose`", "`dose-mg`", "`dose mg 2`"])
def test_columns_whose_names_are_nearly_alike_stay_apart_in_a_formula(other):
    frame = pd.DataFrame({"dose mg": [5, 7, 4], other.strip("`"): [4, 7, 5]})
    got = tables.features(frame, formula=f"I(`dose mg` - {other})")
    np.testing.assert_allclose(got.iloc[:, 1], np.array([1, 0, -1]) * 1.5**0.5)


@pytest.mark.parametrize(
    "names",
    [("Conc (µM)", "area (cm²)"), ("base eq 2", "base eq"), ("class", "H₂O"), ("5' x", "3' x")],
)
def test_any_name_in_backticks_can_be_used_in_a_formulas_code(names):
    frame = pd.DataFrame(dict(zip(names, [[5, 7, 4], [4, 7, 5]], strict=True)))
    code = "I(`{}` - `{}`)".format(*names)
    got = tables.features(frame, formula=code)
    np.testing.assert_allclose(got[code], np.array([1, 0, -1]) * 1.5**0.5)
    with pytest.raises(ValueError, match=re.escape(f"log(-`{names[0]}`) is not finite")):
        tables.features(frame, formula=f"log(-`{names[0]}`)")


def test_a_polars_frame_gives_the_features_of_a_pandas_one():
    pl = pytest.importorskip("polars")
    cells = {**GRID.to_dict("list"), "plate": ["1", "2"] * 9, "dry": [True, False, True] * 6}
    theirs = pl.DataFrame(cells, schema_overrides={"plate": pl.Categorical})
    ours = pd.DataFrame(cells).astype({"plate": "category"})
    pd.testing.assert_frame_equal(tables.features(theirs), tables.features(ours))


def test_a_frames_decimal_point_never_marks_thousands():
    frame = pd.DataFrame({"x": [1.234, 2.345, 1.234], "typed": ["0,5", "0,5", "2"]})
    np.testing.assert_array_equal(load(frame, None).factors[0].numbers(), frame["x"])


def test_a_mark_is_no_reward_outside_an_experiment():
    table = load(pd.DataFrame({"x": [1, 5, 7], "y": [2, "failed", 3]}), "y")  # as labels may be
    with pytest.raises(ValueError, match="'failed' is not a number"):
        _ = table.rewards


def test_exp10_is_a_power_of_ten():
    frame = pd.DataFrame({"x": [0, 1, 3]})
    got = tables.features(frame, formula="exp10(x)")
    np.testing.assert_allclose(got, tables.features(pd.DataFrame({"x": [1, 10, 1000]})))


@pytest.mark.parametrize("function", ["C", "I", "log", "scale"])
def test_a_column_may_have_the_name_of_the_function_around_it(function):
    got = tables.features(
        GRID.rename(columns={"dose": function}), formula=f"{function}({function})"
    )
    np.testing.assert_array_equal(got, tables.features(GRID, formula=f"{function}(dose)"))


def test_only_rounding_is_taken_out_of_numbers():
    steps = np.arange(-10, 10, 0.1)
    assert len(np.unique(without_rounding(np.append(steps, steps.round(1))))) == 200
    for apart in [np.logspace(-30, 0, 31), 1.7e9 + np.arange(9) / 1000, 1e14 + np.arange(9.0)]:
        np.testing.assert_array_equal(without_rounding(apart), apart)
    shares = pd.DataFrame({"a": [0.1, 0.3, 0.0], "b": [0.2, 0.0, 0.3]})
    assert not tables.features(shares, formula="I(a + b)")["I(a + b)"].any()
