import csv
import io
import itertools
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest

from linbandit_fast import experiments, tables
from linbandit_fast._cli import main

GRID = pd.DataFrame(
    itertools.product(["KOH", "2,6-lutidine"], ["=A1", "Café", "None"], [-0.5, 0.25, 2.0]),
    columns=["base", "ligand", "dose"],
)
# Linear, of rank 5. Row 14 is best and row 0 is worst, each by at least 3.
MEANS = (
    20 + 6 * (GRID["base"] != "KOH") + GRID["ligand"].map({"=A1": 0, "Café": 9, "None": 4})
).to_numpy() + 4 * GRID["dose"].to_numpy()
CERTIFY = "--reward yield --noise-sd 2 --epsilon 1 --linear"
COMMANDS = [
    "design t.csv --reward yield --batch 8",
    "suggest t.csv --reward yield --batch 8",
    f"certify t.csv {CERTIFY}",
]


def save(rewards=np.nan, name="t.csv", table=GRID, **options):
    table.assign(**{"yield": rewards}).to_csv(name, index=False, **options)


def parse(text):
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save()

    def command(line, status=0):
        assert main(line.split()) == status, capsys.readouterr().err
        out, err = capsys.readouterr()
        return SimpleNamespace(out=out, err=err, last=err.splitlines()[-1])

    return command


def fill(name, means, rng, sd=2):
    batch = pd.read_csv(name, keep_default_na=False)
    batch["yield"] = rng.normal(means[batch["row"]], sd)
    batch.to_csv(name, index=False)
    return batch


def play(run, means, options=CERTIFY, table="t.csv", sd=2):
    """Run certify's batches until it ends, and return the command that gives them all."""
    rng, files = np.random.default_rng(0), []
    for number in range(30):
        line = f"certify {table} {' '.join(files)} {options}"
        status = main(f"{line} --output {number}.csv".split())
        if status or len(pd.read_csv(f"{number}.csv")) == 1:
            run("design t.csv --batch 5")  # clears what has been printed so far
            return line
        fill(f"{number}.csv", means, rng, sd)
        files.append(f"{number}.csv")
    pytest.fail("the campaign did not end")


@pytest.mark.parametrize("line", COMMANDS)
def test_runs_are_a_row_number_then_the_tables_cells_kept_as_text(run, line):
    before = Path("t.csv").read_bytes()
    result = run(line)
    runs = parse(result.out)
    assert list(runs)[:5] == ["row", "base", "ligand", "dose", "yield"]
    expected = GRID.replace("=A1", "'=A1").loc[runs["row"]].reset_index(drop=True)
    pd.testing.assert_frame_equal(runs[list(GRID)], expected)
    assert "'=A1" in set(runs["ligand"])
    assert "ligand: text, 3 levels" in result.err
    assert "dose: numbers from -0.5 to 2" in result.err
    assert run(f"{line} --output o.csv").out == ""
    assert Path("o.csv").read_text("utf-8") == result.out
    assert Path("t.csv").read_bytes() == before


@pytest.mark.parametrize("line", COMMANDS)
def test_a_table_saved_another_way_gives_the_same_runs(run, line):
    rewards = np.where(np.arange(18) % 4, np.nan, MEANS)
    save(rewards)
    clean = run(line).out
    save(rewards, sep=";", decimal=",", encoding="cp1252", lineterminator="\r\n")
    assert run(line.replace("yield", "Yield")).out == clean


@pytest.mark.parametrize("line", COMMANDS)
def test_an_input_is_never_the_output(run, line):
    os.link("t.csv", "same.csv")
    before = Path("t.csv").read_bytes()
    assert "would overwrite" in run(f"{line} --output same.csv", 2).last
    assert Path("t.csv").read_bytes() == before


