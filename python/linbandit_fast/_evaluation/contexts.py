"""A log's contexts, in the form that a policy reads."""

from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from linbandit_fast._evaluation.log import Log
from linbandit_fast._policies.bandit import Bandit, records
from linbandit_fast._policies.base import WithContext
from linbandit_fast._support import checks, names

# An array with a vector or a matrix of candidates for each row, or a list of anything.
Contexts: TypeAlias = NDArray[Any] | list[Any] | None


def as_read_by(policy: Any, contexts: Any, log: Log) -> Contexts:
    if contexts is None:
        return None
    if isinstance(policy, Bandit):
        contexts = records(contexts)
    elif isinstance(policy, WithContext):
        contexts = _numbers_or_list(_aligned(policy, contexts))
    else:
        contexts = _numbers_or_list(contexts)
    read: Contexts = log.column(contexts, "contexts")
    # An agent that is given no contexts logs None for each.
    return None if isinstance(read, list) and all(each is None for each in read) else read


def _aligned(policy: WithContext, contexts: Any) -> Any:
    """With the features in the order that the policy has them."""
    # One axis is the rows, whatever their labels. A polars series of records converts to two.
    if len(getattr(contexts, "shape", ())) == 1 and (column := np.asarray(contexts)).ndim == 1:
        contexts = list(column) if column.dtype == np.object_ else column[:, np.newaxis]
    return names.aligned(contexts, policy._shape.posterior._feature_names, "contexts")


def _numbers_or_list(contexts: Any) -> NDArray[Any] | list[Any]:
    """An array of numbers where they make one. A list of anything else is the policy's to read."""
    try:
        given = checks.numbers(contexts, "contexts")
    except (TypeError, ValueError) as error:
        if nw.dependencies.is_into_dataframe(contexts):
            raise type(error)(
                f"{error}; a Bandit takes such a frame, and a policy of your own a list of dicts"
            ) from None
        if getattr(contexts, "ndim", 1) != 1 or isinstance(contexts, str | dict):
            raise
        return list(contexts)
    if not given.ndim or not given.size:
        raise ValueError(f"contexts must have an entry for each row, not shape {given.shape}")
    # By their extremes, so that the check takes no memory.
    if not np.isfinite([given.min(), given.max()]).all():
        checks.array(given, "contexts", given.shape)
    return given
