"""A bandit's arms: the forms in which they are given, and the mapping that shows them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np

from linbandit_fast import _native
from linbandit_fast._arms.arm_set import ArmSet
from linbandit_fast._policies.bandit.values import Record, is_frame, rows
from linbandit_fast._support import checks
from linbandit_fast._support.text import counted

Id: TypeAlias = str | int


class Arms(MutableMapping[Id, Record]):
    """Each arm's attributes by its id, in order of arrival.

    Reading an arm gives a copy of its attributes, so to change one, assign the whole record.
    """

    def __init__(self, core: _native.Bandit) -> None:
        self._core = core

    def __getitem__(self, arm: Id) -> Record:
        if not _could_be_id(arm) or (attributes := self._core.attributes(arm)) is None:
            raise KeyError(arm)
        return attributes

    def __setitem__(self, arm: Id, attributes: Record) -> None:
        try:
            self._core.set_arm(arm, attributes)
        except (TypeError, ValueError) as error:
            if type(error) not in (TypeError, ValueError) or not _could_be_id(arm):
                raise
            raise type(error)(f"arm {arm!r}: {error}") from None

    def __delitem__(self, arm: Id) -> None:
        if not (_could_be_id(arm) and self._core.delete_arm(arm)):
            raise KeyError(arm)

    def __iter__(self) -> Iterator[Id]:
        return iter(self._core.ids())

    def __len__(self) -> int:
        return self._core.count()

    def clear(self) -> None:
        """Deletes every arm. The inherited method would list them all for each."""
        for arm in self:
            self._core.delete_arm(arm)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a plain dict, since this view means nothing apart from its bandit."""
        return dict, (list(self.items()),)

    def __repr__(self) -> str:
        return repr(dict(self)) if len(self) <= 20 else f"<{counted(len(self), 'arm')}>"


def _could_be_id(arm: object) -> bool:
    return isinstance(arm, str | int | np.integer) and not isinstance(arm, bool)


def id_tuple(ids: Any, what: str) -> tuple[Any, ...]:
    """A list of ids as a tuple, whose items Rust checks."""
    if type(ids) is not list:
        if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
            raise TypeError(f"{what} must be a list of ids, not {type(ids).__name__}")
        # An array or a series makes plain strings and ints far quicker than it yields its own.
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
    return tuple(ids)


def arm_records(arms: Any) -> Iterator[tuple[Id, Record]]:
    """Each id with its attributes, from any form that `Bandit` takes."""
    seen: set[Id] = set()
    for given, attributes in _pairs(arms):
        if (arm := _native.plain_id(given)) in seen:
            raise ValueError(f"arms holds the id {arm!r} twice")
        seen.add(arm)
        yield arm, attributes


def _pairs(arms: Any) -> Iterable[tuple[Any, Record]]:
    if isinstance(arms, Mapping):
        return arms.items()
    if isinstance(arms, ArmSet):
        features = arms.features
        return ((row, features[row]) for row in np.flatnonzero(arms.active))
    if isinstance(arms, int | np.integer):
        return zip(range(checks.count(arms, "arms", least=0, most=checks.MAX_ARMS)), repeat(None))
    if is_frame(arms):
        if hasattr(arms, "index"):
            return zip(arms.index.tolist(), rows(arms), strict=True)
        # Polars has no index.
        has_ids = "id" in arms.columns
        return ((row.pop("id") if has_ids else n, row) for n, row in enumerate(rows(arms)))
    if getattr(arms, "ndim", 1) == 2:
        return enumerate(arms)
    if isinstance(arms, str | bytes) or not isinstance(arms, Iterable):
        raise TypeError(
            "arms must be a list of ids, a dict from id to record, a frame, a count or a matrix, "
            f"not {type(arms).__name__}"
        )
    # A set of text has another order in each process, which would undo a seed.
    listed = sorted(arms, key=repr) if isinstance(arms, set | frozenset) else id_tuple(arms, "arms")
    if listed and all(isinstance(row, list | np.ndarray) for row in listed):
        return enumerate(listed)
    return zip(listed, repeat(None))
