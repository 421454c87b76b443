import io

import numpy as np
import pandas as pd
import pytest

import linbandit_fast as lb
from linbandit_fast._cli import main

suggest = lb.experiments.suggest
VARY = {"temp": (20, 100, 5), "dose": (0.1, 0.9), "base": ["KOH", "CsF"], "hours": [1, 4, 16]}
HEADER = pd.DataFrame(columns=[*VARY, "y", "waste"])


def laboratory(runs):
    y = (
        5 * (runs["base"] == "CsF")
        - ((runs["temp"] - 70) / 20) ** 2
        - 20 * (runs["dose"] - 0.3) ** 2
    )
    return runs.assign(y=y, waste=runs["dose"] * runs["hours"])


def campaign(batches, reward="y", **options):
    runs = [HEADER]
    for _ in range(batches):
        past = pd.concat(runs[1:] or runs, ignore_index=True)
        runs.append(laboratory(suggest(past, reward, batch=6, vary=VARY, **options)))
    return runs[1:]


def test_a_campaign_from_a_bare_header_keeps_to_the_ranges_and_finds_the_peak():
    runs = pd.concat(campaign(5))
    assert runs["row"].isna().all() and not runs[[*VARY]].duplicated().any()
    assert set(runs["temp"]) <= set(range(20, 101, 5)) and set(runs["hours"]) <= {1, 4, 16}
    assert runs["dose"].between(0.1, 0.9).all() and (runs["dose"] == runs["dose"].round(3)).all()
    assert runs["y"].max() > 4.9
    assert list(runs) == ["row", *HEADER, "predicted", "uncertainty"]


def test_ranges_combine_with_goals_limits_and_shared_settings():
    options = {"minimize": "waste", "at_most": {"temp": 60}, "same": ["temp", "dose"]}
    for runs in campaign(3, ["y", "waste"], **options):
        assert runs[["temp", "dose"]].nunique().tolist() == [1, 1] and runs["temp"].max() <= 60
        assert "predicted waste" in runs


def test_a_small_grid_is_used_up_before_anything_is_repeated():
    past = pd.DataFrame({"x": [0.3, 0.1, 0.2], "y": [1, 2, None]})
    runs = suggest(past, "y", batch=2, vary={"x": (0.1, 0.5, 0.1)})
    assert sorted(runs["x"]) == [0.4, 0.5]
    with pytest.warns(UserWarning, match="no new condition is left for 5"):
        suggest(past, "y", batch=7, vary={"x": (0.1, 0.5, 0.1)})


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"temp": (100, 20)}, "'temp' is upside down"),
        ({"temp": (20, 100, 0)}, "a step above 0"),
        ({"temp": (0, 1, 1e-20)}, "too large or too fine"),
        ({"temp": (0, np.inf)}, "vary for 'temp'"),
        ({"temp": (1, 2, 3, 4)}, "levels go in a list"),
        ({"temp": range(10**12)}, "from 1 to 100,000 levels"),
        ({"base": []}, "from 1 to"),
        ({"base": ["KOH", None]}, "an empty level"),
        ({"heat": (1, 2)}, "no column 'heat'"),
        ({"y": (1, 2)}, "every goal is in"),
    ],
)
def test_bad_ranges_are_refused(vary, message):
    with pytest.raises(ValueError, match=message):
        suggest(HEADER, "y", batch=2, vary=vary)


