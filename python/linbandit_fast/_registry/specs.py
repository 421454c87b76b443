"""Specs, the text form of a factory with options: `name:option=value,option=value`."""

import inspect
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from inspect import Parameter
from typing import Any

from linbandit_fast._registry.hooks import KINDS, Factory, Kind
from linbandit_fast._registry.registrations import by_name, look_up, unknown_name

_WORDS = {"true": True, "false": False, "none": None}


def parse(spec: str) -> tuple[str, dict[str, Any]]:
    """Split a spec into its name and its options. Nothing is evaluated."""
    name, _, rest = (part.strip() for part in spec.partition(":"))
    options: dict[str, Any] = {}
    for item in rest.split(",") if rest else ():
        key, _, text = (part.strip() for part in item.partition("="))
        if not key or not text:
            raise ValueError(
                f"cannot read {item!r} in {spec!r}: write name:option=value,option=value"
            )
        if key in options:
            raise ValueError(f"{spec!r} sets {key} twice: keep one")
        options[key] = _value(text)
    return name, options


def _value(text: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)


def unparse(name: str, options: Mapping[str, Any]) -> str:
    return f"{name}:{','.join(f'{key}={value}' for key, value in options.items())}".rstrip(":")


def resolve(kind: Kind, spec: str) -> tuple[Factory, dict[str, Any]]:
    """The registered factory that a spec names, and its options, which must be complete."""
    name, options = parse(spec)
    factory = look_up(kind, name)
    check_options(name, factory, options, kind.positional)
    return factory, options


def keywords(factory: Factory, positional: int = 0) -> tuple[dict[str, Parameter], bool]:
    """The parameters after the positional ones that can be named, and whether any name will do."""
    try:
        parameters = list(inspect.signature(factory).parameters.values())
    except ValueError:  # a compiled callable need not declare its signature
        return {}, True
    named = {
        parameter.name: parameter
        for place, parameter in enumerate(parameters)
        if parameter.kind is Parameter.KEYWORD_ONLY
        or (parameter.kind is Parameter.POSITIONAL_OR_KEYWORD and place >= positional)
    }
    return named, any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters)


def check_options(
    name: str,
    factory: Factory,
    options: Mapping[str, Any],
    positional: int = 0,
    offered: Collection[str] = (),
) -> None:
    """Refuse options that `factory` does not take, and name those that it needs and lacks."""
    named, takes_any = keywords(factory, positional)
    for option in options:
        if option not in named and not takes_any:
            raise unknown_name(f"{name} option", option, named)
    missing = [
        option
        for option, parameter in named.items()
        if parameter.default is Parameter.empty and option not in {*options, *offered}
    ]
    if missing:
        example = unparse(name, dict.fromkeys(missing, "..."))
        raise ValueError(f"{name} needs {' and '.join(missing)}: write {example}")


def listing() -> Iterator[tuple[str, str, str, str]]:
    """Each registration's kind, name and owner, and the options that a spec can set."""
    for kind in KINDS:
        for name, rivals in by_name(kind).items():
            for each in rivals:
                owner = each.owner + (" (clash: unusable)" if len(rivals) > 1 else "")
                named = keywords(each.factory, kind.positional)[0]
                yield kind.noun, name, owner, ", ".join(o for o in named if o != "build_policy")
