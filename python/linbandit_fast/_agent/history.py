"""The settled decisions of a store, as the arguments of `evaluate`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from linbandit_fast._agent.offers import offers
from linbandit_fast._agent.store import Store, decode_all
from linbandit_fast._policies.bandit import Bandit, from_json


def read_log(store: Store, since: float, k: int | None) -> dict[str, Any]:
    sql = """
        SELECT arms, rewards, default_reward, probabilities, context, known, among
        FROM linbandit_decisions WHERE place > 0 AND made >= :since
            AND (awaited = 0 OR default_reward IS NOT NULL)
        ORDER BY place"""
    rows = store.rows(sql, since=since)
    slates = decode_all([row[0] for row in rows])
    if k is None and len(sizes := sorted(set(map(len, slates)))) > 1:
        raise ValueError(f"the log has slates of sizes {sizes}, so `k` must pick one")
    k = k or (len(slates[0]) if slates else 1)
    rows = [row for row, slate in zip(rows, slates, strict=True) if len(slate) == k]
    _, rewards, defaults, probabilities, contexts, known, among = columns(rows, 7)

    shape = (-1, k) if k > 1 else (-1,)
    log = {
        "arms": [slate if k > 1 else slate[0] for slate in slates if len(slate) == k],
        "rewards": with_defaults(decode_all(rewards), defaults, k).reshape(shape),
        "probabilities": np.array(decode_all(probabilities), float).reshape(shape),
        "contexts": list(map(from_json, contexts)),
    }
    if rows and (offered := offers(store, known, among)) is not None:
        log["among"] = offered
    return log


def columns(rows: list[Any], count: int) -> list[Any]:
    return list(zip(*rows, strict=True)) or [()] * count


def with_defaults(rewards: Sequence[Any], defaults: Sequence[float | None], k: int) -> Any:
    """An array of (decisions, k). Silence without a default is NaN."""
    given = np.array(rewards, float).reshape(-1, k)
    return np.where(np.isnan(given), np.array(defaults, float)[:, np.newaxis], given)


def without_conflicts(record: Any, bandit: Bandit, nest: Callable[[Any], Any] = lambda x: x) -> Any:
    """`record` as the model learnt it, with None for each value whose type conflicts."""
    try:
        bandit._check(nest(record))
    except (TypeError, ValueError):
        if not isinstance(record, dict):
            return None
        return {
            name: without_conflicts(value, bandit, lambda inner, name=name: nest({name: inner}))  # type: ignore[misc]
            for name, value in record.items()
        }
    return record
