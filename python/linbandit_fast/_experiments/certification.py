"""Where a campaign stands, worked out afresh by replaying its batches through GapElimination."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

from linbandit_fast._checks import Floats, Ints
from linbandit_fast._identifiers.gap_elimination import GapElimination
from linbandit_fast._warnings import MisfitWarning


@dataclass(frozen=True)
class Standing:
    """A search after the batches that counted. With `misfit`, its guarantee is void."""

    search: GapElimination
    batches: int
    misfit: bool

    @property
    def done(self) -> bool:
        """Whether `best` is certified."""
        return self.search.done and not self.misfit

    @property
    def best(self) -> int | None:
        """The leading row, once there are grounds for one."""
        grounds = not self.misfit and (self.batches or self.done)
        return self.search.recommend() if grounds else None

    @property
    def gap_bound(self) -> float:
        """How far `best` may be behind the best row of all."""
        return math.inf if self.misfit else self.search.gap_bound


def replay(search: GapElimination, batches: Iterable[tuple[Ints, Floats]]) -> Standing:
    """Feed `search` the rows and rewards of each batch, until it stops or the model is rejected."""
    used = 0
    with warnings.catch_warnings():
        warnings.simplefilter("error", MisfitWarning)  # issued once the batch has been applied
        for rows, rewards in batches:
            if search.done:
                break
            used += 1
            try:
                search.add_batch(rows, rewards)
            except MisfitWarning:
                return Standing(search, used, misfit=True)
    return Standing(search, used, misfit=False)
