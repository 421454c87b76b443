"""What a saved file holds: a JSON description of one object, and its arrays.

docs/format.md specifies the format.
"""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from linbandit_fast import _checks

if TYPE_CHECKING:
    from linbandit_fast._archive import Archive

FORMAT = 1

S = TypeVar("S", bound="Saveable")


class Saveable:
    """Gives a built-in class `save`. The class's name is its kind in the file."""

    _kinds: ClassVar[dict[str, type[Saveable]]] = {}

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("linbandit_fast."):
            Saveable._kinds[cls.__name__] = cls

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the whole state, random state included, to exactly `path`; `lb.load` reads it.

        The file is replaced in one step, so a failed save leaves the earlier file whole.
        """
        from linbandit_fast import _archive

        arrays: dict[str, Any] = {}
        description = json.dumps(_describe(self, "", arrays)).encode()
        arrays["description"] = np.frombuffer(description, np.uint8)
        _archive.write(_checks.path(path), {"format": np.int64(FORMAT), **arrays})

    def _dump(self) -> dict[str, Any]:
        """The fields to save, as of one moment.

        Each is a JSON value, an array, a `Saveable` or a NumPy `Generator`.
        """
        raise NotImplementedError

    def _restore(self, saved: Saved) -> None:
        """Fills in an object that `__new__` made, checking every field."""
        raise NotImplementedError


def _describe(thing: object, prefix: str, arrays: dict[str, Any]) -> dict[str, Any]:
    """The JSON part of `thing`. Its arrays go into `arrays`."""
    kind = type(thing).__name__
    if not isinstance(thing, Saveable) or Saveable._kinds.get(kind) is not type(thing):
        raise TypeError(f"only built-in classes can be saved, not {kind}; use pickle for it")
    description: dict[str, Any] = {"kind": kind}
    for name, value in thing._dump().items():
        if isinstance(value, np.ndarray):
            arrays[prefix + name] = value
        elif isinstance(value, np.random.Generator):
            description[name] = value.bit_generator.state
        elif isinstance(value, np.generic):
            description[name] = value.item()
        elif value is None or isinstance(value, int | float | str | list | dict):
            description[name] = value
        else:
            description[name] = _describe(value, f"{prefix}{name}.", arrays)
    return description


class Saved:
    """The fields of one saved object. `load` reports any error in using them as a `ValueError`."""

    def __init__(self, archive: Archive, description: object, prefix: str = "") -> None:
        if not isinstance(description, dict):
            raise ValueError(f"{prefix}kind is missing")
        self._archive, self._description, self._prefix = archive, description, prefix

    def __getitem__(self, name: str) -> Any:
        """A JSON value, not yet checked."""
        if name not in self._description:
            raise ValueError(f"{self._prefix}{name} is missing")
        return self._description[name]

    def values(self, *names: str) -> dict[str, Any]:
        """JSON values by name, for a constructor to check."""
        return {name: self[name] for name in names}

    def array(self, name: str, shape: _checks.Shape, *dtypes: type[np.generic]) -> NDArray[Any]:
        """A finite array of this shape and one of these dtypes, by default float64."""
        array = self._archive.read(self._prefix + name, shape, *(dtypes or [np.float64]))
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{self._prefix}{name} holds a value that is not finite")
        return array

    def generator(self, name: str) -> np.random.Generator:
        """A generator that `_checks.generator` made."""
        bits = np.random.PCG64()
        bits.state = self[name]
        return np.random.Generator(bits)

    def object(self, name: str, expected: type[S]) -> S:
        """A nested object."""
        return Saved(self._archive, self[name], f"{self._prefix}{name}.").build(expected)

    def build(self, expected: type[S]) -> S:
        """The object that these fields describe."""
        kind = Saveable._kinds.get(self["kind"])
        # A class with built-in subclasses is only their base.
        is_base = any(kind in other.__bases__ for other in Saveable._kinds.values())
        if kind is None or is_base or not issubclass(kind, expected):
            raise ValueError(f"{self._prefix}kind cannot be {self['kind']!r}")
        thing = kind.__new__(kind)
        thing._restore(self)
        return thing
