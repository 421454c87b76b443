import io
import sys

import pytest

from linbandit_fast._cli import main


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "base,y\nα-KOH,9\nα-KOH,8\nCsF,1\nCsF,2\n"
    (tmp_path / "t.csv").write_text(rows, "utf-8")


def test_a_report_is_printed_in_any_locale(monkeypatch):
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["explain", "t.csv", "--reward", "y"]) == 0
    assert "\N{GREEK SMALL LETTER ALPHA}-KOH" in out.buffer.getvalue().decode()


@pytest.mark.parametrize("line", ["compare --horizon 1000000000000", "explain t.csv --reward y"])
def test_a_plot_that_needs_a_missing_program_is_refused_before_the_work(line, monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    assert main([*line.split(), "--plot", "r.pgf"]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), "--plot r.pgf: cannot draw it" in err) == ("", 1, True)
