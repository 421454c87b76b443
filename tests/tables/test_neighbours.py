"""Other tables beside the runs."""

import csv
from itertools import zip_longest

import pandas as pd
import pytest

from linbandit_fast import tables
from linbandit_fast._tables.table import load

RUNS = [["base", "temp", "yield"]] + [
    [base, temp, temp / 2 + len(base)] for base in ["KOH", "KOAc"] for temp in [20, 45, 65]
]
MEANS = [["base", "mean"], ["KOH", 24.7], ["KOAc", 25.7]]
ANOVA = [
    ["Source of Variation", "SS", "df", "MS", "F", "P-value"],
    ["Between Groups", 1.5, 1, 1.5, 0.01, 0.9],
    ["Within Groups", 508, 4, 127],
    [],
    ["Total", 510, 5],
]
TOOLPAK = [
    ["Anova: Single Factor"],
    [],
    ["SUMMARY"],
    ["Groups", "Count", "Sum"],
    *MEANS[1:],
    [],
    *ANOVA,
]
GAP = [[""]]


@pytest.fixture
def save(tmp_path):
    def side_by_side(*parts):
        widths = [max(map(len, part)) for part in parts]
        with open(path := tmp_path / "t.csv", "w", newline="") as file:
            for rows in zip_longest(*parts, fillvalue=[]):
                padded = (row + [""] * (n - len(row)) for row, n in zip(rows, widths, strict=True))
                csv.writer(file).writerow(cell for row in padded for cell in row)
        return path

    return side_by_side


@pytest.mark.parametrize("other", [MEANS, ANOVA, TOOLPAK], ids=["means", "ANOVA", "long ANOVA"])
@pytest.mark.parametrize("line", [1, 2, 3, 5])
def test_a_table_beside_the_runs_is_left_out(save, other, line):
    other, runs = [[]] * (line - 1) + other, pd.DataFrame(RUNS[1:], columns=RUNS[0])
    pd.testing.assert_frame_equal(tables.read(save(RUNS, GAP, other)), runs)
    if line > 1:  # then its columns have no names, and it needs no gap
        pd.testing.assert_frame_equal(tables.read(save(RUNS, other)), runs)


def test_a_margin_on_the_left_is_left_out_and_pointed_out(save):
    table = load(save([[], ["by", "Ann"], ["bath", 40]], GAP, RUNS), "yield")
    assert (table.sheet.names, len(table)) == (RUNS[0], 6)
    assert any("beside the table ('by', 'Ann'" in note for note in table.notes)


@pytest.mark.parametrize(
    "rest",
    [
        [["ee", "notes"], [90, "cloudy"], ["failed"]],
        [["notes"], [], ["cloudy"]],
        [["ee"]],
        [["salt", "ee"], *[["KCl", 90]] * 6],
    ],
)
def test_an_empty_column_may_divide_one_table(save, rest):
    assert list(tables.read(save(RUNS, GAP, rest))) == RUNS[0] + rest[0]


def test_a_column_that_was_left_out_is_explained(save):
    with pytest.raises(ValueError, match="'mean' is in a table beside the runs"):
        load(save(RUNS, GAP, MEANS), "mean")


def test_a_title_may_stand_above_columns_that_are_spaced_out(save):
    base, temp, result = ([[], *([row[i]] for row in RUNS)] for i in range(3))
    base[0] = ["Screen 4"]
    frame = tables.read(save(base, GAP, temp, GAP, result))
    pd.testing.assert_frame_equal(frame, pd.DataFrame(RUNS[1:], columns=RUNS[0]))


def test_runs_that_carry_on_to_the_right_are_not_dropped(save):
    with pytest.raises(ValueError, match="2 columns are named 'base'"):
        tables.read(save(RUNS, GAP, RUNS[:4]))
