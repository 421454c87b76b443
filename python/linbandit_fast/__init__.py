"""Fast linear bandits: Thompson sampling, optimal design and best-arm identification."""

import typing as _typing

from linbandit_fast import _native
from linbandit_fast._support import built_ins as _built_ins

# Each name is imported on first use. __init__.pyi, made from the same list, shows them to editors.
__all__ = [name for name, entry in _built_ins.BUILT_INS.items() if not entry.shown_in]
__all__ += _built_ins.PUBLIC_MODULES
__version__ = _native.build_info()["version"]


def __getattr__(name: str) -> _typing.Any:
    if name in _built_ins.PUBLIC_MODULES:
        return _built_ins.module(name)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, _built_ins.find(name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
