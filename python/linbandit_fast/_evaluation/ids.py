"""Arms have ids in some policies and numbers in others. The estimates work on numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from linbandit_fast._evaluation.log import Log
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats


def is_policy(thing: Any) -> bool:
    return callable(getattr(thing, "probabilities", None)) and not isinstance(thing, type)


def ids_of(policy: Any) -> list[str | int] | None:
    """The ids of a policy that has them, as a `Bandit` does. Any other numbers its arms from 0."""
    arms = getattr(policy, "arms", None)
    return list(arms) if is_policy(policy) and isinstance(arms, Mapping) else None


def known_ids(arms: Any, policies: list[Any]) -> list[str | int] | None:
    """The ids to number first, or None if the log's arms serve as numbers as they are.

    Beside a policy that numbers its arms, an int is that number, and a string stands for its place
    in the other policy.
    """
    ids = [id for policy in policies for id in ids_of(policy) or ()]
    numbered = any(
        ids_of(policy) is None if is_policy(policy) else _axes(policy) > _axes(arms)
        for policy in policies
    )
    return ids if not numbered or any(isinstance(id, str) for id in ids) else None


def _axes(table: Any) -> int:
    if isinstance(table, list | tuple):
        return 1 + (_axes(table[0]) if table else 0)
    return len(getattr(table, "shape", (0,) * isinstance(table, range)))


class Naming:
    """Translates between what a policy calls its arms and their numbers in the log.

    A policy with ids may lack some of the log's arms, which it then never chooses.
    """

    def __init__(self, ids: list[str | int] | None, log: Log, name: str) -> None:
        self.has_ids, self._name = ids is not None, name
        self._own = {id: place for place, id in enumerate(ids or ())}
        self._numbers = log.ids
        self._ids = None if log.ids is None else list(log.ids)
        if self.has_ids:
            numbers = [id if log.ids is None else log.ids[id] for id in self._own]
            self._columns = checks.rows(numbers, f"the ids of {name}", checks.MAX_ARMS)
            if not np.isin(log.arms, self._columns).any():
                example = log.arms[0, 0] if self._ids is None else self._ids[log.arms[0, 0]]
                raise ValueError(f"{name} has none of the log's arms, such as {example!r}")
            self._width = int(max(log.arms.max(), self._columns.max())) + 1

    def arm(self, number: int, n_arms: int) -> str | int | None:
        """What the policy calls a logged arm, if it has it."""
        if not self.has_ids:
            return checks.row(number, "arms", n_arms)
        id = int(number) if self._ids is None else self._ids[number]
        return id if id in self._own else None

    def among(self, offered: Any) -> Any:
        if offered is None:
            return None
        if self.has_ids:
            if getattr(offered, "dtype", None) == np.bool_ or bool in map(type, offered[:1]):
                raise TypeError(f"among must list ids for {self._name}, and cannot be a mask")
            if not (known := [id for id in offered if id in self._own]):
                raise ValueError(f"among must name one of the arms of {self._name}")
            return known
        return offered if self._numbers is None else [self._numbers[id] for id in offered]

    def places(self, slate: Any) -> Any:
        """Where the policy's own `probabilities` has these arms."""
        return [self._own[id] for id in slate] if self.has_ids else slate

    def in_the_logs_order(self, chances: Floats) -> Floats:
        if not self.has_ids:
            return chances
        spread = np.zeros((len(chances), self._width))
        spread[:, self._columns] = chances
        return spread