@pytest.mark.parametrize("line", COMMANDS)
def test_bad_input_is_one_line_that_names_the_cell(run, line):
    save(table=GRID.assign(dose=GRID["dose"].mask(GRID.index == 3)))
    result = run(line, 2)
    assert result.out == ""
    assert re.fullmatch(r".*t.csv, row 3 \(line 5\), column 'dose': .*empty.*\n", result.err)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("design t.csv --batch 4", "--batch 5 or more"),
        ("design t.csv --batch 19 --no-repeats", "only 18 rows"),
        ("design t.csv --batch 10000000000", "--batch must be at most"),
        ("design t.csv --batch 5 --reward purity", "no column 'purity'"),
        (f"certify t.csv {CERTIFY} --reward yeild", "did you mean 'yield'"),
        ("design absent.csv --batch 5", "error: absent.csv: No such file"),
        ("suggest t.csv --reward yield --batch 0", "--batch must be at least 1"),
        ("suggest t.csv --reward yield --batch 19", "--batch 18 or less"),
        ("suggest t.csv --reward dose --batch 1", "0 rows are left"),
        ("suggest t.csv --reward yield --batch 1 --seed -1", "--seed"),
        (f"certify t.csv {CERTIFY} --batch 4", "--batch must be at least 5"),
        (f"certify t.csv {CERTIFY} --noise-sd 0", "--noise-sd"),
        (f"certify t.csv {CERTIFY} --delta 5", "--delta"),
    ],
)
def test_bad_options_say_what_to_change(run, line, message):
    assert message in run(line, 2).last


def test_output_is_utf8_in_any_locale(run):
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    command = [sys.executable, "-m", "linbandit_fast", *COMMANDS[0].split()]
    assert "Café" in subprocess.run(command, env=env, capture_output=True).stdout.decode()


def test_design_reports_the_efficiency_of_the_runs_it_writes(run):
    result = run("design t.csv --batch 7")
    X = pd.get_dummies(GRID, dtype=float).to_numpy()
    chosen = X[parse(result.out)["row"]]
    assert (len(chosen), np.linalg.matrix_rank(chosen)) == (7, 5)
    worst = np.max(np.sum(X @ np.linalg.pinv(chosen.T @ chosen / 7, rtol=1e-10) * X, axis=1))
    ours, random = map(float, re.findall(r"G-efficiency ([\d.]+)%", result.err))
    assert ours == pytest.approx(100 * 5 / worst, abs=0.06)
    assert random < ours


def test_design_repeats_rows_unless_told_not_to(run):
    save(table=pd.DataFrame({"t": np.linspace(-1, 1, 21).round(1)}))
    line = "design t.csv --batch 9 --formula t+I(t**2)"
    assert parse(run(line).out)["t"].tolist() == [-1] * 3 + [0] * 3 + [1] * 3
    assert parse(run(f"{line} --no-repeats").out)["row"].nunique() == 9


def test_design_fills_a_plate_of_direct_arylations(run, data):
    result = run(f"design {data / 'direct_arylation.csv'} --reward yield --batch 48")
    runs = parse(result.out).drop(columns=["row", "entry", "yield"])
    assert len(runs) == 48
    assert np.linalg.matrix_rank(pd.get_dummies(runs, dtype=float)) == 1 + 3 + 11 + 3 + 2
    ours, random = map(float, re.findall(r"G-efficiency ([\d.]+)%", result.err))
    assert ours > 2 * random


@pytest.mark.parametrize(("option", "pick"), [("", 14), ("--minimize", 0)])
def test_suggest_picks_the_promising_row_among_those_not_run(run, option, pick):
    save(np.where(np.isin(np.arange(18), [0, 7, 14]), np.nan, MEANS))
    runs = parse(run(f"suggest t.csv --reward yield --batch 3 {option}").out)
    assert runs["row"].tolist() == [pick, 7, 14 - pick]
    assert (abs(runs["predicted"] - MEANS[runs["row"]]) < runs["uncertainty"]).all()


def test_the_tables_own_columns_do_not_hide_the_added_ones(run):
    save(table=GRID.rename(columns={"base": "row", "ligand": "predicted", "dose": "=d"}))
    header = next(csv.reader(io.StringIO(run(COMMANDS[1]).out)))
    assert header[:4] == ["row", "row (table)", "predicted (table)", "'=d"]
    assert header[4:] == ["yield", "predicted", "uncertainty"]
    assert json.loads(run(f"{play(run, MEANS)} --json").out)["best"] == 14


