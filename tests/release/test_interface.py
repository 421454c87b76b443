import ast
import re
import subprocess
import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import pytest
import reference

import linbandit_fast as lb
from linbandit_fast._cli import main

ROOT = Path(__file__).parents[2]
PACKAGE = Path(lb.__file__).parent


def signatures():
    for name, thing in (pair for listed in sorted(lb.__all__) for pair in reference.expand(listed)):
        yield reference.call(name, thing)
        yield from (f"{name}.{reference.call(*member)}" for member in reference.members(thing))
    problem = lb.problems.sphere(3, 2)
    values = {
        "simulate()": lb.simulate(problem, "uniform", horizon=1),
        "identify()": lb.identify(problem, "od-linbai", budget=4),
        "Problem.noise": problem.noise,
    }
    for name, value in values.items():
        public = (member for member in dir(value) if member[0] != "_")
        yield from (f"{name}.{reference.call(each, getattr(value, each))}" for each in public)


def flags():
    with redirect_stdout(StringIO()) as printed, pytest.raises(SystemExit):
        main(["--version"])
    assert printed.getvalue() == f"linbandit-fast {lb.__version__}\n"
    for command in ["compare", "identify", "design", "suggest", "certify", "plugins"]:
        with redirect_stdout(StringIO()) as printed, pytest.raises(SystemExit):
            main([command, "--help"])
        usage, rest = printed.getvalue().split("\n\n", 1)
        assert f"  linbandit {command}" in rest, "--help must give an example"
        yield " ".join(["linbandit", command, *sorted(re.findall(r"--[\w-]+", usage))])


def test_the_public_signatures_are_the_released_ones():
    # A release's lines are kept for good: add lines, or optional arguments, and remove nothing.
    released = Path(__file__).with_name("signatures.txt").read_text("utf-8").splitlines()
    assert [*signatures(), *flags()] == released


def test_nothing_is_public_by_accident():
    for module in [lb, lb.plugins, lb.problems, lb.tables, lb.testing]:
        assert {name for name in dir(module) if name[0] != "_"} == set(module.__all__)


def test_editors_see_the_same_names():
    tree = ast.parse((PACKAGE / "__init__.pyi").read_text())
    imports = (node for node in tree.body if isinstance(node, ast.ImportFrom))
    assert {alias.asname for node in imports for alias in node.names} == set(lb.__all__)


def test_the_stubs_match_the_native_module(tmp_path):
    command = [sys.executable, "-m", "mypy.stubtest", "linbandit_fast._native"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_the_reference_describes_every_name_and_is_up_to_date():
    assert sorted(" ".join(reference.SECTIONS.values()).split()) == sorted(lb.__all__)
    written = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert written == reference.page() + "\n", "run `make reference`"
