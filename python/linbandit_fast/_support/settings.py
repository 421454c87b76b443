"""Constructor arguments that can be read back."""

from __future__ import annotations

from operator import attrgetter
from typing import Any, Generic, TypeVar

T = TypeVar("T")


def is_built_in(thing: object) -> bool:
    """False for a user's subclass, whose own methods and attributes must be left alone."""
    return _is_ours(type(thing))


def built_in_class(thing: T) -> type[T]:
    """The class of `thing`, or the built-in one from which a user derived it."""
    return next(filter(_is_ours, type(thing).__mro__))


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "linbandit_fast"


class Setting(property, Generic[T]):
    """Shows `_name` as `name`, or shows the `name` of the attribute `part`.

    It cannot be assigned, unless `setter` names the method that applies it.
    """

    def __init__(self, part: str | None = None, *, setter: str | None = None) -> None:
        super().__init__(fset=self._set)
        self._part, self._setter = part, setter
        self.__doc__ = "Can be assigned." if setter else "Read-only."

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name
        self._read = attrgetter(f"{self._part}.{name}" if self._part else f"_{name}")

    def __get__(self, thing: Any, owner: type | None = None, /) -> T:  # type: ignore[override]
        return self if thing is None else self._read(thing)  # type: ignore[return-value]

    def _set(self, thing: object, value: Any) -> None:
        if not self._setter:
            kind = type(thing).__name__
            raise AttributeError(f"{self._name} of a {kind} is read-only; build another")
        getattr(thing, self._setter)(value)