@pytest.mark.parametrize(("option", "best"), [("", 14), ("--minimize --batch 24", 0)])
def test_certify_ends_with_the_best_row_of_a_linear_table(run, option, best):
    line = play(run, MEANS, f"{CERTIFY} {option}")
    result = run(line)
    assert parse(result.out)["row"].tolist() == [best]
    assert re.search(f"row {best} is (within .* of )?the best, at 95% confidence", result.last)
    summary = json.loads(run(f"{line} --json").out)
    assert list(summary) == ["done", "best", "gap_bound", "lack_of_fit"]
    assert (summary["done"], summary["best"]) == (True, best)
    assert summary["gap_bound"] <= 1
    assert summary["lack_of_fit"] > 0.001


@pytest.mark.parametrize("table", [GRID, GRID.assign(**{"yield": "old"})])
def test_certify_starts_with_an_empty_reward_column_and_no_claims(run, table):
    table.to_csv("t.csv", index=False)
    runs = parse(run(f"certify t.csv {CERTIFY} --batch 12").out)
    assert runs["yield"].tolist() == [""] * 12
    summary = json.loads(run(f"certify t.csv {CERTIFY} --json").out)
    assert summary == {"done": False, "best": None, "gap_bound": None, "lack_of_fit": None}


def test_certify_gives_no_guarantee_when_the_model_is_rejected(run):
    means = MEANS + 40 * (GRID["base"] == "KOH") * (GRID["ligand"] == "None")
    line = play(run, means.to_numpy(), f"{CERTIFY} --batch 36")
    result = run(line, 1)
    assert result.out == ""
    assert re.match("No guarantee.*--interactions", result.last)
    summary = json.loads(run(f"{line} --json", 1).out)
    assert (summary["done"], summary["best"], summary["gap_bound"]) == (False, None, None)
    assert summary["lack_of_fit"] < 0.001


def test_certify_rejects_the_linear_model_of_the_amination_table(run, data):
    table = data / "aryl_amination.csv"
    yields = pd.read_csv(table)["yield"].to_numpy()
    line = play(run, yields, "--reward yield --noise-sd 5 --epsilon 5 --linear", table, sd=5)
    assert run(line, 1).last.startswith("No guarantee")


def test_certify_says_when_the_fit_cannot_be_tested_and_when_a_batch_is_not_used(run):
    save(table=pd.DataFrame({"name": ["a", "b"]}))
    Path("1.csv").write_text("row,name,yield\n0,a,0\n1,b,500\n")
    Path("2.csv").write_text("row,name,yield\n0,a,1\n1,b,501\n")
    result = run(f"certify t.csv 1.csv 2.csv {CERTIFY}")
    assert parse(result.out)["name"].tolist() == ["b"]
    assert "could not be tested" in result.err
    assert re.search("Not used.*2.csv", result.err)


@pytest.fixture
def batch(run):
    run(f"certify t.csv {CERTIFY} --output 1.csv")
    return fill("1.csv", MEANS, np.random.default_rng(0))


def test_results_may_come_back_as_a_spreadsheet_saves_them(run, batch):
    clean = run(f"certify t.csv 1.csv {CERTIFY}").out
    resaved = batch[::-1].replace("'=A1", "=A1").rename(columns=str.upper).assign(by="me")
    resaved.to_csv("1.csv", sep=";", decimal=",", encoding="utf-16", index=False)
    assert run(f"certify t.csv 1.csv {CERTIFY}").out == clean


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("yield", "", "safe only if"),
        ("yield", "failed", "not a number"),
        ("base", "CsF", "does not match"),
        ("dose", "0.3", "does not match"),
        ("dose", "", "does not match"),
        ("row", "18", "from 0 to 17"),
        ("row", "-1", "from 0 to 17"),
        ("row", "1.5", "from 0 to 17"),
    ],
)
def test_a_bad_results_cell_is_named(run, batch, column, cell, message):
    batch = batch.astype(str)
    batch.loc[2, column] = cell
    batch.to_csv("1.csv", index=False)
    last = run(f"certify t.csv 1.csv {CERTIFY}", 2).last
    assert re.search(rf"1.csv, row 2 \(line 4\), column '{column}': .*{message}", last)


