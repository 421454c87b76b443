"""Rows of a table as features, with the levels and scales of the frame that it was fitted on.

Only fitting needs pandas, so that a saved encoder can serve without it.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, combinations, product
from typing import Any

import narwhals as nw
import numpy as np

from linbandit_fast._saving import Saveable, Saved
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats
from linbandit_fast._support.warnings import warn
from linbandit_fast._tables.io import spelling


class _Numbers:
    """A numeric column, whose feature is (value / unit - mean) / spread."""

    def __init__(self, name: str, unit: float, mean: float, spread: float, mark: str) -> None:
        if mark not in (".", ","):
            raise ValueError(f"a decimal mark must be '.' or ',', not {mark!r}")
        self.name, self.names, self._mark = name, [name], mark
        self._unit, self._spread = checks.positive(unit, "unit"), checks.positive(spread, "spread")
        self._mean = checks.number(mean, "mean")

    def encode(self, cell: Any) -> tuple[int, float]:
        """The place and value of the one feature that may not be 0."""
        try:
            is_text = isinstance(cell, str)
            value = spelling.parse(spelling.tidy(cell), self._mark) if is_text else float(cell)
        except (TypeError, OverflowError):
            value = math.nan
        if not math.isfinite(feature := (value / self._unit - self._mean) / self._spread):
            raise ValueError(f"column {self.name!r} must be a finite number, not {cell!r}")
        return 0, feature


class _Levels:
    """A column of text, with a feature for each level."""

    def __init__(self, name: str, levels: list[str]) -> None:
        if not (isinstance(levels, list) and levels and all(isinstance(x, str) for x in levels)):
            raise ValueError("levels must be a list of texts")
        self.name, self.names = name, [f"{name}[{level}]" for level in levels]
        self._places = {level: place for place, level in enumerate(levels)}
        # The category 7 may come back as 7.0, from a frame in which another row lacked it.
        numbered = (level for level in levels if spelling.is_number(level))
        self._numbered = {spelling.parse(level, "."): self._places[level] for level in numbered}
        # A database gives True back as 1.
        truths = (value for value in (False, True) if str(value) in self._places)
        self._numbered = {float(v): self._places[str(v)] for v in truths} | self._numbered
        # And 0.1 is another number as a float32.
        self._fractions = {_single(v): place for v, place in self._numbered.items() if v % 1}
        self._has_warned = False

    def encode(self, cell: Any) -> tuple[int, float]:
        """The place and value of the one feature that may not be 0."""
        if isinstance(cell, str) and (place := self._places.get(cell)) is not None:
            return place, 1.0
        text = spelling.tidy(str(cell))
        if not text or (not isinstance(cell, str) and text in ("None", "nan", "<NA>", "NaT")):
            raise ValueError(
                f"column {self.name!r} is empty; fill it in, with a new level if need be"
            )
        if not isinstance(cell, str) and hasattr(cell, "__len__"):
            raise TypeError(f"column {self.name!r} must be one value; give many rows as a frame")
        place = self._places.get(text)
        if place is None and isinstance(cell, int | float | np.number):
            place = self._numbered.get(value := float(cell), self._fractions.get(_single(value)))
        if place is None and not self._has_warned:
            self._has_warned = True
            warn(
                f"column {self.name!r} has the level {text!r}, which the encoder was not fitted "
                "on; it gives zeros for this and any other new level"
            )
        return (0, 0.0) if place is None else (place, 1.0)


def _single(value: float) -> float:
    return float(np.float32(value)) if abs(value) < 2**23 else value


class Encoder(Saveable):
    """`tables.features` in a form that lasts: fitted once on `frame`, then called on later rows.

    Later rows get the levels and scales of `frame`, so their features match what a policy has
    learnt. An unseen level gives zeros, with a warning the first time in each column. Columns are
    found by name, and others are ignored.

    `columns` and `interactions` are as in `tables.features`, but in a frame of up to 100 rows,
    text is a label only if it has a label's name. There is no formula, because loading a file must
    never run code. A saved encoder loads and works without pandas.

    >>> import pandas as pd
    >>> encoder = Encoder(pd.DataFrame({"plan": ["free", "pro", "pro"], "age": [20, 20, 50]}))
    >>> encoder.feature_names
    ('Intercept', 'plan[free]', 'plan[pro]', 'age')
    >>> encoder({"plan": "pro", "age": 30})
    array([1., 0., 1., 0.])
    """

    def __init__(
        self, frame: Any, *, columns: Sequence[str] | None = None, interactions: bool = False
    ) -> None:
        from linbandit_fast._tables.frames import fit

        self._build(fit(frame, columns, interactions=interactions), bool(interactions))

    def _build(self, factors: list[dict[str, Any]], interactions: bool) -> None:
        self._factors, self._interactions = factors, interactions
        self._columns = [_Levels(**f) if "levels" in f else _Numbers(**f) for f in factors]
        names = ["Intercept", *(name for column in self._columns for name in column.names)]
        *self._starts, self._width = accumulate((len(c.names) for c in self._columns), initial=1)
        squares = sum(len(column.names) ** 2 for column in self._columns)
        count = self._width + interactions * ((self._width - 1) ** 2 - squares) // 2
        checks.count(count, "the number of features", least=2, most=checks.MAX_DIM)
        # With interactions, feature k is the product of the plain features left[k] and right[k].
        pairs = [(place, 0) for place in range(self._width)]
        spans = [
            range(s, s + len(c.names)) for s, c in zip(self._starts, self._columns, strict=True)
        ]
        for one, other in combinations(spans, 2) if interactions else ():
            pairs += product(one, other)
        self._left, self._right = np.array(pairs).T.copy()
        self._names = tuple(f"{names[i]}:{names[j]}" if j else names[i] for i, j in pairs)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The name of each feature."""
        return self._names

    @property
    def columns(self) -> list[str]:
        """The columns that a row must have."""
        return [column.name for column in self._columns]

    @property
    def interactions(self) -> bool:
        """Whether the features include all products of two factors."""
        return self._interactions

    def __repr__(self) -> str:
        return f"<Encoder of {len(self._columns)} columns into {len(self._names)} features>"

    def __call__(self, rows: Any) -> Floats:
        """The features, (d,) for one dict, or (n, d) for a data frame or a list of dicts."""
        if not isinstance(rows, dict) and nw.dependencies.is_into_dataframe(rows):
            plain = self._frame(nw.from_native(rows, eager_only=True))
        elif hasattr(rows, "keys"):
            plain = self._one(rows)
        elif isinstance(rows, Sequence) and all(isinstance(row, Mapping) for row in rows):
            plain = np.empty((len(rows), self._width))
            for number, row in enumerate(rows):
                try:
                    plain[number] = self._one(row)
                except ValueError as error:
                    raise ValueError(f"row {number}: {error}") from None
        else:
            raise TypeError("rows must be a dict, a list of dicts or a data frame")
        if self._interactions:
            return np.multiply(plain[..., self._left], plain[..., self._right], order="C")
        return plain

    def _one(self, row: Any) -> Floats:
        plain = np.zeros(self._width)
        plain[0] = 1.0
        for start, column in zip(self._starts, self._columns, strict=True):
            key = column.name if column.name in row else _key(column.name, row.keys())
            place, value = column.encode(row[key])
            plain[start + place] = value
        return plain

    def _frame(self, frame: Any) -> Floats:
        plain = np.zeros((len(frame), self._width))
        plain[:, 0] = 1.0
        for start, column in zip(self._starts, self._columns, strict=True):
            encoded: list[tuple[int, float]] = []
            cells = frame.get_column(_key(column.name, frame.columns)).to_list()
            try:
                encoded.extend(map(column.encode, cells))
            except ValueError as error:
                raise ValueError(f"row {len(encoded)}: {error}") from None
            places, values = np.reshape(encoded, (-1, 2)).T
            plain[np.arange(len(frame)), start + places.astype(np.intp)] = values
        return plain

    def _dump(self) -> dict[str, Any]:
        return {"factors": self._factors, "interactions": self._interactions}

    def _restore(self, saved: Saved) -> None:
        factors, interactions = saved["factors"], saved["interactions"]
        if not isinstance(interactions, bool) or not all(
            isinstance(f["name"], str) for f in factors
        ):
            raise ValueError("interactions must be true or false, and each factor's name a text")
        self._build(factors, interactions)


def _key(name: str, keys: Any) -> Any:
    """The key that fitting would have called `name`."""
    texts = ((key, spelling.tidy(str(key)) or f"Unnamed: {i}") for i, key in enumerate(keys))
    found = [key for key, text in texts if text == name]
    if not found:
        raise ValueError(f"the column {name!r} is missing")
    if len(found) > 1:
        raise ValueError(f"rows must have one column {name!r}, not {len(found)}")
    return found[0]
