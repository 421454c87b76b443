"""Finding plugins, and asking each one which names it claims."""

import os
import re
from collections.abc import Iterator, Mapping
from importlib import import_module, metadata
from typing import NamedTuple

import pluggy

from linbandit_fast._registry.hooks import KINDS, PROJECT, Factory, Hooks, Kind


class Claim(NamedTuple):
    kind: Kind
    name: str
    factory: Factory
    owner: str


def claims_of(plugin: object, owner: str) -> list[Claim]:
    """Call a plugin's hooks and check what they return."""
    # A manager of its own tells us who claimed each name, and lets a plugin fail alone and whole.
    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(Hooks)
    manager.register(plugin, owner)
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        hooks = ", ".join(kind.hook for kind in KINDS)
        raise TypeError(f"it has no hooks: give it one of {hooks}, marked with @lb.hookimpl")
    return [
        claim
        for kind in KINDS
        for factories in getattr(manager.hook, kind.hook)()
        for claim in _checked(kind, factories, owner)
    ]


def _checked(kind: Kind, factories: object, owner: str) -> Iterator[Claim]:
    if not isinstance(factories, Mapping):
        raise TypeError(f"{kind.hook} must return a dict from name to factory, not {factories!r}")
    for name, factory in factories.items():
        if not isinstance(name, str) or not re.fullmatch(r"[^\s:,=]+", name):
            raise ValueError(f"rename {name!r}: a name is text without spaces, ':', ',' or '='")
        if not callable(factory):
            raise TypeError(f"{name!r} must map to a class or function, not {factory!r}")
        yield Claim(kind, name, factory, owner)


def built_in_claims() -> list[Claim]:
    # Imported late, because `online-to-batch` looks up its inner policy in the registry.
    return claims_of(import_module("linbandit_fast._registry.built_in"), "linbandit-fast")


def installed_claims() -> tuple[list[Claim], list[str]]:
    """The claims of installed packages, and a message for each package that failed to load."""
    claims: list[Claim] = []
    failures: list[str] = []
    if os.environ.get("LINBANDIT_PLUGINS") == "0":
        return claims, failures
    # pluggy's own loader would stop at the first broken entry point.
    for point in metadata.entry_points(group=PROJECT):
        owner = point.dist.name if point.dist else point.name
        try:
            claims += claims_of(point.load(), owner)
        except (Exception, SystemExit) as error:
            failures.append(
                f"plugin {owner} ({point.name} = {point.value}) failed to load and is skipped: "
                f"{type(error).__name__}: {error}. Repair it, or run `pip uninstall {owner}`"
            )
    return claims, failures
