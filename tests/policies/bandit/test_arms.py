"""The forms of `arms`, and the mapping."""

import copy
import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest

import linbandit_fast as lb

FILMS = {"m1": {"year": 1995, "genres": ["b", "a"]}, "m2": {"year": 2001, "genres": ["c"]}}
ROWS = {0: [1.0, 0.0], 1: [0.0, 1.0]}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ((), {}),
        (["b", 1, "1", -(2**100)], {"b": {}, 1: {}, "1": {}, -(2**100): {}}),
        (np.array([2**64 - 1, 3], np.uint64), {2**64 - 1: {}, 3: {}}),
        ((name for name in np.array(["x", "y"])), {"x": {}, "y": {}}),
        ({"y", "x"}, {"x": {}, "y": {}}),
        (np.int32(2), {0: {}, 1: {}}),
        (FILMS, FILMS),
        (pd.DataFrame.from_dict(FILMS, orient="index"), FILMS),
        (pl.DataFrame([{"id": name, **film} for name, film in FILMS.items()]), FILMS),
        (np.eye(2, dtype=np.float32), ROWS),
        ([[1, 0], [0, 1]], ROWS),
        (lb.ArmSet(np.eye(2)), ROWS),
    ],
)
def test_the_forms_of_arms(given, expected):
    arms = lb.Bandit(given).arms
    assert list(arms.items()) == list(expected.items())
    assert {type(arm) for arm in arms} <= {str, int}


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ("ab", TypeError, "arms must be a list of ids"),
        (2.0, TypeError, "arms must be a list of ids"),
        (True, TypeError, "arms must be an integer"),
        (-1, ValueError, "at least 0"),
        (10**12, ValueError, "at most"),
        ([0.5], TypeError, "an int, not float"),
        ([True], TypeError, "an int, not bool"),
        ([2**200], ValueError, "128 bits"),
        (["a", "a"], ValueError, "'a' twice"),
        (pd.DataFrame({"x": [1, 2]}, [5, 5]), ValueError, "5 twice"),
        ({"a": {"x": 1}, "b": {"x": "one"}}, ValueError, "arm 'b': the field 'x' is a category"),
    ],
)
def test_bad_arms_are_refused(given, error, message):
    with pytest.raises(error, match=message):
        lb.Bandit(given)


def test_it_follows_a_dict_through_any_changes():
    rng, bandit, plain = np.random.default_rng(0), lb.Bandit(seed=0), {}
    for t in range(400):
        arm = [*"abcd", 1, 2][rng.integers(6)]
        if rng.random() < 0.5:
            bandit.arms[arm] = plain[arm] = {"made": {"on": dt.date(2000 + t, 1, 1)}, "t": t}
        else:
            assert bandit.arms.pop(arm, None) == plain.pop(arm, None)
        assert list(bandit.arms.items()) == list(plain.items())
        assert set(bandit.top_k(None, 9)) == set(plain)
        if plain:
            chances = bandit.probabilities(among=[last := list(plain)[-1]], draws=2)
            assert chances.tolist() == [arm == last for arm in plain]
    assert 1.5 not in bandit.arms and None not in bandit.arms
    with pytest.raises(KeyError, match="never"):
        del bandit.arms["never"]
    assert copy.deepcopy(bandit.arms) == plain
    bandit.arms.clear()
    assert not bandit.arms


def test_attributes_are_copied_in_and_out():
    bandit = lb.Bandit({"m": (film := {"genres": ["a"]})})
    film["genres"].append("b")
    bandit.arms["m"]["genres"].append("c")
    assert bandit.arms == {"m": {"genres": ["a"]}}


def test_what_was_learnt_outlasts_new_attributes_and_deletion():
    bandit = lb.Bandit(["a", "b", "late"], seed=0)
    del bandit.arms["late"]
    for t in range(100):
        bandit.update_many(["a", "b", "late"], np.array([5, 0, 9]) + t % 2)
    assert {bandit.select(among=["late", "b"]) for _ in range(20)} == {"b"}
    bandit.arms["a"], bandit.arms["late"] = {"price": 3}, None
    assert bandit.predict()[0] == pytest.approx([5.5, 0.5, 9.5], abs=0.5)


def test_the_arms_deleted_longest_ago_are_forgotten_at_last(state):
    bandit = lb.Bandit(["kept", "old"], seed=0)
    for t in range(50):
        bandit.update_many(["kept", "old"], [t % 2, 9])
    del bandit.arms["old"]
    sizes = []
    for arm in range(10**5, 10**5 + 24_000):
        bandit.arms[arm] = None
        del bandit.arms[arm]
        if arm == 10**5 + 10_000:
            # It has taken over the slot of "old", and none of its rewards.
            assert bandit.predict(among=[arm])[0] == pytest.approx(
                bandit.predict(among=[arm - 1])[0]
            )
        if arm % 6000 == 0:
            sizes.append(len(state(bandit)["catalogue"]))
    assert sizes[-1] < 1.1 * sizes[-2]
    bandit.update(arm - 9_999, 1)
    with pytest.raises(KeyError, match="no arm 'old'"):
        bandit.update("old", 1)
    assert copy.copy(bandit).top_k(None, 3) == ["kept"]