def test_results_are_never_counted_twice_or_overwritten(run, batch):
    batch[::-1].to_csv("sorted.csv", index=False, sep=";")
    batch.assign(remark="checked").to_csv("annotated.csv", index=False)
    pd.concat([batch, batch.assign(**{"yield": 1})]).to_csv("grown.csv", index=False)
    for second in ["1.csv", "sorted.csv", "annotated.csv", "grown.csv"]:
        assert "repeats the results" in run(f"certify t.csv 1.csv {second} {CERTIFY}", 2).last
    assert "overwrite" in run(f"certify t.csv 1.csv {CERTIFY} --output 1.csv", 2).last


def test_equal_results_from_different_days_are_two_batches(run, batch):
    for day in "12":
        batch.assign(day=day).to_csv(f"{day}.csv", index=False)
    one, two = (
        json.loads(run(f"certify t.csv {files} {CERTIFY} --json").out)["gap_bound"]
        for files in ["1.csv", "1.csv 2.csv"]
    )
    assert two < one


def test_an_output_is_replaced_only_while_nothing_has_been_typed_into_it(run):
    for command in COMMANDS * 2:
        run(f"{command} --output out.csv")
    fill("out.csv", MEANS, np.random.default_rng(0))
    Path("notes.csv").write_text("what,when\nbuy KOH,Monday\n")
    for command, name in itertools.product(COMMANDS, ["out.csv", "notes.csv"]):
        before = Path(name).read_bytes()
        assert "would overwrite" in run(f"{command} --output {name}", status=2).last
        assert Path(name).read_bytes() == before
    assert "plain CSV" in run(f"{COMMANDS[0]} --output out.ods", status=2).last


def test_certify_does_not_take_a_column_for_a_label_if_that_merges_rows(run):
    save(table=pd.DataFrame({"ligand": list("abcdef"), "loading": [5, 5, 5, 10, 10, 10]}))
    assert "differ only in 'ligand'" in run(COMMANDS[0]).err
    assert "--columns" in run(COMMANDS[2], status=2).last
    assert set(parse(run(f"{COMMANDS[2]} --columns ligand,loading").out)["row"]) == set(range(6))


def test_certify_refuses_a_corrected_copy_and_takes_files_after_its_options(run):
    run(f"{COMMANDS[2]} --output 1.csv")
    batch = fill("1.csv", MEANS, np.random.default_rng(0))
    assert run(f"{COMMANDS[2]} 1.csv").out == run(f"certify t.csv 1.csv {CERTIFY}").out
    batch.loc[0, "yield"] += 0.1
    batch.to_csv("fixed.csv", index=False)
    assert "repeats" in run(f"certify t.csv 1.csv {CERTIFY} fixed.csv", status=2).last
    batch.head(2).to_csv("part.csv", index=False)
    assert "too small" in run(f"{COMMANDS[2]} part.csv").err


SOME = np.where(np.arange(18) % 3, np.nan, MEANS)


def test_each_command_gives_the_rows_of_its_function(run):
    save(SOME)
    designed = experiments.design("t.csv", reward="yield", batch=8)
    suggested = experiments.suggest("t.csv", "yield", batch=8, minimize=True, seed=3)
    for line, frame in [(COMMANDS[0], designed), (f"{COMMANDS[1]} --minimize --seed 3", suggested)]:
        run(f"{line} --output o.csv")
        pd.testing.assert_frame_equal(tables.read("o.csv"), frame, check_dtype=False)


def test_explain_prints_its_report_and_writes_forecasts_and_a_plot(run):
    save(SOME)
    report = experiments.explain("t.csv", "yield")
    assert run("explain t.csv --reward yield --output all.csv --plot p.png").out == f"{report}\n"
    written = tables.read("all.csv")
    assert written["row"].tolist() == list(range(18))
    np.testing.assert_allclose(written[list(report.predictions)], report.predictions, rtol=1e-5)
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    save()
    assert "no two results differ" in run("explain t.csv --reward yield", 2).last


