from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

MAX_ARMS: int
MAX_DIM: int

def build_info() -> dict[str, Any]: ...

# Rows, their weights, the rank, the value and the bound.
_Solved: TypeAlias = tuple[NDArray[np.uintp], NDArray[np.float64], int, float, float]

def g_optimal(arms: NDArray[Any], tolerance: float) -> _Solved: ...
def xy_optimal(arms: NDArray[Any], directions: NDArray[Any], tolerance: float) -> _Solved: ...
def round_design(
    arms: NDArray[Any],
    directions: NDArray[Any],
    weights: NDArray[np.float64],
    pulls: int,
    repeats: bool,
) -> NDArray[np.int64]: ...
def design_value(arms: NDArray[Any], weights: NDArray[np.float64]) -> float: ...
def span_coordinates(arms: NDArray[Any]) -> NDArray[np.float64]: ...
