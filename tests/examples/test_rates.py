import runpy
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "examples" / "rates.py"


def test_the_script_draws_its_figure_and_finds_regret_sublinear(tmp_path, monkeypatch, capsys):
    image = tmp_path / "rates.png"
    monkeypatch.setattr(sys, "argv", ["rates.py", str(image), "--horizon", "500", "--runs", "1"])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    slopes = {
        tuple(words[:3]): words[-1]
        for words in map(str.split, capsys.readouterr().out.splitlines())
    }
    assert 0.3 < float(slopes["lints", "against", "T"]) < 0.7
    assert image.read_bytes().startswith(b"\x89PNG")
