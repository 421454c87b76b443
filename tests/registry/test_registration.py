import importlib
import os
import re
import sys
import threading
import types
from pathlib import Path

import numpy as np
import pytest

import linbandit_fast as lb

PROBLEM = lb.Problem(np.eye(2), [0, 1])

GOOD = """
import linbandit_fast as lb

class First:
    def __init__(self, arms): pass
    def select(self): return 0
    def update(self, arm, reward): pass

@lb.hookimpl
def linbandit_policies():
    return {NAME: First}
"""


def module(name, source):
    made = types.ModuleType(name)
    exec(source, made.__dict__)
    return made


def claiming(name):
    return GOOD.replace("NAME", repr(name))


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay out a package as an installer would, with one entry point."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("LINBANDIT_PLUGINS", raising=False)

    def lay_out(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        info = tmp_path / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[linbandit_fast]\nmain = {name}\n")
        importlib.invalidate_caches()

    yield lay_out
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)


def test_the_built_in_names(monkeypatch):
    monkeypatch.setenv("LINBANDIT_PLUGINS", "0")
    assert " ".join(sorted(lb.plugins.policies())) == (
        "bandit gap-elimination gaussian-ts lingape lints linucb model-free od-linbai "
        "online-to-batch phased-elimination rage static-design uniform"
    )
    assert list(lb.plugins.problems()) == ["sphere", "soare", "ball"]
    assert list(lb.plugins.noises()) == ["gaussian", "uniform", "bernoulli"]
    assert list(lb.plugins.misspecifications()) == ["uniform", "sine", "adversarial"]


@pytest.mark.parametrize(
    "source",
    [
        "import a_module_that_is_missing",
        "def broken(:",
        "raise SystemExit(1)",
        "",
        claiming("half") + "@lb.hookimpl\ndef linbandit_noises(): raise RuntimeError('no')",
        claiming("half") + "@lb.hookimpl\ndef linbandit_noises(): return ['a list']",
        claiming("half") + "@lb.hookimpl\ndef linbandit_noises(): return {'a': 1}",
        claiming("half") + "@lb.hookimpl\ndef linbandit_noises(extra): return {}",
        claiming("half") + "@lb.hookimpl\ndef linbandit_noise(): return {}",
        claiming("a:b"),
    ],
    ids=lambda source: source[-30:],
)
def test_a_broken_plugin_is_one_warning_and_the_rest_load(source, install):
    install("a_good", claiming("a"))
    install("m_broken", source)
    install("z_good", claiming("z"))
    with pytest.warns(UserWarning, match="plugin m_broken .* failed to load") as caught:
        names = lb.plugins.policies()
    assert len(caught) == 1
    assert {"lints", "a", "z"} <= set(names)
    assert "half" not in lb.plugins.policies()


def test_entry_points_can_be_switched_off(install, monkeypatch):
    install("a_good", claiming("a"))
    monkeypatch.setenv("LINBANDIT_PLUGINS", "0")
    assert "a" not in lb.plugins.policies()


def test_a_plugin_may_use_the_registry_while_it_loads(install):
    install("a_good", claiming("a") + "EXAMPLE = lb.problems.soare()")
    assert "a" in lb.plugins.policies()


def test_a_name_claimed_twice_fails_only_when_used_and_names_both_owners(install):
    install("squatter", claiming("lints"))
    assert "linucb" in lb.simulate(PROBLEM, "linucb", horizon=1).regret
    with pytest.raises(ValueError, match="both linbandit-fast and squatter"):
        lb.simulate(PROBLEM, "lints", horizon=1)
    factory = lb.plugins.policies()["lints"]
    with pytest.raises(ValueError, match="both linbandit-fast and squatter"):
        factory(PROBLEM.arms)


def test_two_plugins_registered_by_hand_can_clash():
    lb.plugins.register(module("one", claiming("mine")))
    lb.plugins.register(module("two", claiming("mine")))
    with pytest.raises(ValueError, match="both one and two"):
        lb.simulate(PROBLEM, "mine", horizon=1)


def test_a_plugin_does_not_clash_with_itself(install):
    install("a_good", claiming("a"))
    plugin = importlib.import_module("a_good")
    lb.plugins.register(plugin)
    lb.plugins.register(plugin)
    assert lb.plugins.policies()["a"] is plugin.First


def test_running_a_notebook_cell_again_replaces_its_plugin():
    cell = (
        "import linbandit_fast as lb\n"
        "class Mine:\n"
        "    @lb.hookimpl\n"
        "    def linbandit_policies(self): return {'mine': lb.%s}\n"
        "lb.plugins.register(Mine())"
    )
    module("notebook", cell % "LinTS")
    module("notebook", cell % "LinUCB")
    assert lb.plugins.policies()["mine"] is lb.LinUCB


def test_registering_something_without_hooks_says_what_it_needs():
    with pytest.raises(ValueError, match=r"cannot register plugin plain.*@lb.hookimpl"):
        lb.plugins.register(module("plain", "def linbandit_policies(): return {}"))


def test_names_registered_by_hand_work_in_workers_that_cannot_import_them(monkeypatch):
    parent = os.getpid()

    def by_look_up(arms):
        assert os.getpid() != parent
        return lb.plugins.policies()["mine"](arms)

    class Unsendable:
        @lb.hookimpl
        def linbandit_noises(self):
            lock = threading.Lock()
            return {"unused": lambda: lock}

    plugin = module("only_here", claiming("mine"))
    monkeypatch.setitem(sys.modules, "only_here", plugin)
    with pytest.raises(ImportError, match=r"only_here.*lb.plugins.register"):
        lb.simulate(PROBLEM, plugin.First, horizon=1, jobs=2)
    lb.plugins.register(plugin)
    lb.plugins.register(Unsendable())
    policies = ["mine", "online-to-batch:policy=mine", by_look_up]
    result = lb.simulate(PROBLEM, policies, horizon=20, runs=2, jobs=2)
    assert [regret[:, -1].tolist() for regret in result.regret.values()] == [[20, 20]] * 3


def test_the_examples_of_the_plugin_page_run_in_order(capsys):
    page = (Path(__file__).parents[2] / "docs/plugins.md").read_text("utf-8")
    module("page", "".join(re.findall(r"(?ms)^```python\n(.*?)^```", page)))
    assert re.search(r"^Late .*^Greedy ", capsys.readouterr().out, re.MULTILINE | re.DOTALL)
