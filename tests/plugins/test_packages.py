"""Plugins installed by pip, offline and into a folder of their own, and used as a user would."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
OFFLINE = ["--no-build-isolation", "--no-deps", "--no-index", "--disable-pip-version-check"]


def run(line, site, cwd=None):
    """Run a `pip`, `python` or `linbandit` command line with `site` as an extra site-packages."""
    program, *arguments = shlex.split(line)
    command = {
        "pip": ["-m", "pip", *arguments, *OFFLINE, "--target", str(site)],
        "python": arguments,
        "linbandit": ["-m", "linbandit_fast", *arguments],
    }[program]
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, *command],
        env=os.environ | {"PYTHONPATH": path, "LINBANDIT_PLUGINS": "1"},
        cwd=cwd,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    packages = [str(file.parent) for file in ROOT.glob("plugins/*/pyproject.toml")]
    run(shlex.join(["pip", "install", *packages]), folder)
    return folder


def test_installed_plugins_are_listed_with_their_packages(site):
    rows = [line.split()[:3] for line in run("linbandit plugins", site).splitlines()]
    assert ["policy", "phe", "linbandit-phe"] in rows
    assert ["noise", "student-t", "linbandit-stress"] in rows
    assert ["misspecification", "step", "linbandit-stress"] in rows


def test_installed_plugins_work_together_and_alike_in_worker_processes(site):
    line = (
        "linbandit compare --problem sphere:n_arms=50,dim=4 --noise student-t:df=4,sd=0.5 "
        "--misspecification step:epsilon=0.02 --policy phe --policy uniform "
        "--policy online-to-batch:policy=phe,budget=50 --horizon 500 --runs 4 --json --jobs "
    )
    one, two = (
        {name: entry["final_regret"] for name, entry in report["policies"].items()}
        for report in (json.loads(run(line + jobs, site)) for jobs in "12")
    )
    assert one == two
    assert sum(one["phe"]) < sum(one["uniform"]) / 5


CHECKS = """
import numpy as np
import linbandit_fast as lb

lb.testing.check_policy("phe")
lb.testing.check_noise("student-t")
lb.testing.check_misspecification("step")
noise = lb.plugins.noises()["student-t"](df=8, sd=2)
errors = noise.sample(np.zeros(400_000), np.random.default_rng(0))
print(errors.std(), np.mean(errors**4) / errors.var() ** 2)
"""


def test_installed_plugins_keep_the_rules(site):
    sd, kurtosis = map(float, run(shlex.join(["python", "-c", CHECKS]), site).split())
    assert sd == pytest.approx(2, rel=0.01)
    assert kurtosis == pytest.approx(3 + 6 / (8 - 4), rel=0.1)


def test_the_manual_leads_from_an_empty_folder_to_a_regret_plot(tmp_path):
    page = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
    steps = page.split("\n## From an empty folder")[1].split("\n## ")[0]
    folder = tmp_path / "empty"
    folder.mkdir()
    for name, text in re.findall(r"`(\S+)`:\n\n```(?:python|toml)\n(.*?)```", steps, re.DOTALL):
        (folder / name).write_text(text, encoding="utf-8")
    lines = "".join(re.findall(r"```sh\n(.*?)```", steps, re.DOTALL)).splitlines()
    printed = [run(line, tmp_path / "site", folder) for line in lines]
    assert re.search(r"^greedy:rate=0.2 +[\d,.]+ +\+/-", printed[-1], re.MULTILINE)
    assert (folder / "regret.png").read_bytes().startswith(b"\x89PNG")
