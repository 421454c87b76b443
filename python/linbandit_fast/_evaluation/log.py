"""A log, checked: the arms that were shown, how likely they were, and what they paid."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints

# Within these, neither a weight's fourth power nor the square of a weighted reward overflows.
_LEAST_PROBABILITY = 1e-50
LARGEST_REWARD = 1e100
# How far a sum of chances may stray from 1.
ROUNDING = 1e-9


class Log:
    """`arms`, `rewards` and `probabilities` are arrays of (decisions, slots).

    `arms` holds numbers. Given the ids that the policies know, it holds places in `ids`, which
    lists those and then the other ids of the log.
    """

    def __init__(
        self,
        arms: Any,
        rewards: ArrayLike,
        probabilities: ArrayLike,
        among: Any,
        reward_range: ArrayLike | None,
        ids: Sequence[str | int] | None,
    ) -> None:
        self.ids: dict[str | int, int] | None = None
        if ids is not None:
            self.ids = {id: place for place, id in enumerate(dict.fromkeys(ids))}
            arms = _places(arms, self.ids)
        try:
            given = checks.numbers(arms, "arms")
        except TypeError as error:
            advice = (
                "ids need a policy that has them, such as a Bandit, or its chances of those arms"
            )
            raise TypeError(f"{str(error).partition(';')[0]}; {advice}") from None
        self.of_slates = given.ndim == 2
        self._shape = (None, given.shape[1]) if self.of_slates else (None,)
        self.arms = _arm_numbers(given)
        self.slots = self.arms.shape[1]
        self.rewards = self.table(rewards, "rewards")
        self.probabilities = logged = self.table(probabilities, "probabilities")
        valid = (logged > 0) & (logged <= 1 + ROUNDING)
        require(valid, logged, "probabilities must be above 0 and at most 1")
        require(logged >= _LEAST_PROBABILITY, logged, "probabilities must be at least 1e-50")
        small = np.abs(self.rewards) <= LARGEST_REWARD
        require(small, self.rewards, "rewards must be rescaled to lie within 1e100")
        self.reward_range = None if reward_range is None else self._checked_range(reward_range)

        self.among_varies = among is not None and _is_nested(among := _indexable(among))
        self.among = self.column(among, "among") if self.among_varies else among

    def __len__(self) -> int:
        return len(self.arms)

    def table(self, values: ArrayLike, name: str) -> Floats:
        """`values`, which must have the shape of the arms as they were given."""
        self.column(clean := checks.array(values, name, self._shape), name)
        return clean.reshape(self.arms.shape)

    def column(self, values: Any, name: str) -> Any:
        """`values`, which must have an entry for each row."""
        if len(values) != len(self):
            raise ValueError(
                f"{name} has {len(values):,} rows and arms has {len(self):,}, so row "
                f"{min(len(values), len(self))} is incomplete: give each an entry for every row"
            )
        return values

    def among_of(self, row: int) -> Any:
        return self.among[row] if self.among_varies else self.among

    def _checked_range(self, reward_range: ArrayLike) -> tuple[float, float]:
        low, high = checks.array(reward_range, "reward_range", (2,)).tolist()
        if not 0 < high - low < np.inf:
            raise ValueError(f"reward_range must be (low, high), low first, not {(low, high)}")
        inside = (self.rewards >= low) & (self.rewards <= high)
        require(inside, self.rewards, f"rewards must lie in reward_range, {low:g} to {high:g}")
        return low, high


def require(kept: NDArray[np.bool_], values: NDArray[Any], rule: str, first_row: int = 0) -> None:
    """Refuse the first row that has not `kept` the rule."""
    if not kept.all():
        place = np.unravel_index(kept.argmin(), kept.shape)
        raise ValueError(f"{rule}, but row {first_row + place[0]} has {values[place]}")


@contextmanager
def naming_row(row: int) -> Iterator[None]:
    kinds = ValueError, TypeError, IndexError, KeyError
    try:
        yield
    except kinds as error:
        kind = next(kind for kind in kinds if isinstance(error, kind))
        raise kind(f"row {row} of the log: {error}") from error


def _places(arms: Any, ids: dict[str | int, int]) -> Ints:
    """The place of each arm in `ids`, to which those that it lacks are added."""
    given = np.asarray(arms, dtype=object)
    for kind in set(map(type, given.flat)):
        if kind is bool or not issubclass(kind, str | int | np.integer):
            raise TypeError(
                f"arms must hold ids, which are strings or ints, or slates of equally many, "
                f"not {kind.__name__}"
            )
    places = [ids.setdefault(id, len(ids)) for id in given.flat]
    return np.array(places, np.int64).reshape(given.shape)


def _arm_numbers(given: NDArray[Any]) -> Ints:
    if not given.size:
        raise ValueError("arms is empty: a log needs at least one row")
    slots = given.T if given.ndim == 2 else [given]
    return np.column_stack([checks.rows(slot, "arms", checks.MAX_ARMS) for slot in slots])


def _indexable(among: Any) -> Any:
    """`among` in a form that is indexed by position, as a series or frame is not."""
    if nw.dependencies.is_into_series(among):  # whose lists may differ in length
        return nw.from_native(among, series_only=True).to_list()
    if isinstance(among, list | tuple) or getattr(among, "dtype", np.dtype(int)).kind in "OUT":
        return among
    return checks.numbers(among, "among")


def _is_nested(among: Any) -> bool:
    if not getattr(among, "ndim", 1) or not len(among):
        return False
    return hasattr(among[0], "__len__") and not isinstance(among[0], str)
