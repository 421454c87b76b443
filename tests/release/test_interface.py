import inspect
import re
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest

import linbandit_fast as lb
from linbandit_fast._cli import main
from linbandit_fast._support import built_ins

ROOT = Path(__file__).parents[2]
PACKAGE = Path(lb.__file__).parent


# Users do not call these with arguments of their own.
NOT_CALLED = {"Design", "Policy", "ContextualPolicy", "Identifier", "MisfitWarning", "hookimpl"}


def call(name, thing):
    """How `thing` is written in a program, with defaults and without types."""
    if not callable(thing) or name in NOT_CALLED:
        return name
    parameters = inspect.signature(thing).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(plain)}"


def members(name, thing):
    public = (member for member in dir(thing) if member[0] != "_")
    return [f"{name}.{call(member, getattr(thing, member))}" for member in public]


def signatures():
    for listed in sorted(lb.__all__):
        top = getattr(lb, listed)
        inner = {f"{listed}.{name}": getattr(top, name) for name in getattr(top, "__all__", [])}
        for name, thing in (inner or {listed: top}).items():
            yield call(name, thing)
            if inspect.isclass(thing) and not issubclass(thing, Warning):
                yield from members(name, thing)
    table = pd.DataFrame({"x": [0.0, 1, 2, 5], "y": [1, 2, 3, None]})
    problem = lb.problems.sphere(3, 2)
    values = {
        "simulate()": lb.simulate(problem, "uniform", horizon=1),
        "identify()": lb.identify(problem, "od-linbai", budget=4),
        "Problem.noise": problem.noise,
        "evaluate()": lb.evaluate([1.0] * 500, [0] * 500, [1.0] * 500, [1.0] * 500),
        "experiments.explain()": lb.experiments.explain(table, "y"),
        "experiments.certify()": lb.experiments.certify(table[["x"]], "y", noise_sd=1, epsilon=1),
    }
    for name, value in values.items():
        yield from members(name, value)


def flags():
    with redirect_stdout(StringIO()) as printed, pytest.raises(SystemExit):
        main(["--version"])
    assert printed.getvalue() == f"linbandit-fast {lb.__version__}\n"
    for command in [
        "compare",
        "identify",
        "design",
        "suggest",
        "explain",
        "certify",
        "report",
        "plugins",
    ]:
        with redirect_stdout(StringIO()) as printed, pytest.raises(SystemExit):
            main([command, "--help"])
        usage = printed.getvalue().partition("\n\n")[0]
        yield " ".join(["linbandit", command, *sorted(re.findall(r"--[\w-]+", usage))])


def test_the_public_signatures_are_the_released_ones():
    # A line that goes or changes may break a program: CHANGELOG.md then needs its upgrade step.
    released = Path(__file__).with_name("signatures.txt").read_text("utf-8").splitlines()
    assert [*signatures(), *flags()] == released


def test_nothing_is_public_by_accident():
    for module in [lb, lb.experiments, lb.plugins, lb.problems, lb.spaces, lb.tables, lb.testing]:
        assert {name for name in dir(module) if name[0] != "_"} == set(module.__all__)


def stub():
    homes = dict.fromkeys(built_ins.PUBLIC_MODULES, "")
    homes |= {name: f".{e.home}" for name, e in built_ins.BUILT_INS.items() if not e.shown_in}
    lines = (f"from linbandit_fast{home} import {name} as {name}\n" for name, home in homes.items())
    return "".join(sorted(lines)) + "\n__version__: str\n"


def test_editors_see_the_same_names():
    assert (PACKAGE / "__init__.pyi").read_text() == stub()


def test_the_reference_lists_every_name():
    page = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert {*re.findall(r"(?m)^::: linbandit_fast\.(\w+)$", page), "hookimpl"} == set(lb.__all__)


if __name__ == "__main__":
    (PACKAGE / "__init__.pyi").write_text(stub())
    lines = [*signatures(), *flags()]
    Path(__file__).with_name("signatures.txt").write_text("\n".join(lines) + "\n", "utf-8")
