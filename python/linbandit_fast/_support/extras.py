"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Around imports: turns a missing package into one line that says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{error.name} is not installed: in a checkout of linbandit-fast, run "
            f'pip install ".[{extra}]"',
            name=error.name,
        ) from None
