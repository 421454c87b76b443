"""A digest of what an object does, by which a checkpoint knows a problem or a policy again.

It is the same in every process. It follows the user's code through classes, closures, defaults and
the globals that it names, and takes in their values. Of an installed library it takes only names,
unless it is a plugin or the home of the object itself.
"""

from __future__ import annotations

import dis
import hashlib
import importlib.util
import json
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from linbandit_fast._registry.hooks import KINDS, PROJECT
from linbandit_fast._registry.registrations import by_name

_PLAIN = (type(None), bool, int, float, complex, bytes)
_TALLY_TYPES = (int, float, list, dict, set, deque)


def fingerprint(subject: object, *settings: object) -> str:
    """The digest of `subject`, whose own package counts as the user's code, and of `settings`."""
    walk = _Walk(subject)
    # The first pass finds the tallies, which the second leaves out.
    walk.digest((subject, settings))
    walk.known.clear()
    return walk.digest((subject, settings)).hex()


class _Walk:
    def __init__(self, subject: object) -> None:
        # Each object is kept beside its digest, so that its id is not used again.
        self.known: dict[int, tuple[object, bytes]] = {}
        self._tallies: set[str] = set()
        self._plugins: dict[str, list[object]] = {}
        for name, rivals in (item for kind in KINDS for item in by_name(kind).items()):
            self._plugins.setdefault(name, []).extend(each.factory for each in rivals)
        owned = [subject, *(factory for named in self._plugins.values() for factory in named)]
        homes = (getattr(getattr(each, "func", each), "__module__", None) for each in owned)
        self._packages = {"__main__", *map(_package, homes)}

    def digest(self, value: Any) -> bytes:
        if type(value) in _PLAIN:
            return f"{value!r};".encode()
        if id(value) not in self.known:
            self.known[id(value)] = value, b"cycle;"
            whole = hashlib.sha256()
            for part in self._parts(value):
                whole.update(part if isinstance(part, memoryview) else self.digest(part))
            self.known[id(value)] = value, whole.digest()
        return self.known[id(value)][1]

    def _parts(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        yield kind.__qualname__.encode()
        if kind is str:
            # Text may be a spec, such as that of a wrapper's inner policy.
            yield value.encode(errors="surrogatepass")
            yield self._plugins.get(value.partition(":")[0].strip())
        elif kind in (list, tuple):
            yield from _in_bulk(value)
        elif kind in (dict, MappingProxyType):
            yield from value.items()
        elif kind in (set, frozenset):
            yield from sorted(map(self.digest, value))
        elif kind is np.ndarray and not value.dtype.hasobject:
            yield from (value.shape, str(value.dtype), value.ravel().view(np.uint8).data)
        elif kind is CodeType:
            yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames)
            yield value.co_exceptiontable
        elif kind is FunctionType:
            yield from self._of_function(value)
        elif isinstance(value, type):
            yield from self._of_class(value)
        elif isinstance(value, ModuleType):
            yield value.__name__
        elif isinstance(value, property):
            yield from (value.fget, value.fset)
        elif isinstance(value, classmethod | staticmethod):
            yield value.__func__
        elif isinstance(value, cached_property):
            yield value.func
        elif "__wrapped__" in getattr(value, "__dict__", ()):
            yield value.__wrapped__
        else:
            yield from _as_pickled(value)

    def _of_function(self, function: FunctionType) -> Iterator[Any]:
        code, space, cells = function.__code__, function.__globals__, {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # the cell is not yet filled
                cells[name] = cell.cell_contents
        if self._is_library(space.get("__name__")):
            yield from (space["__name__"].encode(), code.co_qualname.encode(), cells)
            return
        steps = list(_instructions(code))
        self._tallies.update(_tallies(steps))
        used = {s.argval: space.get(s.argval) for s in steps if s.opname == "LOAD_GLOBAL"} | cells
        yield from (code, function.__defaults__, function.__kwdefaults__, self._settings(used))
        attributes = {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
        modules = [value for value in used.values() if isinstance(value, ModuleType)]
        for module in modules:
            if not self._is_library(module.__name__):
                members = {n: member for n, member in vars(module).items() if n in attributes}
                modules += [
                    m for m in members.values() if type(m) is ModuleType and m not in modules
                ]
                yield self._settings(members, ".")
        # A module that is imported inside the function may not have been loaded yet.
        yield [self._file(step.argval) for step in steps if step.opname == "IMPORT_NAME"]

    def _of_class(self, kind: type) -> Iterator[Any]:
        is_named = getattr(sys.modules.get(kind.__module__), kind.__name__, None) is kind
        if is_named and self._is_library(kind.__module__):
            yield f"{kind.__module__}.{kind.__qualname__}".encode()
            return
        # Python adds some entries of its own as a class is used.
        members = {
            name: member
            for name, member in sorted(vars(kind).items())
            if isinstance(member, FunctionType | classmethod | staticmethod)
            or not name.startswith(("__", "_abc_"))
        }
        yield from (kind.__bases__, self._settings(members, "."))
        if str(getattr(sys.modules.get(kind.__module__), "__file__", "")).endswith((".so", ".pyd")):
            yield self._file(kind.__module__)

    def _settings(self, values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
        """Those of `values` that are not tallies."""
        return {
            name: value
            for name, value in values.items()
            if not (prefix + name in self._tallies and isinstance(value, _TALLY_TYPES))
        }

    def _is_library(self, module: str | None) -> bool:
        package = _package(module)
        if package == PROJECT or package in sys.stdlib_module_names:
            return True
        file = getattr(sys.modules.get(module or ""), "__file__", None)
        return package not in self._packages and _is_installed(file)

    def _file(self, module: str) -> bytes | None:
        with suppress(ImportError, ValueError, AttributeError, TypeError, OSError):
            origin: Any = importlib.util.find_spec(module).origin  # type: ignore[union-attr]
            is_own = _package(module) in self._packages or not _is_installed(origin)
            if is_own and not self._is_library(module):
                return hashlib.sha256(Path(origin).read_bytes()).digest()
        return None


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _is_installed(file: str | None) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file or "").parts)


def _in_bulk(items: Sequence[Any]) -> Sequence[Any]:
    """A long list of plain data, such as records, as one part."""
    with suppress(TypeError, ValueError):
        return [json.dumps(items).encode()] if len(items) > 1000 else items
    return items


def _as_pickled(value: Any) -> Iterator[Any]:
    """What a pickle would hold, less what is only cached."""
    kind = type(value)
    yield kind
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # a lock or a connection has no state that decides a run
        return
    for part in [reduced] if isinstance(reduced, str) else reduced:
        if type(part) is dict:
            cached = {n for n in part if isinstance(getattr(kind, str(n), None), cached_property)}
            part = {name: item for name, item in part.items() if name not in cached}
        yield list(part) if isinstance(part, Iterator) else part


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _tallies(steps: list[dis.Instruction]) -> Iterator[str]:
    """The names that code appends or adds to, with a dot before an attribute's.

    Such a log or counter changes as a study runs, and its value is no part of what the code does.
    """
    for first, second, third in zip(steps, steps[1:], steps[2:], strict=False):
        dot = {"LOAD_GLOBAL": "", "LOAD_DEREF": "", "LOAD_ATTR": "."}.get(first.opname)
        if dot is not None and (second.argval in ("append", "add") or third.opname == "COPY"):
            yield dot + first.argval  # log.append(x), or counts[key] += 1
        if first.argrepr == "+=" and second.opname in ("STORE_GLOBAL", "STORE_DEREF"):
            yield second.argval
        if first.argval != "self" and second.opname == "COPY" and third.opname == "LOAD_ATTR":
            yield f".{third.argval}"  # Policy.built += 1
