"""Constructor arguments that can be read back."""

from __future__ import annotations

from operator import attrgetter
from typing import Any, Generic, TypeVar

from linbandit_fast._support.warnings import warn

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

    On a built-in class it cannot be assigned, unless `setter` names the method that applies it.
    A subclass may use the name for a value of its own, which the library does not read.
    """

    def __init__(self, part: str | None = None, *, setter: str | None = None) -> None:
        super().__init__(fset=self._set, fdel=self._delete)
        self._part, self._setter = part, setter
        self.__doc__ = "Can be assigned." if setter else "Read-only."

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name
        self._read = attrgetter(f"{self._part}.{name}" if self._part else f"_{name}")

    def __get__(self, thing: Any, owner: type | None = None, /) -> T:  # type: ignore[override]
        if thing is not None:
            own = vars(thing)
            return own[self._name] if self._name in own else self._read(thing)  # type: ignore[no-any-return]
        # A user's dataclass would take whatever its class shows for the default of a field.
        if owner is not None and not _is_ours(owner):
            raise AttributeError(f"{self._name} belongs to each {owner.__name__}, not to the class")
        return self  # type: ignore[return-value]

    def _delete(self, thing: object) -> None:
        if self._name not in vars(thing):
            raise AttributeError(f"{self._name} was never assigned, so it cannot be deleted")
        del vars(thing)[self._name]

    def _set(self, thing: object, value: Any) -> None:
        if not is_built_in(thing):
            vars(thing)[self._name] = value
        elif self._setter:
            getattr(thing, self._setter)(value)
        else:
            kind = type(thing).__name__
            raise AttributeError(f"{self._name} is fixed once a {kind} is built; build another")


class Derived(Setting[T]):
    """A value that comes from the data. A program may already use its name for one of its own."""

    def _set(self, thing: object, value: Any) -> None:
        vars(thing)[self._name] = value
        if is_built_in(thing):
            warn(f"{self._name} comes from the data: the value assigned is kept, but has no effect")
