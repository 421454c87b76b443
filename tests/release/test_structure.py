"""The shape of the package, as docs/architecture.md gives it."""

import ast
import graphlib
from pathlib import Path

import pytest

import linbandit_fast as lb
from linbandit_fast._support.built_ins import BUILT_INS

PACKAGE = Path(lb.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}
# A module may import from its own layer and those below. Modules that are not listed come last.
LAYERS = [
    ["_cli", "__main__"],
    ["testing", "problems", "spaces", "experiments", "_experiments", "_agent"],
    ["_simulation", "_evaluation"],
    ["plugins", "_registry"],
    ["_identifiers"],
    ["_batch"],
    ["_policies"],
    ["tables", "_tables"],
    ["_design"],
    ["_models", "_arms"],
    ["_saving"],
]


def imports(module, source):
    """The modules that `source` names: anywhere in it, in an import statement or in a string."""
    by_string = "import_module" in source or "__import__" in source
    # The list of built-ins is data: like an entry point, it is resolved when a name is asked for.
    names, by_string = set(), by_string and not module.endswith(".built_ins")
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            inner = [f"{node.module}.{alias.name}" for alias in node.names]
            native = "linbandit_fast._native"
            names |= {name if name in {*MODULES, native} else node.module for name in inner}
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and by_string:
            names |= {node.value, f"{module}.{node.value}", f"linbandit_fast.{node.value}"}
    return (names & MODULES.keys()) - {module}


GRAPH = {module: imports(module, path.read_text("utf-8")) for module, path in MODULES.items()}
GRAPH["linbandit_fast"] |= {f"linbandit_fast.{e.home}" for e in BUILT_INS.values()} & MODULES.keys()


def test_no_import_goes_in_a_circle():
    assert set(graphlib.TopologicalSorter(GRAPH).static_order()) == MODULES.keys()


@pytest.mark.parametrize(
    "line",
    [
        "from linbandit_fast import LinTS",
        "def f(): import_module('linbandit_fast._saving.loading')",
    ],
)
def test_a_circle_would_be_found(line):
    graph = {
        **GRAPH,
        "linbandit_fast._support.checks": imports("linbandit_fast._support.checks", line),
    }
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(graph).prepare()


def test_no_import_goes_in_a_circle_between_folders():
    folders = {}
    for module in GRAPH.keys() - {"linbandit_fast"}:
        targets = {target.split(".")[1] for target in GRAPH[module] - {"linbandit_fast"}}
        folder = module.split(".")[1]
        folders.setdefault(folder, set()).update(targets - {folder})
    assert "_support" in folders["_saving"]
    graphlib.TopologicalSorter(folders).prepare()


def test_imports_point_down():
    def layer(module):
        name = module.split(".")[1]
        return next((depth for depth, names in enumerate(LAYERS) if name in names), len(LAYERS))

    for module in GRAPH.keys() - {"linbandit_fast"}:
        for target in GRAPH[module] - {"linbandit_fast"}:
            assert layer(target) >= layer(module), f"{module} imports {target}"


def test_no_policy_has_more_than_four_ancestors():
    policies = [kind for name in lb.__all__ if hasattr(kind := getattr(lb, name), "select")]
    assert len(policies) > 15
    assert [kind for kind in policies if len(set(kind.__mro__) - {kind, object}) > 4] == []
