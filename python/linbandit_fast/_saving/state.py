"""An object's state as named fields, which is what both a saved file and a pickle hold."""

from __future__ import annotations

import json
import os
import pkgutil
from collections.abc import Mapping
from operator import methodcaller
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from linbandit_fast import _native
from linbandit_fast._saving.kinds import KINDS
from linbandit_fast._support import checks
from linbandit_fast._support.settings import built_in_class, is_built_in

if TYPE_CHECKING:
    from linbandit_fast._saving.archive import Archive

S = TypeVar("S", bound="Saveable")


class Saveable:
    """Gives a class in the table of kinds `save`, pickling and copying."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the whole state, random state included, to exactly `path`; `lb.load` reads it.

        The file is replaced in one step, so a failed save leaves the earlier file whole.
        """
        from linbandit_fast._saving import archive

        arrays: dict[str, Any] = {}
        description, version = _describe(self, "", arrays)
        arrays["description"] = np.frombuffer(json.dumps(description).encode(), np.uint8)
        archive.write(checks.path(path), {"format": np.int64(version), **arrays})

    def _dump(self) -> dict[str, Any]:
        """The fields, as of one moment. Each is a JSON value, an array or a `Saveable`."""
        raise NotImplementedError

    def _restore(self, saved: Saved) -> None:
        """Fills in an object that `_blank` made, reading and checking every field."""
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        kind = _PublicClass(type(self)) if is_built_in(self) else type(self)
        return methodcaller("_blank"), (kind,), self.__getstate__()

    @classmethod
    def _blank(cls) -> Self:
        """An object with no fields yet. Pickles call this by name."""
        return cls.__new__(cls)

    def __getstate__(self) -> dict[str, Any]:
        """The fields, and the attributes that a user may have added."""
        own = vars(self).copy().items()
        if is_built_in(self):
            added = {name: value for name, value in own if not name.startswith("_")}
        else:
            added = {n: value for n, value in own if type(value).__module__ != _native.__name__}
        return {**added, "_fields": _fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        Saved(built_in_class(self).__name__, vars(self).pop("_fields")).fill(self)


class _PublicClass:
    """Stands for a built-in class, and is pickled as its public name, which outlasts any move."""

    def __init__(self, kind: type[Saveable]) -> None:
        self._blank, self._name = kind._blank, kind.__name__

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (f"{KINDS[self._name].module}:{self._name}",)


def _fields(thing: Saveable) -> dict[str, Any]:
    """The fields of `thing`. Leaving out those at their defaults lets an older format serve."""
    fields = thing._dump()
    for name, added in KINDS[built_in_class(thing).__name__].added.items():
        if fields.get(name) is added.default:
            fields.pop(name, None)
    return fields


def _describe(thing: Any, prefix: str, arrays: dict[str, Any]) -> tuple[dict[str, Any], int]:
    """The JSON part of `thing`, and the format that it needs. Its arrays go into `arrays`."""
    name = type(thing).__name__
    if not is_built_in(thing) or name not in KINDS:
        raise TypeError(f"only built-in classes can be saved, not {name}; use pickle for it")
    kind, fields = KINDS[name], _fields(thing)
    description: dict[str, Any] = {"kind": name}
    versions = [kind.since, *(added.since for n, added in kind.added.items() if n in fields)]
    for name, value in fields.items():
        if isinstance(value, np.ndarray):
            arrays[prefix + name] = value
        elif isinstance(value, np.generic):
            description[name] = value.item()
        elif value is None or isinstance(value, int | float | str | list | dict):
            description[name] = value
        else:
            description[name], version = _describe(value, f"{prefix}{name}.", arrays)
            versions.append(version)
    return description, max(versions)


class Saved:
    """The fields of one object. `load` reports any error in using them as a `ValueError`.

    Those of a pickle or a copy are all in `values`. A file's arrays are in `archive`, and its
    nested objects are still to be built from `classes`.
    """

    def __init__(
        self,
        kind: str,
        values: Mapping[str, Any],
        archive: Archive | None = None,
        classes: Mapping[str, type[Saveable]] = {},
        prefix: str = "",
    ) -> None:
        defaults = {name: added.default for name, added in KINDS[kind].added.items()}
        self._values, self._unread = {**defaults, **values}, set(values) - {"kind"}
        self._archive, self._classes, self._prefix = archive, classes, prefix

    def __getitem__(self, name: str) -> Any:
        """A JSON value, not yet checked."""
        if name not in self._values:
            raise ValueError(f"{self._prefix}{name} is missing")
        self._unread.discard(name)
        return self._values[name]

    def values(self, *names: str) -> dict[str, Any]:
        """JSON values by name, for a constructor to check."""
        return {name: self[name] for name in names}

    def array(self, name: str, shape: checks.Shape, *dtypes: type[np.generic]) -> NDArray[Any]:
        """A finite array of this shape and one of these dtypes, by default float64."""
        if self._archive is None:
            return np.asarray(self[name])
        array = self._archive.read(self._prefix + name, shape, *(dtypes or [np.float64]))
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{self._prefix}{name} holds a value that is not finite")
        return array

    def object(self, name: str, expected: type[S]) -> S:
        """A nested object."""
        if self._archive is None:
            return cast(S, self[name])
        return build(self[name], expected, self._archive, self._classes, f"{self._prefix}{name}.")

    def fill(self, thing: Saveable) -> None:
        """Restores `thing`, and refuses a field that it had no use for."""
        thing._restore(self)
        if self._unread:
            raise unknown(self._prefix + min(self._unread))


def build(
    values: Any,
    expected: type[S],
    archive: Archive,
    classes: Mapping[str, type[Saveable]],
    prefix: str = "",
) -> S:
    """The object of a file that `values` describes."""
    if not isinstance(values, dict) or "kind" not in values:
        raise ValueError(f"{prefix}kind is missing")
    kind = classes.get(values["kind"])
    if kind is None or not issubclass(kind, expected):
        raise ValueError(f"{prefix}kind cannot be {values['kind']!r}")
    Saved(kind.__name__, values, archive, classes, prefix).fill(thing := kind._blank())
    return thing


def unknown(field: str) -> ValueError:
    """The error for a field that this release would otherwise lose."""
    return ValueError(f"it holds {field}, which this release does not know; upgrade linbandit-fast")
