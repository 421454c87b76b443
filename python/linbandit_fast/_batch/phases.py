"""Steps shared by the methods that fit each phase alone."""

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._batch.records import MOST_PULLS, Batch
from linbandit_fast._blocks.design import span_coordinates
from linbandit_fast._checks import Floats, Ints


def phase_growth(phase: int) -> float:
    """Return 4^phase, held where it stays finite however long a tie lasts."""
    return 4.0 ** min(phase, 400)


def whole_pulls(pulls: Floats | float) -> Ints:
    """Round up to counts whose total cannot overflow."""
    counts: Ints = np.ceil(np.minimum(pulls, MOST_PULLS // np.size(pulls))).astype(np.int64)
    return counts


def estimate_in_span(
    features: NDArray[np.floating], rows: Ints, batch: Batch
) -> tuple[Floats, Floats]:
    """Return each row's least-squares mean from `batch`, and its variance over sigma squared."""
    points = span_coordinates(features[np.concatenate([rows, batch.rows])])
    wanted, pulled = points[: len(rows)], points[len(rows) :]
    fit = batch.fit(pulled)
    return wanted @ fit.theta, fit.variance(wanted)
