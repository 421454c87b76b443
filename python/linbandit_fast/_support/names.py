"""Features that come with names: from a data frame, a series, a dict or a named tuple."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from linbandit_fast._support import checks

Names: TypeAlias = tuple[str, ...] | None


def names_of(value: Any) -> Names:
    """The names of `value`, or of a row of a list. Only distinct strings count."""
    if isinstance(value, np.ndarray):
        return None
    if isinstance(value, list | tuple):
        if isinstance(value, tuple) and _is_named_row(value):
            return tuple(value._fields)  # type: ignore[attr-defined]
        if not value or isinstance(value[0], float | int):
            return None
        backwards = value[::-1]
        first_of_each_type = dict(zip(map(type, backwards), backwards, strict=True)).values()
        return next(filter(None, map(names_of, first_of_each_type)), None)
    if isinstance(value, Mapping):
        labels = tuple(value)
    elif hasattr(type(value), "column_names"):  # an Arrow table, whose `columns` are arrays
        labels = tuple(value.column_names)
    elif hasattr(value, "columns"):
        labels = tuple(value.columns)
    elif _is_struct(value):
        labels = tuple(value.struct.fields)
    else:
        labels = tuple(value.index) if hasattr(value, "iloc") else ()
    is_named = all(isinstance(label, str) for label in labels)
    return tuple(map(str, labels)) if is_named and 0 < len(set(labels)) == len(labels) else None


def aligned(value: Any, known: Names, name: str) -> Any:
    """`value` with its features in the order of `known`. Errors call it `name`."""
    if isinstance(value, np.ndarray) or (given := names_of(value)) is None:
        return value
    if isinstance(value, list | tuple) and not _is_named_row(value):
        return [aligned(row, known, name) for row in value]
    if isinstance(value, Mapping):
        if known is None:
            raise ValueError(f"{name} is a dict, but these features have no names; pass a list")
        if set(given) != set(known):
            raise ValueError(f"{name} {_difference(given, known)}")
        return checks.numbers([value[label] for label in known], name).T
    if known is None or given == known:
        return value
    if set(given) == set(known):
        places = {label: place for place, label in enumerate(given)}
        return checks.numbers(value, name)[..., [places[label] for label in known]]
    advice = "; rename them, or pass an array to have them taken by position"
    raise ValueError(f"{name} {_difference(given, known)}" + advice * (len(given) == len(known)))


def agreed(own: Names, other: Names, name: str) -> Names:
    """The names of either, if they do not differ. Errors call the other `name`."""
    if own and other and own != other:
        same = set(own) == set(other)
        reason = "has the same features in another order" if same else _difference(other, own)
        raise ValueError(f"{name} {reason}; the feature_names must be the same")
    return own or other


def restored(saved: object, dim: int) -> Names:
    """The names in a saved file."""
    if saved is None:
        return None
    is_text = isinstance(saved, list) and all(isinstance(label, str) for label in saved)
    if not (isinstance(saved, list) and is_text and len(set(saved)) == len(saved) == dim):
        raise ValueError(f"feature_names must be {dim} distinct strings")
    return tuple(saved)


def _is_named_row(value: Any) -> bool:
    """Whether it is a named tuple of numbers. In one of those, _1 stands for a lost name."""
    fields = getattr(value, "_fields", ())
    return bool(fields) and np.isscalar(value[0]) and not any(f.startswith("_") for f in fields)


def _is_struct(value: Any) -> bool:
    """Whether it is a column of records in polars."""
    return type(getattr(value, "dtype", None)).__name__ == "Struct"


def _difference(given: tuple[str, ...], known: tuple[str, ...]) -> str:
    def some(labels: set[str]) -> str:
        return ", ".join(map(repr, sorted(labels)[:5])) + ", …" * (len(labels) > 5)

    lacks, extra = set(known) - set(given), set(given) - set(known)
    faults = [f"lacks {some(lacks)}"] * bool(lacks) + [f"has unknown {some(extra)}"] * bool(extra)
    return " and ".join(faults)
