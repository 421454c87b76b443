"""The registry's state: who has claimed which name. Plugins load once, on first use."""

import difflib
import inspect
import threading
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NoReturn

from linbandit_fast._registry.discovery import Claim, built_in_claims, claims_of, installed_claims
from linbandit_fast._registry.hooks import Factory, Kind

# Re-entrant, since a plugin may use the registry while it is being imported.
_lock = threading.RLock()
_packaged: list[Claim] = []
_by_hand: list[tuple[object, list[Claim]]] = []
_lent: ContextVar[tuple[Claim, ...]] = ContextVar("lent", default=())


def _load() -> None:
    with _lock:
        if _packaged:
            return
        _packaged.extend(built_in_claims())
        try:
            claims, failures = installed_claims()
        except KeyboardInterrupt:
            _packaged.clear()  # so that the next use starts again
            raise
        _packaged.extend(claims)
    for failure in failures:
        warnings.warn(failure, stacklevel=1)


def register(plugin: object) -> None:
    named: Any = plugin if hasattr(plugin, "__name__") else type(plugin)
    owner = named.__name__ if inspect.ismodule(named) else f"{named.__module__}.{named.__name__}"
    try:
        claims = claims_of(plugin, owner)
    except Exception as error:
        raise ValueError(f"cannot register plugin {owner}: {error}") from error
    with _lock:
        kept = [entry for entry in _by_hand if not _replaces(plugin, entry[0])]
        _by_hand[:] = [*kept, (plugin, claims)]


def _replaces(new: object, old: object) -> bool:
    """Whether `new` is `old` again: the same object, or from a notebook cell that was run again."""
    now, before = type(new), type(old)
    top_level = "." not in now.__qualname__
    return new is old or (top_level and now is not before and repr(now) == repr(before))


def registered_by_hand() -> list[tuple[object, list[Claim]]]:
    return list(_by_hand)


@contextmanager
def borrowing(claims: tuple[Claim, ...]) -> Iterator[None]:
    """Let a worker see the names that were registered by hand in the process that it serves."""
    token = _lent.set(claims)
    try:
        yield
    finally:
        _lent.reset(token)


def all_claims(kind: Kind) -> list[Claim]:
    _load()
    unpackaged = _lent.get() or [claim for _, claims in _by_hand for claim in claims]
    # A package that is both installed and registered by hand does not clash with itself.
    distinct: dict[tuple[str, int], Claim] = {}
    for claim in (*_packaged, *unpackaged):
        if claim.kind == kind:
            distinct.setdefault((claim.name, id(claim.factory)), claim)
    return list(distinct.values())


def factories(kind: Kind) -> dict[str, Factory]:
    """Every name of one kind. One that is claimed twice gets a factory that says so."""
    rivals: dict[str, list[Claim]] = {}
    for claim in all_claims(kind):
        rivals.setdefault(claim.name, []).append(claim)
    return {
        name: claims[0].factory if len(claims) == 1 else partial(_refuse_clash, claims)
        for name, claims in rivals.items()
    }


def look_up(kind: Kind, name: str) -> Factory:
    claims = [claim for claim in all_claims(kind) if claim.name == name]
    if not claims:
        raise unknown_name(kind.noun, name, factories(kind))
    if len(claims) > 1:
        _refuse_clash(claims)
    return claims[0].factory


def _refuse_clash(claims: list[Claim], /, *_: object, **__: object) -> NoReturn:
    owners = " and ".join(claim.owner for claim in claims)
    raise ValueError(
        f"the {claims[0].kind.noun} name {claims[0].name!r} is claimed by both {owners}: "
        "rename or uninstall one, or in Python pass the one you mean in place of its name"
    )


def unknown_name(noun: str, name: str, known: Collection[str]) -> ValueError:
    """The error for a name that is not among `known`, with the closest one that is."""
    close = difflib.get_close_matches(name.lower(), list(known), n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    choices = f"Choose from: {', '.join(known)}" if known else "There are none, so leave it out"
    return ValueError(f"unknown {noun} {name!r}.{hint} {choices}")
