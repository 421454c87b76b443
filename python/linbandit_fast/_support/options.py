"""How a message names an option: `batch=5` to a program, and --batch 5 in a command."""

import shlex
from collections.abc import Collection
from contextvars import ContextVar

# The options that the running command has a flag for.
flags: ContextVar[Collection[str]] = ContextVar("flags", default=())


def named(name: str) -> str:
    """The subject of a message such as "noise_sd must be positive"."""
    return f"--{name.replace('_', '-')}" if name in flags.get() else name


def option(name: str, value: object = None) -> str:
    """An option, perhaps with a value, as the user would type it."""
    if name not in flags.get():
        return f"`{name}`" if value is None else f"`{name}={value!r}`"
    if value is None or isinstance(value, bool):
        return named(name).replace("--", "--no-") if value is False else named(name)
    if isinstance(value, list):  # as in CSV, quotes let a name hold a comma
        value = ",".join(f'"{each}"' if "," in each else each for each in value)
    return f"{named(name)} {shlex.quote(str(value))}"
