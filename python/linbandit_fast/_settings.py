"""Constructor arguments that can be read back."""

from __future__ import annotations

from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from linbandit_fast._warnings import warn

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
        super().__init__(self._get, self._set)
        self._part, self._setter = part, setter
        self.__doc__ = "Can be assigned." if setter else "Read-only."

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name
        self._read = attrgetter(f"{self._part}.{name}" if self._part else f"_{name}")

    if TYPE_CHECKING:

        def __get__(self, thing: Any, owner: type | None = None, /) -> T: ...  # type: ignore[override]

    def _get(self, thing: object) -> Any:
        return vars(thing)[self._name] if self._name in vars(thing) else self._read(thing)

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
