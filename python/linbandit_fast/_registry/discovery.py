"""Finding plugins, and asking each one which names it registers."""

import os
import re
from collections.abc import Iterator, Mapping
from importlib import metadata
from typing import NamedTuple

import pluggy

from linbandit_fast._registry.hooks import KINDS, PROJECT, Factory, Hooks, Kind


class Registration(NamedTuple):
    kind: Kind
    name: str
    factory: Factory
    owner: str


def registrations_of(plugin: object, owner: str) -> list[Registration]:
    """Call a plugin's hooks and check what they return."""
    # A manager of its own tells who registered each name, and lets a plugin fail alone and whole.
    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(Hooks)
    manager.register(plugin, owner)
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        hooks = ", ".join(kind.hook for kind in KINDS)
        raise TypeError(f"it has no hooks: give it one of {hooks}, marked with @lb.hookimpl")
    return [
        registration
        for kind in KINDS
        for factories in getattr(manager.hook, kind.hook)()
        for registration in _checked(kind, factories, owner)
    ]


def _checked(kind: Kind, factories: object, owner: str) -> Iterator[Registration]:
    if not isinstance(factories, Mapping):
        raise TypeError(f"{kind.hook} must return a dict from name to factory, not {factories!r}")
    for name, factory in factories.items():
        if not isinstance(name, str) or not re.fullmatch(r"[^\s:,=]+", name):
            raise ValueError(f"rename {name!r}: a name is text without spaces, ':', ',' or '='")
        if not callable(factory):
            raise TypeError(f"{name!r} must map to a class or function, not {factory!r}")
        yield Registration(kind, name, factory, owner)


def installed_registrations() -> tuple[list[Registration], list[str]]:
    """What installed packages register, and a message for each package that failed to load."""
    found: list[Registration] = []
    failures: list[str] = []
    if os.environ.get("LINBANDIT_PLUGINS") == "0":
        return found, failures
    # pluggy's own loader would stop at the first broken entry point.
    for point in metadata.entry_points(group=PROJECT):
        owner = point.dist.name if point.dist else point.name
        try:
            found += registrations_of(point.load(), owner)
        except (Exception, SystemExit) as error:
            failures.append(
                f"plugin {owner} ({point.name} = {point.value}) failed to load and is skipped: "
                f"{type(error).__name__}: {error}. Repair it, or run `pip uninstall {owner}`"
            )
    return found, failures
