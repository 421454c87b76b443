"""Numbers and tables as plain text."""

import math
from collections.abc import Container, Sequence


def figure(value: float, like: float | None = None) -> str:
    """`value` to the decimal place that shows three digits of `like`, or of itself."""
    size = abs(value if like is None else like)
    if not 1e-4 <= size < 1e15:
        return f"{value:.3g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(size)))}f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def aligned(lines: Sequence[Sequence[str]], left: int = 1, also_left: Container[int] = ()) -> str:
    """Cells in columns, aligned to the right but for the first `left` and those `also_left`."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if place < left or place in also_left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in lines
    )


def listed(items: Sequence[str], most: int) -> str:
    """The first few of `items`, quoted, on one short line."""
    shown = [repr(item if len(item) <= 24 else item[:21] + "...") for item in items[:most]]
    return ", ".join(shown) + (", ..." if len(items) > most else "")