@pytest.mark.parametrize("line", COMMANDS)
def test_a_workbook_goes_in_and_comes_out_like_csv(run, line):
    save(SOME)
    run(f"{line} --output o.csv")
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Plan")
    for cells in [["Screen 4"], *csv.reader(io.StringIO(Path("t.csv").read_text("utf-8")))]:
        sheet.append(cells)
    for cell in sheet["B"]:
        cell.data_type = "s"
    book.save("t.xlsx")
    line = line.replace("t.csv", "t.xlsx")
    assert "with --sheet" in run(line, 2).last
    for _ in range(2):  # nothing has been typed into it, so it may be replaced
        run(f"{line} --sheet Plan --output o.xlsx")
    pd.testing.assert_frame_equal(tables.read("o.xlsx"), tables.read("o.csv"))
    written = openpyxl.load_workbook("o.xlsx")
    assert {(cell.value, cell.data_type) for cell in written.active["C"]} >= {("=A1", "s")}
    assert {cell.data_type for cell in written.active["D"][1:]} == {"n"}
    written.active["E2"] = 77.7
    written.save("o.xlsx")
    assert "would overwrite" in run(f"{line} --sheet Plan --output o.xlsx", 2).last


def test_a_written_workbook_keeps_percentages_and_codes(run):
    Path("t.csv").write_text("id,load,x\n007,2.5%,#N/A\n012,10%,b\n")
    run("design t.csv --batch 2 --output o.xlsx")
    first = openpyxl.load_workbook("o.xlsx").active[2]
    assert [(c.value, c.data_type) for c in first[1:]] == [
        ("007", "s"),
        (0.025, "n"),
        ("#N/A", "s"),
    ]
    assert tables.read("o.xlsx")["load"].tolist() == [2.5, 10]


@pytest.mark.parametrize(
    ("table", "options", "said"),
    [
        (GRID, "--reward dose --reward yield", "make one combined column"),
        (GRID.assign(pH=range(4, 22)), "", "warning: 'pH' counts up by one.* --columns"),
        (GRID, "", r"straight line in 'dose'.* --formula 'base \+ ligand \+ poly\(dose, 2\)'"),
    ],
)
def test_a_command_points_out_what_may_not_be_meant(run, table, options, said):
    save(table=table)
    assert re.search(said, run(f"design t.csv --batch 8 {options}").err)


def test_the_flag_that_a_message_names_mends_the_table(run):
    save(table=GRID.assign(notes=[""] * 17 + ["old bottle"]))
    assert run(COMMANDS[1], 2).last.endswith("with --ignore notes")
    run(f"{COMMANDS[1]} --ignore notes")
    save(table=GRID.replace("Café", "Толуол"), encoding="cp1251")
    assert re.search("not UTF-8.*--encoding", run(COMMANDS[0]).err)
    assert "Толуол" in run(f"{COMMANDS[0]} --encoding cp1251").out


@pytest.mark.parametrize("saved_as", ["cp1252", "utf-8-sig"])
def test_certify_takes_a_batch_that_excel_opened_as_windows_text(run, saved_as):
    table = GRID.rename(columns={"dose": "T °C"}).assign(base=GRID["base"] == "KOH")
    save(table=table)
    run(f"{COMMANDS[2]} --output 1.csv")
    assert Path("1.csv").read_bytes().startswith(b"row,")
    fill("1.csv", MEANS, np.random.default_rng(0))
    clean = run(f"{COMMANDS[2]} 1.csv").out
    shown = Path("1.csv").read_text("cp1252").replace("True", "TRUE").replace("False", "FALSE")
    Path("1.csv").write_text(shown.replace("\n", ",Zoé\n"), saved_as)
    assert run(f"{COMMANDS[2]} 1.csv").out == clean


def test_a_long_call_shows_progress_on_a_terminal_only(run, monkeypatch):
    assert "%|" not in run(COMMANDS[0]).err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "%|" in run(COMMANDS[0]).err
