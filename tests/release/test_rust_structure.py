"""Imports between the folders of the Rust core point one way, those of its tests included."""

import graphlib
import re
from pathlib import Path

import pytest

CORE = Path(__file__).parents[2] / "rust/core/src"
pytestmark = pytest.mark.skipif(not CORE.exists(), reason="the Rust source is not here")


def imports():
    """For each folder, the others that it names: directly, or by what `lib.rs` takes from them."""
    home = {path.name: path.name for path in CORE.iterdir() if path.is_dir()}
    graph = {folder: set() for folder in home}
    for folder, path in re.findall(
        r"pub use (\w+)::([^;]+);", (CORE / "lib.rs").read_text("utf-8")
    ):
        home |= dict.fromkeys(re.findall(r"(\w+)(?=[,}]|$)", path), folder)
    for folder, named in graph.items():
        for file in (CORE / folder).rglob("*.rs"):
            code = re.sub(r"//.*", "", file.read_text("utf-8"))
            # A macro's `$crate` is expanded in its caller.
            for names in re.findall(r"(?<!\$)crate::(\w+|\{[^;]+)", code):
                named |= {home.get(name) for name in re.findall(r"\w+", names)} - {None, folder}
    return graph


def test_no_folders_import_each_other():
    graph = imports()
    assert {"kernels", "support"} <= graph["search"]
    graphlib.TopologicalSorter(graph).prepare()


def test_the_search_knows_no_model():
    assert not imports()["search"] & {"models", "regression", "policies"}


def test_the_module_asks_for_the_gil_that_its_locks_rely_on():
    """Only a free-threaded interpreter could observe this."""
    assert "#[pymodule(gil_used = true)]" in (CORE / "../../bindings/src/lib.rs").read_text("utf-8")
