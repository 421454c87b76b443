"""An object's state as named fields, which is what both a saved file and a pickle hold."""

from __future__ import annotations

import copy
import json
import os
import pkgutil
from operator import methodcaller
from typing import IO, Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from linbandit_fast import _native
from linbandit_fast._saving.migrations import NEWEST_FORMAT, Fields, migrate
from linbandit_fast._support import built_ins, checks
from linbandit_fast._support.settings import built_in_class, is_built_in

S = TypeVar("S", bound="Saveable")


class Saveable:
    """Gives a class in the list of built-ins `save`, pickling and copying."""

    # Whether a new file is readable by its owner alone.
    _IS_PRIVATE = False

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the whole state to exactly `path`; `lb.load` reads it.

        The file is replaced in one step, so a failed save leaves the earlier file whole.
        """
        from linbandit_fast._support.files import replacing

        with replacing(checks.path(path), private=self._IS_PRIVATE) as file:
            write(self, file)

    def _dump(self) -> Fields:
        """The fields, as of one moment. Each is a JSON value, a numeric array or a `Saveable`.

        A name has no dot, and a field that is a dict has no key "kind": those mark nested objects.
        """
        raise NotImplementedError

    def _restore(self, saved: Saved) -> None:
        """Fills in an object that `_blank` made, reading and checking every field."""
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        kind = _PublicClass(type(self)) if is_built_in(self) else type(self)
        return methodcaller("_blank"), (kind,), self.__getstate__()

    def __copy__(self) -> Self:
        """A copy that learns apart from this one. Only attributes that a user added are shared."""
        twin, state = self._blank(), self.__getstate__()
        twin.__setstate__(state | {"_fields": copy.deepcopy(state["_fields"])})
        return twin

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
        return {**added, "_fields": self._dump(), "_format": NEWEST_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        own = vars(self)
        own.update(state)
        # The pickles of format 2 do not give their number.
        restore(self, dict(own.pop("_fields")), own.pop("_format", 2), trusted=True)


class _PublicClass:
    """Stands for a built-in class, and is pickled as its public name, which outlasts any move."""

    def __init__(self, kind: type[Saveable]) -> None:
        self._blank, self._name = kind._blank, kind.__name__

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (built_ins.public_name(self._name),)


def write(thing: Saveable, file: IO[bytes]) -> None:
    """Writes `thing` to an open file, in the newest format."""
    arrays: dict[str, Any] = {"format": np.int64(NEWEST_FORMAT)}
    description = json.dumps(_describe(thing, "", arrays)).encode()
    np.savez(file, **arrays, description=np.frombuffer(description, np.uint8))


def _describe(thing: Any, prefix: str, arrays: dict[str, Any]) -> dict[str, Any]:
    """The JSON part of `thing`. Its arrays go into `arrays`."""
    kind = type(thing).__name__
    if not is_built_in(thing) or kind not in built_ins.BUILT_INS:
        raise TypeError(f"only built-in classes can be saved, not {kind}; use pickle for it")
    description: dict[str, Any] = {"kind": kind}
    for name, value in thing._dump().items():
        if isinstance(value, np.ndarray):
            arrays[prefix + name] = value
        elif isinstance(value, np.generic):
            description[name] = value.item()
        elif value is None or isinstance(value, int | float | str | list | dict):
            description[name] = value
        else:
            description[name] = _describe(value, f"{prefix}{name}.", arrays)
    return description


def restore(
    thing: Saveable, fields: Fields, version: int, prefix: str = "", *, trusted: bool = False
) -> None:
    """Fills in `thing` from fields of format `version`, and refuses one that it has no use for."""
    migrate(built_in_class(thing).__name__, fields, version)
    thing._restore(saved := Saved(fields, prefix, trusted))
    if saved.unread:
        raise unknown(prefix + min(saved.unread))


class Saved:
    """The fields of one object. `load` reports any error in using them as a `ValueError`.

    Those of a pickle or a copy are `trusted`, and their arrays and objects are not checked.
    """

    def __init__(self, fields: Fields, prefix: str = "", trusted: bool = False) -> None:
        self._fields, self._prefix, self._trusted = fields, prefix, trusted
        self.unread = set(fields)

    def __getitem__(self, name: str) -> Any:
        """A value, not yet checked."""
        if name not in self._fields:
            raise ValueError(f"{self._prefix}{name} is missing")
        self.unread.discard(name)
        return self._fields[name]

    def values(self, *names: str) -> dict[str, Any]:
        """Values by name, for a constructor to check."""
        return {name: self[name] for name in names}

    def array(self, name: str, shape: checks.Shape, *dtypes: type[np.generic]) -> NDArray[Any]:
        """A finite array of this shape and one of these dtypes, by default float64."""
        array, title, dtypes = self[name], self._prefix + name, dtypes or (np.float64,)
        if self._trusted:
            return np.asarray(array)
        if not isinstance(array, np.ndarray):
            raise ValueError(f"{title} must be an array")
        if array.dtype.type not in dtypes:
            raise ValueError(f"{title} must hold {dtypes[0].__name__}, not {array.dtype}")
        if not checks.fits(array.shape, shape):
            wanted, found = checks.describe(shape), array.shape
            raise ValueError(f"shapes disagree: {title} must be {wanted}, not of shape {found}")
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{title} holds a value that is not finite")
        return array

    def object(self, name: str, expected: type[S]) -> S:
        """A nested object."""
        thing: S = self[name]
        if not (self._trusted or isinstance(thing, expected)):
            raise ValueError(f"{self._prefix}{name}.kind cannot be {type(thing).__name__!r}")
        return thing


def unknown(field: str) -> ValueError:
    """The error for a field that this release would otherwise lose."""
    return ValueError(f"it holds {field}, which this release does not know; upgrade linbandit-fast")
