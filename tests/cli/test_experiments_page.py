import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.skipif(os.name != "posix", reason="the page's commands are for a POSIX shell")
# Each row is the best in that page's lab: CsF and XPhos at the highest temperature.
@pytest.mark.parametrize(
    ("page", "best"), [("experiments.md", "for row 14."), ("certify.md", "Finished: row 47 ")]
)
def test_the_walk_through_runs_and_prints_what_the_page_shows(page, best, tmp_path):
    blocks = re.findall(r"```(sh|text)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    script = 'python() { "$PYTHON" "$@"; }\nlinbandit() { python -m linbandit_fast "$@"; }\n'
    script += "".join(body for kind, body in blocks if kind == "sh")
    result = subprocess.run(
        ["sh", "-ec", "exec 2>&1\n" + script],
        cwd=tmp_path,
        env=os.environ | {"PYTHON": sys.executable},
        stdout=subprocess.PIPE,
        text=True,
    )
    assert result.returncode == 0, result.stdout
    assert best in result.stdout

    # Which rows a seed picks may change between releases, so only the wording is held fixed.
    def wording(line):
        return re.sub(r"[\d.]+", "0", line)

    printed = set(map(wording, result.stdout.splitlines()))
    shown = [line for kind, body in blocks if kind == "text" for line in body.splitlines()]
    assert [
        line for line in shown if not re.match(r"\d+,", line) and wording(line) not in printed
    ] == []


def test_explain_draws_its_plot_whatever_backend_is_configured(tmp_path):
    (tmp_path / "t.csv").write_text("dose,y\n10,1\n20,4\n40,5\n")
    command = "-m linbandit_fast explain t.csv --reward y --plot effects.png"
    env = os.environ | {"MPLBACKEND": "module://not_installed"}
    subprocess.run([sys.executable, *command.split()], cwd=tmp_path, env=env, check=True)
    assert (tmp_path / "effects.png").read_bytes().startswith(b"\x89PNG")
