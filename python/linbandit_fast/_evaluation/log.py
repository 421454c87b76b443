"""A log, checked: the arms that were pulled, how likely they were, and what they paid."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast._support import checks

# Within these, neither a weight's fourth power nor the square of a weighted reward overflows.
_LEAST_PROBABILITY = 1e-50
_LARGEST_REWARD = 1e100


class Log:
    def __init__(
        self,
        arms: ArrayLike,
        rewards: ArrayLike,
        probabilities: ArrayLike,
        contexts: Any,
        among: Any,
        reward_range: ArrayLike | None,
    ) -> None:
        self.arms = checks.rows(arms, "arms", checks.MAX_ARMS)
        if not len(self.arms):
            raise ValueError("arms is empty: a log needs at least one row")
        self.rewards = self.column(checks.array(rewards, "rewards", (None,)), "rewards")
        self.probabilities = logged = self.column(
            checks.array(probabilities, "probabilities", (None,)), "probabilities"
        )
        require((logged > 0) & (logged <= 1), logged, "probabilities must be above 0 and at most 1")
        require(logged >= _LEAST_PROBABILITY, logged, "probabilities must be at least 1e-50")
        small = np.abs(self.rewards) <= _LARGEST_REWARD
        require(small, self.rewards, "rewards must be rescaled to lie within 1e100")
        self.reward_range = None if reward_range is None else self._checked_range(reward_range)

        # An array with a vector or a matrix of candidates for each row, a list, or None.
        self.contexts = None if contexts is None else self.column(_contexts(contexts), "contexts")
        self.among_varies = among is not None and _is_nested(among := _indexable(among))
        self.among = self.column(among, "among") if self.among_varies else among

    def __len__(self) -> int:
        return len(self.arms)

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

    def among_mask(self, rows: slice, n_arms: int) -> NDArray[np.bool_] | None:
        """Which arms are on offer in each of these rows."""
        if self.among is None:
            return None
        mask = np.zeros((rows.stop - rows.start, n_arms), np.bool_)
        if not self.among_varies:
            mask[:, checks.among(self.among, n_arms)] = True
        elif getattr(self.among, "dtype", None) == np.bool_ and self.among.shape[1:] == (n_arms,):
            mask[:] = self.among[rows]
        else:
            for place, row in enumerate(range(rows.start, rows.stop)):
                with naming_row(row):
                    mask[place, checks.among(self.among[row], n_arms)] = True
        if not (offers := mask.any(axis=1)).all():
            raise ValueError(f"row {rows.start + offers.argmin()}: among must name an arm")
        return mask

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
        place = int(kept.argmin())
        raise ValueError(f"{rule}, but row {first_row + place} has {values[place]}")


@contextmanager
def naming_row(row: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, IndexError) as error:
        kind = next(k for k in (ValueError, TypeError, IndexError) if isinstance(error, k))
        raise kind(f"row {row} of the log: {error}") from error


def _contexts(contexts: Any) -> NDArray[Any] | list[Any]:
    """An array of numbers where they make one. A list of anything else is the policy's to read."""
    try:
        given = checks.numbers(contexts, "contexts")
    except (TypeError, ValueError) as error:
        if hasattr(contexts, "columns"):
            raise type(error)(f"{error}; a policy of your own can take a list of dicts") from None
        if getattr(contexts, "ndim", 1) != 1 or isinstance(contexts, str | dict):
            raise
        return list(contexts)
    if not given.ndim or not given.size:
        raise ValueError(f"contexts must have an entry for each row, not shape {given.shape}")
    # By their extremes, so that the check takes no memory.
    if not np.isfinite([given.min(), given.max()]).all():
        checks.array(given, "contexts", given.shape)
    return given


def _indexable(among: Any) -> Any:
    """`among` in a form that is indexed by position, as a series or frame is not."""
    if hasattr(among, "to_list"):  # a series, whose lists may differ in length
        return among.to_list()
    if isinstance(among, list | tuple) or getattr(among, "dtype", None) == np.object_:
        return among
    return checks.numbers(among, "among")


def _is_nested(among: Any) -> bool:
    return bool(getattr(among, "ndim", 1)) and len(among) > 0 and hasattr(among[0], "__len__")
