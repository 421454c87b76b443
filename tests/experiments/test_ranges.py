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
