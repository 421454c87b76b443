"""The options of every function and command that takes a table."""

from collections.abc import Sequence
from typing import TypedDict


class TableOptions(TypedDict, total=False):
    """Which columns are factors, how they become features, and how a file is read."""

    columns: Sequence[str] | None
    ignore: str | Sequence[str] | None
    sequences: str | Sequence[str] | None
    interactions: bool
    formula: str | None
    sheet: str | None
    encoding: str | None
    header_row: int | None
