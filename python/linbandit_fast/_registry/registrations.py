"""The registry's state: who has registered which name. Plugins load once, on first use."""

import difflib
import inspect
import threading
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NoReturn

from linbandit_fast._registry.discovery import (
    Registration,
    installed_registrations,
    registrations_of,
)
from linbandit_fast._registry.hooks import Factory, Kind
from linbandit_fast._support import built_ins

# Re-entrant, since a plugin may use the registry while it is being imported.
_lock = threading.RLock()
_packaged: list[Registration] = []
_by_hand: list[tuple[object, list[Registration]]] = []
_from_parent: ContextVar[tuple[Registration, ...]] = ContextVar("from_parent", default=())


def _load() -> None:
    with _lock:
        if _packaged:
            return
        try:
            for name in built_ins.PLUGINS:
                _packaged.extend(registrations_of(built_ins.module(name), "linbandit-fast"))
            installed, failures = installed_registrations()
        except KeyboardInterrupt:
            _packaged.clear()  # so that the next use starts again
            raise
        _packaged.extend(installed)
    for failure in failures:
        warnings.warn(failure, stacklevel=1)


def register(plugin: object) -> None:
    named: Any = plugin if hasattr(plugin, "__name__") else type(plugin)
    owner = named.__name__ if inspect.ismodule(named) else f"{named.__module__}.{named.__name__}"
    try:
        added = registrations_of(plugin, owner)
    except Exception as error:
        raise ValueError(f"cannot register plugin {owner}: {error}") from error
    with _lock:
        kept = [entry for entry in _by_hand if not _replaces(plugin, entry[0])]
        _by_hand[:] = [*kept, (plugin, added)]


def _replaces(new: object, old: object) -> bool:
    """Whether `new` is `old` again: the same object, or from a notebook cell that was run again."""
    now, before = type(new), type(old)
    top_level = "." not in now.__qualname__
    return new is old or (top_level and now is not before and repr(now) == repr(before))


def registered_by_hand() -> list[tuple[object, list[Registration]]]:
    return list(_by_hand)


@contextmanager
def using_registrations(by_hand: tuple[Registration, ...]) -> Iterator[None]:
    """Let a worker see the names that were registered by hand in the process that it serves."""
    token = _from_parent.set(by_hand)
    try:
        yield
    finally:
        _from_parent.reset(token)


def by_name(kind: Kind) -> dict[str, list[Registration]]:
    """Every name of one kind, with its registrations. More than one is a clash."""
    _load()
    by_hand = _from_parent.get() or [each for _, added in _by_hand for each in added]
    names: dict[str, list[Registration]] = {}
    for each in (*_packaged, *by_hand):
        if each.kind == kind:
            rivals = names.setdefault(each.name, [])
            # A package that is both installed and registered by hand does not clash with itself.
            if all(rival.factory is not each.factory for rival in rivals):
                rivals.append(each)
    return names


def factories(kind: Kind) -> dict[str, Factory]:
    """Every name of one kind. One that is registered twice gets a factory that says so."""
    return {
        name: rivals[0].factory if len(rivals) == 1 else partial(_refuse_clash, rivals)
        for name, rivals in by_name(kind).items()
    }


def look_up(kind: Kind, name: str) -> Factory:
    names = by_name(kind)
    if name not in names:
        raise unknown_name(kind.noun, name, names)
    if len(names[name]) > 1:
        _refuse_clash(names[name])
    return names[name][0].factory


def _refuse_clash(rivals: list[Registration], /, *_: object, **__: object) -> NoReturn:
    owners = " and ".join(rival.owner for rival in rivals)
    raise ValueError(
        f"the {rivals[0].kind.noun} name {rivals[0].name!r} is claimed by both {owners}: "
        "rename or uninstall one, or in Python pass the one you mean in place of its name"
    )


def unknown_name(noun: str, name: str, known: Collection[str]) -> ValueError:
    """The error for a name that is not among `known`, with the closest one that is."""
    close = difflib.get_close_matches(name.lower(), list(known), n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    choices = f"Choose from: {', '.join(known)}" if known else "There are none, so leave it out"
    return ValueError(f"unknown {noun} {name!r}.{hint} {choices}")
