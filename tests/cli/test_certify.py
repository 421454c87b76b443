import io
import itertools
import json
import re
import shlex

import pandas as pd
import pytest

import linbandit_fast as lb
from linbandit_fast._cli import main

GRID = pd.DataFrame(itertools.product("ABCDE", range(10, 410, 10)), columns=["base", "dose"])
CERTIFY = "certify 'my table.csv' --reward y --noise-sd 1 --epsilon 5"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    GRID.to_csv("my table.csv", index=False)

    def command(line, status=0):
        assert main(shlex.split(line)) == status, capsys.readouterr().err
        return capsys.readouterr()

    return command


def save(rows, rewards):
    GRID.iloc[rows].assign(row=rows, y=rewards).to_csv("1.csv", index=False)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--linear", {"linear": True}),
        ("--top 30%", {"top": 0.3}),
        ("--top 0.3 --seed 4 --batch 7", {"top": 0.3, "seed": 4, "batch": 7}),
        ("--best-possible 0 --minimize", {"best_possible": 0, "minimize": True}),
    ],
)
def test_the_command_gives_the_rows_of_the_function(run, flags, options):
    save([0, 50, 199], [10.0, 12.0, 11.0])
    standing = lb.experiments.certify(
        "my table.csv", "y", ["1.csv"], noise_sd=1, epsilon=5, **options
    )
    written = pd.read_csv(io.StringIO(run(f"{CERTIFY} 1.csv {flags}").out))
    pd.testing.assert_frame_equal(written, standing.runs, check_dtype=False)


def test_the_command_that_is_offered_on_a_misfit_carries_on(run):
    save([0, 20, 39], [10.0, 90.0, 10.0])
    said = run(f"{CERTIFY} 1.csv --linear --batch 9 --output 2.csv", 1).err
    assert "--formula 'base + poly(dose, 2)'" in said
    said = run(re.search(r"^  linbandit (certify .*)$", said, re.MULTILINE)[1]).err
    assert "Row 20 has the best result so far" in said
    assert len(pd.read_csv("2.csv")) == 9


def test_the_noise_is_optional_and_a_linear_campaigns_file_needs_its_flag(run):
    line = "certify 'my table.csv' --reward y --epsilon 5"
    assert "the best 5%" in run(line).err
    save([0, 50, 199], [10.0, 12.0, 11.0])
    assert re.search("add --linear to carry on .* or --top 5%", run(f"{line} 1.csv", 2).err)
    assert "more repeat runs" in run(f"{line} 1.csv --linear").err


def test_a_refuted_setting_is_named_by_its_flag(run):
    save([3, 3], [120.0, 121.0])
    out, err = run(f"{CERTIFY} 1.csv --best-possible 100 --json", 1)
    assert err.splitlines()[-1].startswith("No guarantee: the results refute --best-possible")
    assert "carry on" not in err
    assert json.loads(out) == {"done": False, "best": None, "gap_bound": None, "lack_of_fit": None}


@pytest.mark.parametrize("top", ["5", "100%", "-0.1", "nan"])
def test_a_share_outside_its_range_is_refused(run, top):
    assert "--top must be" in run(f"{CERTIFY} --top {top}", 2).err
