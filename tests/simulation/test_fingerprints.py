import sys
from types import ModuleType

import numpy as np
import pandas as pd
import pytest

import linbandit_fast as lb
from linbandit_fast._simulation.fingerprints import fingerprint

HELPERS = "def shrink(x):\n    return x / 11\n"
SOURCE = """
import dataclasses, functools, threading
import numpy as np
import helpers

RATE, CONFIG, WEIGHTS, UNUSED = 0.12, {"size": 13}, np.array([14.0]), 99
LOG, COUNTS, total, LOCK = [], {"built": 0}, 0, threading.Lock()

@dataclasses.dataclass
class Settings:
    width: int = 15

@functools.cache
def table(n):
    return n + 16

class Base:
    level = 17

    @property
    def scale(self):
        return 18

    @staticmethod
    def offset():
        return [x + 19 for x in range(2)]

def make(bonus):
    class Policy(Base):
        built = 0

        def __init__(self, arms, depth=20, *, inner="inner:x=1"):
            global total
            with LOCK:
                total += 1
                Policy.built += 1
                COUNTS["built"] += 1
                LOG.append(len(LOG))
            self.level += 1
            self.value = table(2), Settings(), WEIGHTS

        def select(self):
            return helpers.shrink(RATE * CONFIG["size"] + bonus)

    return Policy

policy = make(21)
"""


@pytest.fixture
def define(monkeypatch):
    def define(old="", new=""):
        assert old in SOURCE + HELPERS
        monkeypatch.setitem(sys.modules, "helpers", helpers := ModuleType("helpers"))
        exec(HELPERS.replace(old, new), vars(helpers))
        exec(SOURCE.replace(old, new), names := {})
        return names["policy"]

    return define


@pytest.mark.parametrize("number", range(11, 22))
def test_an_edit_to_anything_that_a_policy_uses_changes_it(define, number):
    assert fingerprint(define(str(number), "77")) != fingerprint(define())


@pytest.mark.parametrize(
    ("old", "new"), [("99", "98"), ("\nclass Base", "\n\n# A note.\nclass Base")]
)
def test_other_edits_do_not(define, old, new):
    assert fingerprint(define(old, new)) == fingerprint(define())


def test_nor_does_running_it_though_it_keeps_logs_and_counts(define):
    before = fingerprint(policy := define())
    policy(None).select()
    assert fingerprint(policy) == before


def test_it_follows_a_spec_to_the_plugin_that_it_names(define, monkeypatch):
    def with_inner(factory):
        monkeypatch.setattr("linbandit_fast._registry.registrations._by_hand", [])
        plugin = ModuleType("plugin")
        plugin.linbandit_policies = lb.hookimpl(lambda: {"inner": factory})
        lb.plugins.register(plugin)
        return fingerprint(define())

    assert with_inner(lambda arms: 1) == with_inner(lambda arms: 1) != with_inner(lambda arms: 2)


def test_it_reads_a_module_that_is_imported_late(tmp_path, monkeypatch):
    def policy(arms):
        import late_helper

        return late_helper

    monkeypatch.syspath_prepend(tmp_path)
    prints = []
    for text in "rate = 1", "rate = 2":
        (tmp_path / "late_helper.py").write_text(text)
        prints.append(fingerprint(policy))
    assert prints[0] != prints[1]


def test_it_reads_an_installed_policy_but_no_other_library(monkeypatch):
    def installed(value):
        monkeypatch.setitem(sys.modules, "bought", module := ModuleType("bought"))
        module.__file__ = "/venv/site-packages/bought.py"
        exec(f"class Policy:\n    def select(self):\n        return {value}", vars(module))
        part = module.Policy
        return fingerprint(part), fingerprint(lambda arms: part())

    (own, user), (edited_own, edited_user) = installed(0), installed(1)
    assert own != edited_own and user == edited_user


@pytest.mark.parametrize("hold", [list, np.array, lambda values: pd.DataFrame({"x": values})])
def test_it_reads_the_data_that_a_problem_is_made_from(hold):
    def reading(last):
        data = hold([*range(2000), last])
        return fingerprint(lambda seed: data)

    assert reading(0) == reading(0) != reading(1)
