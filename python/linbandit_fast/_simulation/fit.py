"""The best linear fit to a problem's means."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._checks import Floats

_BLOCK = 4096


def least_squares(features: NDArray[Any], means: Floats, rows: NDArray[np.intp]) -> Floats:
    """The shortest theta that minimises the squared error on `rows`."""
    # QR by blocks takes no second copy of a large catalogue, and lets Ctrl-C in between blocks.
    reduced = np.empty((0, features.shape[1] + 1))
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        stacked = np.vstack([reduced, np.column_stack([features[block], means[block]])])
        reduced = np.asarray(np.linalg.qr(stacked, mode="r"))
    # The cut-off that lstsq would apply to the whole matrix.
    cutoff = np.finfo(np.float64).eps * max(len(rows), features.shape[1])
    theta = np.linalg.lstsq(reduced[:, :-1], reduced[:, -1], rcond=cutoff)[0]
    return np.asarray(theta, dtype=np.float64)
