"""Progress bars."""

import sys
from typing import Any

from tqdm import tqdm


def bar(iterable: Any = None, *, wanted: bool = True, **options: Any) -> Any:
    """A bar that shows only if standard error is a terminal, and that leaves no trace."""
    # tqdm's own test, `disable=None`, fails in a windowed program, which has no standard error.
    is_shown = wanted and hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
    return tqdm(iterable, disable=not is_shown, leave=False, **options)
