"""Records and values of every type that users have, in the few types that Rust reads.

Those are dict, list, tuple, str, int, float, None, dates, times and arrays of floats.
`rust/bindings/src/bandit/reading.rs` calls the `as_` functions for any other.
"""

from __future__ import annotations

import datetime
import json
import numbers
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from decimal import Decimal
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np

from linbandit_fast import _native

# A dict, a series, a named tuple or a vector; None has no fields.
Record: TypeAlias = Any

_TEXT = str | bytes | bytearray | memoryview
_MOMENTS = {kind.__name__: kind for kind in (datetime.datetime, datetime.date, datetime.time)}
_NUMPY_NUMBERS = {np.dtype(code).type for code in np.typecodes["AllInteger"] + "?ef"}
# Rows of a frame that are Python objects at one time.
_CHUNK = 4096


def as_record(record: Any, what: str) -> Any:
    """A dict, or a list that should hold numbers. `what` names the argument."""
    if is_frame(record):
        if len(record) != 1:
            raise ValueError(f"{what} must be one record, not a frame of {len(record):,} rows")
        return next(rows(record))
    if getattr(record, "ndim", 1) < 2 and (usual := _collection(record, "vector")) is not None:
        return usual
    found = f"of shape {record.shape}" if isinstance(record, np.ndarray) else type(record).__name__
    raise TypeError(f"{what} must be a dict, a series, a named tuple or a vector, not {found}")


def as_value(value: Any, name: str) -> Any:
    """The value of the field `name`."""
    if type(value) in _NUMPY_NUMBERS:
        return value.item()
    if value is np.ma.masked or _is_missing_to_pandas(value):
        return None
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return as_value(value[()], name)
    if value is None or isinstance(value, str | float | bool | datetime.date | datetime.time):
        return value
    if isinstance(value, np.datetime64):
        unit = "D" if np.datetime_data(value.dtype)[0] in "YMWD" else "us"
        if isinstance(moment := value.astype(f"M8[{unit}]").item(), int):
            raise ValueError(f"the field {name!r} must lie in the years 1 to 9999, not {value}")
        return moment
    # NumPy counts a duration as an integer, whatever its unit.
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, np.timedelta64):
        return _number(value)
    if (usual := _collection(value, name)) is not None:
        return usual
    raise TypeError(
        f"the field {name!r} is of type {type(value).__name__}; it must be a number, text, "
        "a list of either, a dict, a date or time, or None"
    )


def as_name(key: Any) -> str:
    """The name of a field whose key is not text, such as a frame's numbered column."""
    if not isinstance(key, numbers.Integral):
        raise TypeError(f"a field's name must be text or an int, not {key!r}")
    return str(key)


def _number(value: Any) -> int | float:
    """A whole number stays exact, since it may be an id."""
    try:
        number = float(value)
    except OverflowError:
        return float("inf")
    return int(value) if number.is_integer() and value == int(value) else number


def _collection(value: Any, name: str) -> dict[Any, Any] | list[Any] | None:
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if isinstance(value, np.void) and value.dtype.names:
        return {field: value[field] for field in value.dtype.names}
    if isinstance(value, Mapping):
        return dict(value.items())
    if _is_a(value, "pandas", "Series"):
        return dict(zip(_distinct(value.index.tolist()), value.tolist(), strict=True))
    is_array = hasattr(value, "__array__") and getattr(value, "ndim", 1) > 0 and not is_frame(value)
    if isinstance(value, _TEXT) or not (is_array or isinstance(value, Sequence | Set)):
        return None
    if getattr(value, "ndim", 1) != 1:
        raise ValueError(f"the field {name!r} must be a vector, not of shape {tuple(value.shape)}")
    if len(value) > (most := _native.MAX_LENGTH):
        raise ValueError(f"the field {name!r} has {len(value)} entries, and the limit is {most}")
    if isinstance(value, Set):
        return sorted(value) if all(isinstance(tag, str) for tag in value) else None
    if not is_array:
        return list(value)
    array = np.asanyarray(value)
    # `tolist` would turn nanoseconds into plain ints.
    return list(array) if array.dtype.kind in "mM" else array.tolist()


def _is_a(value: object, library: str, kind: str) -> bool:
    """Whether `value` is of a library's class. A library that is not loaded has made nothing."""
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def _is_missing_to_pandas(value: object) -> bool:
    return any(value is getattr(sys.modules.get("pandas"), name, None) for name in ("NA", "NaT"))


def _distinct(names: list[Any]) -> list[Any]:
    seen: set[Any] = set()
    for name in names:
        if name in seen:
            raise ValueError(f"the field {name!r} comes twice in one record")
        seen.add(name)
    return names


def is_frame(value: object) -> bool:
    return _is_a(value, "pandas", "DataFrame") or _is_a(value, "polars", "DataFrame")


def rows(frame: Any) -> Iterator[dict[Any, Any]]:
    """A frame's rows. Each column keeps its own type, and pandas' index is left out."""
    if _is_a(frame, "polars", "DataFrame"):
        yield from frame.iter_rows(named=True)
        return
    names = _distinct(frame.columns.tolist())
    for start in range(0, len(frame), _CHUNK):
        part = frame.iloc[start : start + _CHUNK]
        columns = [column.tolist() for _, column in part.items()]
        for cells in zip(*columns, strict=True) if columns else repeat((), len(part)):
            yield dict(zip(names, cells, strict=True))


def each_record(many: Any, what: str = "contexts") -> Iterable[Record]:
    """The records of a frame, a matrix or a list."""
    if is_frame(many):
        return rows(many)
    if isinstance(many, _TEXT | Mapping | Set) or not isinstance(many, Iterable):
        found = type(many).__name__
        raise TypeError(f"{what} must be a frame, a matrix or a list of records, not {found}")
    return many


def records(many: Any) -> list[Record]:
    return list(each_record(many))


def to_json(record: Record) -> str:
    """A record as strict JSON in ASCII, if some bandit could take it.

    A date or time is `[{"datetime": ISO}]`, or likewise `date` or `time`. No record holds a dict
    in a list, so nothing else looks like that.
    """
    return _ENCODER.encode(None if record is None else _native.plain_record(record))


def from_json(text: str) -> Record:
    """A record that reads exactly as the one given to `to_json` did."""
    return _DECODER.decode(text) if "[{" in text else json.loads(text)


def _with_moments(fields: dict[str, Any]) -> dict[str, Any]:
    for name, value in fields.items():
        if type(value) is list and value and type(value[0]) is dict:
            ((kind, iso),) = value[0].items()
            fields[name] = _MOMENTS[kind].fromisoformat(iso)
    return fields


_ENCODER = json.JSONEncoder(
    separators=(",", ":"),
    check_circular=False,
    allow_nan=False,
    default=lambda moment: [{type(moment).__name__: moment.isoformat()}],
)
_DECODER = json.JSONDecoder(object_hook=_with_moments)
