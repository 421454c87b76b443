"""A batch policy's history as the fields of a saved file, and back."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._batch.records import (
    KEY_LENGTH,
    LARGEST_REWARD,
    MOST_PULLS,
    Batch,
    History,
    Verdict,
)
from linbandit_fast._saving import Saved
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Ints


def fields(history: History) -> dict[str, Any]:
    """Return the fields of `history`. A batch under way is the last of the batches."""
    verdict, running = history.verdict, history.running
    batches = [*history.batches, running.batch] if running else history.batches
    none = np.empty(0, dtype=np.int64)
    return {
        "key": np.array(history.key, dtype=np.int64),
        "survivors": verdict.survivors,
        "leader": verdict.leader,
        "gap_bound": verdict.gap_bound if np.isfinite(verdict.gap_bound) else None,
        "misfit": verdict.misfit,
        "lengths": np.array([len(batch.rows) for batch in batches], dtype=np.int64),
        "rows": np.concatenate([none, *(batch.rows for batch in batches)]),
        "counts": np.concatenate([none, *(batch.counts for batch in batches)]),
        "sums": np.concatenate([np.empty(0), *(batch.sums for batch in batches)]),
        "owed": running.owed if running else none,
    }


def history(saved: Saved, active: NDArray[np.bool_], candidates: Ints) -> History:
    """Return the history that `saved` holds, checked against the policy's arms."""
    key = saved.array("key", (KEY_LENGTH,), np.int64)
    _require((key >= 0) & (key < 2**32), "key must hold 32-bit words")
    verdict, batches = _verdict(saved, candidates), _batches(saved, active)
    owed = saved.array("owed", (None,), np.int64)
    complete = batches[:-1] if len(owed) else batches
    _require(
        complete or len(verdict.survivors) == len(candidates),
        "survivors must be all the arms before the first batch",
    )
    _require(
        complete or len(candidates) == 1 or np.isinf(verdict.gap_bound),
        "gap_bound must be null before the first batch",
    )
    past = History(tuple(key.tolist()), verdict, tuple(complete))
    if len(owed) == 0:
        return past
    _require(batches and len(owed) == len(batches[-1].rows), "owed must match the last batch")
    _require(owed.any(), "owed must hold at least one pull")
    _require((owed >= 0) & (owed <= batches[-1].counts), "owed must be from 0 to counts")
    return replace(past, running=past.start(batches[-1], owed))


def _verdict(saved: Saved, candidates: Ints) -> Verdict:
    survivors = saved.array("survivors", (None,), np.int64)
    _require(np.isin(survivors, candidates), "survivors must be active, distinct arms")
    _require(np.diff(survivors) > 0, "survivors must be increasing")
    leader = checks.count(saved["leader"], "leader", least=0)
    _require(leader in survivors, "leader must be one of the survivors")
    bound = saved["gap_bound"]
    bound = np.inf if bound is None else checks.non_negative(bound, "gap_bound")
    _require(isinstance(saved["misfit"], bool), "misfit must be true or false")
    return Verdict(survivors, leader, bound, saved["misfit"])


def _batches(saved: Saved, active: NDArray[np.bool_]) -> list[Batch]:
    lengths = saved.array("lengths", (None,), np.int64)
    _require((lengths >= 1) & (lengths <= len(active)), "lengths must be from 1 to the arms'")
    shape = (int(lengths.sum()),)
    rows = checks.rows(saved.array("rows", shape, np.int64), "rows", len(active))
    _require(active[rows], "rows must be active arms")
    counts, sums = saved.array("counts", shape, np.int64), saved.array("sums", shape)
    _require(counts >= 1, "counts must be positive")
    _require(counts.sum(dtype=float) <= 4 * MOST_PULLS, "counts are too large")
    _require(np.abs(sums) <= 2 * LARGEST_REWARD * counts, "sums are too large")

    batches = []
    for length, end in zip(lengths, np.cumsum(lengths), strict=True):
        part = slice(end - length, end)
        _require(np.diff(rows[part]) > 0, "rows must be increasing within a batch")
        batches.append(Batch(rows[part], counts[part], sums[part]))
    return batches


def _require(holds: Any, rule: str) -> None:
    if not (holds.all() if isinstance(holds, np.ndarray) else holds):
        raise ValueError(rule)