def test_the_command_reads_decimal_commas_and_may_replace_its_own_output(tmp_path, capsys):
    (path := tmp_path / "past.csv").write_text(
        "dose;base;y\n0,5;KOH;1,5\n0,25;CsF;3\n0,7;CsF;failed\n"
    )
    words = ["suggest", str(path), "--reward", "y", "--batch", "3", "--vary", "dose=0.1..0.9:0.05"]
    words += ["--vary", 'base=CsF,"1,2-DME",C=O']
    assert main(words) == 0
    printed = capsys.readouterr()
    runs = pd.read_csv(io.StringIO(printed.out))
    assert runs["row"].isna().all() and set(runs["base"]) <= {"CsF", "1,2-DME", "C=O"}
    assert "2 results so far; the best is 3, in row 1." in printed.err
    for _ in range(2):
        assert main([*words, "--output", str(tmp_path / "next.csv")]) == 0
    assert (tmp_path / "next.csv").read_text() == printed.out


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_text_after_vary_gives_runs_or_one_line(tmp_path, capsys):
    (path := tmp_path / "past.csv").write_text("x,y\n1,2\n")
    rng, statuses = np.random.default_rng(0), set()
    pieces = [
        "0",
        "1",
        "25",
        "-",
        ".",
        "..",
        "..",
        ":",
        ",",
        "e",
        "1e999",
        "1e-300",
        '"',
        "=",
        " ",
        "α",
    ]
    for _ in range(150):
        text = "x=" + "".join(rng.choice(pieces, rng.integers(1, 6)))
        try:
            status = main(["suggest", str(path), "--reward=y", "--batch=1", f"--vary={text}"])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        assert out.count("\n") == 2 if status == 0 else err.count("error: ") == 1, text
        statuses.add(status)
    assert statuses == {0, 2}


def command(tmp_path, capsys, table, options):
    (path := tmp_path / "past.csv").write_text(table)
    assert main(["suggest", str(path), "--reward", "y", *options.split()]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out), dtype=str)


def test_new_runs_are_written_as_the_past_ones_and_the_levels_were(tmp_path, capsys):
    options = "--batch 1 --vary t=25..25:5 --vary h=3..4:2 --vary load=2.5%..3%:1 --vary lot=007"
    past = "t,h,load,lot,row,y\n20,1,5%,012,B,1\n"
    runs = command(tmp_path, capsys, past, f"{options} --vary row=A")
    assert runs.iloc[0, 1:6].tolist() == ["25", "3", "2.5%", "007", "A"]
    vary = {"dry": [True], "n": [3], "t": (20, 40, 5)}
    runs = suggest(pd.DataFrame(columns=[*vary, "y"]), "y", batch=2, vary=vary)
    assert [runs[name].dtype.kind for name in vary] == ["b", "i", "i"]


@pytest.mark.parametrize("text", ["20-100", "20:100:5", "20...100", "20 to 100", "20C..100C"])
def test_a_mistyped_range_is_not_taken_for_a_level(text, capsys):
    with pytest.raises(SystemExit):
        main(["suggest", "past.csv", "--reward=y", "--batch=1", f"--vary=t={text}"])
    assert "is not of the form temp=20..100" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("temps", "allowed"),
    [((0, 1e6), None), ((0.1, 1e6, 0.2), {96.9, 97.1}), ([5, 97, 500], {97})],
)
def test_a_narrow_limit_on_a_wide_range_is_met(temps, allowed):
    options = {"vary": VARY | {"temp": temps}, "same": "temp", "batch": 3}
    runs = suggest(HEADER, "y", at_least={"temp": 96.9}, at_most={"temp": 97.2}, **options)
    assert runs["temp"].between(96.9, 97.2).all() and (not allowed or runs["temp"][0] in allowed)
    with pytest.raises(ValueError, match="'temp' has no value that is at most -1"):
        suggest(HEADER, "y", at_most={"temp": -1}, **options)


def test_a_plate_with_one_temperature_holds_every_combination_of_the_rest():
    vary = {"base": list("ABCDEFGH"), "hours": range(12), "temp": (20, 100)}
    runs = suggest(HEADER, "y", batch=96, vary=vary, same="temp")
    assert runs["temp"].nunique() == 1 and not runs[[*vary]].duplicated().any()


def test_a_long_batch_of_few_conditions_repeats_them_evenly():
    past = pd.DataFrame({"x": [1, 2], "t": [1, 2], "y": [1, 2]})
    with pytest.warns(UserWarning, match="no new condition is left for 598"):
        runs = suggest(past, "y", batch=600, same="t", vary={"x": [1, 2], "t": (3, 9)})
    assert runs.value_counts(["x", "t"]).tolist() == [300, 300]
