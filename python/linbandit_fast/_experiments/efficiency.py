"""A batch of runs from the G-optimal design, and how it compares with choosing at random."""

from dataclasses import dataclass

import numpy as np

from linbandit_fast._blocks.arms import ArmSet
from linbandit_fast._blocks.design import design_value, g_optimal_design
from linbandit_fast._checks import Floats, Ints

_RANDOM_BATCHES = 21  # odd, so that the median is one of them


@dataclass(frozen=True)
class RatedBatch:
    """Runs, with G-efficiencies: the least possible worst variance over that of the runs."""

    rows: Ints
    rank: int
    efficiency: float
    random_efficiencies: Floats  # 0 for a batch that loses rank


def design_batch(
    features: Floats, size: int, *, repeats: bool, rng: np.random.Generator
) -> RatedBatch:
    """`size` runs of full rank, rated beside random batches of the same size."""
    arms = ArmSet(features)
    design = g_optimal_design(arms)
    if size < design.rank:
        raise ValueError(
            f"{size} runs cannot fit this model, which has rank {design.rank}; "
            f"use --batch {design.rank} or more, or fewer factors"
        )

    def efficiency(counts: Ints) -> float:
        return design.rank / design_value(arms, counts)  # the optimal value is the rank

    def random_counts() -> Ints:
        rows = rng.choice(len(arms), size, replace=size > len(arms))
        return np.bincount(rows, minlength=len(arms))

    counts = design.round(size, repeats=repeats)
    rows = np.repeat(np.arange(len(arms)), counts)
    random = np.array([efficiency(random_counts()) for _ in range(_RANDOM_BATCHES)])
    return RatedBatch(rows, design.rank, efficiency(counts), random)
