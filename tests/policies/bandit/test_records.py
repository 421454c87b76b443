"""How each kind of value is read. Two spellings mean the same if they leave the same model."""

import copy
import datetime as dt
import enum
import json
import random
from collections import OrderedDict, deque, namedtuple
from decimal import Decimal
from fractions import Fraction
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pytest

import linbandit_fast as lb
from linbandit_fast._policies.bandit import from_json, to_json

NAN = float("nan")
MONDAY = dt.datetime(2024, 1, 1, 9, 30)
Visit = namedtuple("Visit", "age plan")
Size = enum.IntEnum("Size", "SMALL LARGE")
Plan = enum.StrEnum("Plan", "free pro")


def model_after(record):
    """The fields and the model's bytes, after that record and an empty one have taken turns."""
    bandit = lb.Bandit(2, seed=0)
    for t in range(6):
        bandit.update(t // 3, t % 3, record if t % 2 else None)
    return bandit.fields, bandit._dump()["model"].tobytes()


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {"a": 1}


def test_each_kind_of_value_is_taken_as_the_manual_says():
    record = {
        **{"age": 30, "new": True, "zip": "10115", "id": 5, "User_ID": 6.0, "paid": 5, "p_id": 0.5},
        **{"genres": ["a"], "taste": [1, 2.5], "device": {"os": "ios", "id": 3}, "gone": None},
        **{"at": MONDAY, "day": MONDAY.date(), "clock": MONDAY.time(), 3: 1.0, "empty": []},
    }
    bandit = lb.Bandit({"a": record})
    bandit.update("a", 1, record)
    expected = {
        "number": "age new paid p_id at.hour clock.hour 3",
        "category": "zip id User_ID device.os device.id at.weekday day.weekday",
        "tags": "genres",
        "vector": "taste",
    }
    kinds = {name: kind for kind, names in expected.items() for name in names.split()}
    assert bandit.fields == bandit.arm_fields == kinds


def test_a_category_with_many_levels_is_an_id():
    bandit = lb.Bandit(2, seed=0)
    for t in range(600):
        bandit.update(t % 2, t % 3, {"user": f"u{t % 200}", "plan": "ab"[t % 2]})
    assert bandit.fields == {"user": "id", "plan": "category"}


SPELLINGS = {
    "a whole number": [3, 3.0, np.int8(3), np.uint64(3), np.float32(3), np.array(3), Decimal(3)],
    "a fraction": [0.5, np.float64(0.5), np.float16(0.5), Fraction(1, 2), Decimal("0.5")],
    "one": [1, True, np.True_, Size.SMALL],
    "a huge number": [2.0**70, 2**70],
    "text": ["pro", np.str_("pro"), Plan.pro, np.array("pro")],
    "tags": [
        *(["a", "b"], ("b", "a", "b"), {"a", "b"}, ["a", None, "b", NAN], deque("ab")),
        *(np.array(["b", "a"]), np.array(["a", "b"], object), pl.Series(["a", "b"])),
    ],
    "a vector": [
        *(
            [1.0, 2.0],
            (1, 2),
            range(1, 3),
            [True, np.int64(2)],
            np.array([1, 2]),
            pl.Series([1, 2]),
        ),
        *(np.array([1, 2], kind) for kind in ("f2", "f4", "f8", ">f8", object)),
        *(np.array([2.0, 1.0])[::-1], np.array([[1.0, 0], [2, 0]])[:, 0]),
        np.frombuffer(b"\0" + np.array([1.0, 2.0]).tobytes(), offset=1),
    ],
    "a gap in a vector": [[1, NAN], [1, None], [1, pd.NA], np.ma.array([1, 2], mask=[0, 1])],
    "missing": [
        *(None, NAN, np.float32(NAN), pd.NA, pd.NaT, np.datetime64("NaT"), np.ma.masked),
        *([], [None], np.array([]), Decimal("NaN"), {}, {"inner": None}),
    ],
    "a dict": [
        *({"age": 3, "plan": "a"}, {"plan": "a", "age": 3}, Visit(3, "a")),
        *(pd.Series({"age": 3, "plan": "a"}), OrderedDict(plan="a", age=3)),
        MappingProxyType({"age": 3, "plan": "a", "more": None}),
    ],
    "a time": [
        *(MONDAY, MONDAY + dt.timedelta(days=7, minutes=5), pd.Timestamp(MONDAY)),
        *(np.datetime64(MONDAY, "ns"), pd.Timestamp(MONDAY, tz="Asia/Tokyo")),
    ],
    "a date": [MONDAY.date(), np.datetime64("2024-01-08")],
}


@pytest.mark.parametrize("meaning", SPELLINGS)
def test_spellings_of_a_value_mean_the_same_also_as_json(meaning):
    first = model_after({"x": SPELLINGS[meaning][0]})
    for value in SPELLINGS[meaning]:
        assert model_after({"x": value}) == first, repr(value)
        assert model_after(from_json(to_json({"x": value}))) == first, repr(value)


def test_different_values_leave_different_models():
    values = [spellings[0] for spellings in SPELLINGS.values()]
    values += ["free", ["a"], [1, 3], MONDAY.replace(hour=10), MONDAY.replace(day=2)]
    assert len({model_after({"x": value})[1] for value in values}) == len(values)


def test_an_id_is_the_same_in_any_type_and_keeps_every_digit():
    same = [model_after({"user_id": each}) for each in (7, 7.0, np.int32(7), "7")]
    assert same == same[:1] * 4
    wide = [-7012345678901234561, -7012345678901234562, 2**64 - 1, np.uint64(2**64 - 2)]
    assert len({model_after({"user_id": each})[1] for each in wide}) == 4


def test_spellings_of_a_record_mean_the_same():
    fields = {"age": 3, "plan": "a"}
    others = [Visit(3, "a"), pd.Series(fields), pd.DataFrame([fields]), pl.DataFrame([fields])]
    others.append(pd.DataFrame([fields]).to_records(index=False)[0])
    assert all(model_after(record) == model_after(fields) for record in others)
    assert model_after([1, 2]) == model_after(np.float32([1, 2])) == model_after({"vector": [1, 2]})
    assert model_after({}) == model_after(None) == model_after(())


@pytest.mark.parametrize("name", ["x", "x_id"])
def test_a_flat_dict_is_read_as_any_other(name):
    for value in (3, 3.0, -0.0, 0.5, True, "a", "", None, NAN, 2**63 - 1):
        assert model_after({name: value}) == model_after({name: value, "not flat": []}), value


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_is_its_rows(library, state):
    rows = [
        {
            **{
                "user_id": 2**60 + t % 3,
                "age": None if t % 4 == 0 else t,
                "plan": [None, "a"][t % 2],
            },
            **{"at": MONDAY + dt.timedelta(hours=7 * t) if t % 5 else None, "tags": ["a", str(t)]},
            **{"taste": [t / 2, 1.0], "device": {"os": "ab"[t % 2]}},
        }
        for t in range(40)
    ]
    arms, rewards, frame = [t % 2 for t in range(40)], np.arange(40) % 3, library.DataFrame(rows)
    together, apart = lb.Bandit(2, seed=0), lb.Bandit(2, seed=0)
    together.update_many(library.Series(arms), library.Series(rewards), frame)
    for pull in zip(arms, rewards, rows, strict=True):
        apart.update(*pull)
    assert together.select_many(frame) == [apart.select(row) for row in rows]
    assert state(together) == state(apart)


CIRCLE = {}
CIRCLE["x"] = CIRCLE
REFUSED = [
    ({"x": object()}, TypeError, "'x' is of type object"),
    ({"x": {"y": b"raw"}}, TypeError, "'x.y' is of type bytes"),
    ({"x": 1j}, TypeError, "'x' is of type complex"),
    ({"x": np.timedelta64(1, "s")}, TypeError, "'x' is of type timedelta64"),
    ({"x": np.array([1], "m8[ns]")}, TypeError, "'x' is of type timedelta64"),
    ({"x": {1, 2}}, TypeError, "'x' is of type set"),
    ({"x": ["a", 1]}, TypeError, "'x' is a list that holds both"),
    ({"x": [[1.0]]}, TypeError, "'x' is a list that holds a list"),
    ({"x": [{"date": "2024-01-01"}]}, TypeError, "'x' is a list that holds a dict"),
    ({"x": np.eye(2)}, ValueError, "'x' must be a vector"),
    ({"x": np.inf}, ValueError, "'x' must be finite"),
    ({"x": 10**400}, ValueError, "'x' must be finite"),
    ({"x": np.float32([1, np.inf])}, ValueError, "'x' must be finite"),
    ({"x": "\ud800"}, ValueError, "'x' holds text that is not valid"),
    ({"x": np.datetime64("12000-01-01")}, ValueError, "'x' must lie in the years"),
    ({"x": [0.0] * 8193}, ValueError, "'x' has 8193 entries"),
    ({"x": np.broadcast_to(0.0, 10**12)}, ValueError, "'x' has 1000000000000 entries"),
    ({"x": "a" * 2**20}, ValueError, "'x' takes the record past"),
    ({"x" * 1025: 1}, ValueError, "'xxx.* is over 1024 bytes"),
    (dict.fromkeys(range(4097), 1), ValueError, "'4096' is past the limit of 4096 fields"),
    (nested(9), ValueError, r"'a\.a.*' lies in more than 8"),
    (CIRCLE, ValueError, r"'x\.x.*' lies in more than 8"),
    ({"device.mobile": 1, "device": {"mobile": 0}}, ValueError, "'device.mobile' comes twice"),
    (pd.Series([1, 2], ["x", "x"]), ValueError, "'x' comes twice"),
    ({(1, 2): 3}, TypeError, "name must be text"),
    ("alice", TypeError, "must be a dict.*not str"),
    (5, TypeError, "must be a dict.*not int"),
    (["a"], TypeError, "must hold only numbers"),
    (np.eye(2), TypeError, r"not of shape \(2, 2\)"),
    (pd.DataFrame({"x": [1, 2]}), ValueError, "not a frame of 2 rows"),
]
CHANGED = [
    ({"age": "old"}, "'age' is a category here, but has been a number"),
    ({"age": MONDAY}, "'age' is a date or time here"),
    ({"age": {"years": 3}}, "'age' is a dict here"),
    ({"plan": 3}, "'plan' is a number here, but has been a category"),
    ({"user_id": 1.5}, "'user_id' is a number here"),
    ({"seen": "a"}, "'seen' is a category here, but has been a list of tags"),
    ({"taste": [1, 2]}, "'taste' is a vector of length 2 here, but has been a vector of length 3"),
    ({"device": "phone"}, "'device' is a category here, but has been a dict"),
]


def test_a_bad_record_is_named_and_changes_nothing(bandit, state):
    before = state(bandit)
    for record, error, message in REFUSED + [(r, ValueError, text) for r, text in CHANGED]:
        for call in (
            lambda record: bandit.update("tea", 1, record),
            lambda record: bandit.update_many([7, 7], [1, 0], [{"fresh": 1}, record]),
            lambda record: bandit.select_many([None, record]),
            bandit.select,
            bandit.predict,
            bandit._check,
        ):
            with pytest.raises(error, match=message):
                call(record)
    for record, error, message in REFUSED:
        with pytest.raises(error, match=f"arm 'new': .*{message}"):
            bandit.arms["new"] = record
        with pytest.raises(error, match=message):
            to_json(record)
    with pytest.raises(ValueError, match="row 1: the field 'fresh' is a category here"):
        bandit.update_many([7, 7], [1, 0], [{"fresh": 1}, {"fresh": "a"}])
    with pytest.raises(ValueError, match="'price' is a category here"):
        bandit.arms["tea"] = {"fresh": 1, "price": "low"}
    assert state(bandit) == before


def test_limits_hold_over_all_records_and_are_reached(state):
    bandit = lb.Bandit(1, seed=0)
    bandit.update(0, 1, {"a": np.ones(8192), "b": [1.0] * 8192, "c": nested(7)})
    before = state(bandit)
    with pytest.raises(ValueError, match="'e' is past the limit of 16384 coordinates"):
        bandit.update(0, 1, {"d": 1, "e": [1]})
    with pytest.raises(ValueError, match="past the limit of 4096 fields"):
        bandit.update(0, 1, dict.fromkeys(range(4090), 1))
    assert state(bandit) == before


def test_when_lenient_a_conflict_is_missing_and_counted(bandit, state):
    strict = copy.copy(bandit)
    bandit._lenient = True
    for record, _ in CHANGED:
        assert bandit.select(record) == strict.select()
        bandit.update("tea", 1, {**record, "fresh": 1})
        strict.update("tea", 1, {"fresh": 1})
    bandit.update("never added", 1)
    assert state(bandit)["model"] == state(strict)["model"]
    assert bandit._conflicts == {"age": 3} | dict.fromkeys(
        ["plan", "user_id", "seen", "taste", "device"], 1
    )


def any_value(rng, depth=0):
    """Something that a program might put in a record, rightly or not."""
    shape = rng.random()
    if shape < 0.75 or depth > 9:
        return rng.choice(
            rng.choice([*SPELLINGS.values(), [1e308, -1e-320, "", "\0", "é", b"", 1j]])
        )
    if shape < 0.85:
        return [any_value(rng, depth + 3) for _ in range(rng.randrange(3))]
    return any_record(rng, depth + 1)


def any_record(rng, depth=0):
    names = ["a", "b", "a.a", "b.hour", "id", "c_id", "", "é", "vector", 0, "0"]
    return {rng.choice(names): any_value(rng, depth) for _ in range(rng.randrange(4))}


@pytest.mark.parametrize("seed", range(20))
def test_any_record_is_learnt_as_its_json_is_or_changes_nothing(seed, state):
    rng, (direct, stored) = random.Random(seed), (lb.Bandit(2, seed=0) for _ in range(2))
    learnt = 0
    for t in range(150):
        record = any_record(rng)
        try:
            if t % 5:
                direct.update(t % 2, t % 3, record)
            else:
                direct.arms[t % 3] = record
        except (TypeError, ValueError) as error:
            assert "the field '" in str(error)
            continue
        text, learnt = to_json(record), learnt + 1
        assert text.isascii() and json.loads(text, parse_constant=pytest.fail) is not None
        if t % 5:
            stored.update(t % 2, t % 3, from_json(text))
        else:
            stored.arms[t % 3] = direct.arms[t % 3]
        assert np.isfinite(direct.predict(record if t % 5 else None)[0]).all()
    assert learnt > 30
    assert state(direct)["model"] == state(stored)["model"]
    assert (direct.fields, direct.arm_fields) == (stored.fields, stored.arm_fields)
