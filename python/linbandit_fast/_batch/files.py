"""A batch policy's history as the fields of a saved file, and back."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._batch.evidence import Evidence, Squares
from linbandit_fast._batch.pulls import FEW_VALUES, LARGEST_REWARD, MOST_PULLS, Batch
from linbandit_fast._batch.records import KEY_LENGTH, History, Running, Verdict
from linbandit_fast._saving import Saved
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints

_SQUARES = ("repeats", "misfit", "pure_error", "residual")


def fields(history: History) -> dict[str, Any]:
    """Return the fields of `history`. A batch under way is the last of the batches."""
    verdict, running = history.verdict, history.running or history.start(Batch.empty())
    return {
        "key": np.array(history.key, dtype=np.int64),
        "survivors": verdict.survivors,
        "leader": verdict.leader,
        "gap_bound": verdict.gap_bound if np.isfinite(verdict.gap_bound) else None,
        "rejected": verdict.rejected,
        **batch_fields(*history.batches, running.batch),
        **evidence_fields(history.evidence),
        "owed": running.owed,
        "origins": running.origins,
        "running_extremes": running.extremes,
    }


def batch_fields(*batches: Batch) -> dict[str, Any]:
    """Return the fields of one or more batches. An empty one leaves no trace."""
    lengths = np.array([len(batch.rows) for batch in batches], dtype=np.int64)
    columns = {
        name: np.concatenate([getattr(batch, name) for batch in batches])
        for name in ("rows", "counts", "sums", "scatter")
    }
    return {"lengths": lengths[lengths > 0], **columns}


def evidence_fields(evidence: Evidence) -> dict[str, Any]:
    """Return the fields of `evidence`, but for its pulls."""
    squares = np.array([getattr(evidence, name) for name in _SQUARES], dtype=np.float64)
    return {"squares": squares, "ties": evidence.ties, "extremes": evidence.extremes}


def history(saved: Saved, active: NDArray[np.bool_], candidates: Ints) -> History:
    """Return the history that `saved` holds, checked against the policy's arms."""
    key = saved.array("key", (KEY_LENGTH,), np.int64)
    _require((key >= 0) & (key < 2**32), "key must hold 32-bit words")
    verdict, every = _verdict(saved, candidates), batches(saved, active)
    owed = saved.array("owed", (None,), np.int64)
    complete = every[:-1] if len(owed) else every
    _require(
        complete or len(verdict.survivors) == len(candidates),
        "survivors must be all the arms before the first batch",
    )
    _require(
        complete or len(candidates) == 1 or np.isinf(verdict.gap_bound),
        "gap_bound must be null before the first batch",
    )
    past = History(tuple(key.tolist()), verdict, tuple(complete), None, evidence(saved, complete))
    if len(owed):
        _require(every and len(owed) == len(every[-1].rows), "owed must match the last batch")
        _require(owed.any(), "owed must hold at least one pull")
        _require((owed >= 0) & (owed <= every[-1].counts), "owed must be from 0 to counts")
    origins = rewards(saved, "origins", len(owed))
    seen = _extremes(saved, "running_extremes")
    if len(owed) == 0:
        return past
    return replace(past, running=Running(every[-1], owed, origins, seen, past.order(every[-1])))


def evidence(saved: Saved, complete: list[Batch]) -> Evidence:
    """Return the evidence that `saved` holds of these batches."""
    squares = saved.array("squares", (len(_SQUARES), 2))
    _require(squares >= 0, "squares must not be negative")
    return Evidence(
        reduce(Batch.plus, complete, Batch.empty()),
        _extremes(saved, "extremes"),
        **{name: Squares(*pair) for name, pair in zip(_SQUARES, squares.tolist(), strict=True)},
        ties=checks.non_negative(saved["ties"], "ties"),
    )


def rewards(saved: Saved, name: str, length: int | None = None) -> Floats:
    """Return an array of values that rewards can have."""
    values = saved.array(name, (length,))
    _require(np.abs(values) <= 2 * LARGEST_REWARD, f"{name} are too large")
    return values


def _extremes(saved: Saved, name: str) -> Floats:
    values = rewards(saved, name)
    is_sorted = (np.diff(values) >= 0).all()
    _require(len(values) <= FEW_VALUES + 1 and is_sorted, f"{name} must be a few values, in order")
    return values


def rejection(saved: Saved) -> str | None:
    """Return why the search was rejected, if it was."""
    why: str | None = saved["rejected"]
    _require(
        why is None or str(why).startswith("the results "), "rejected must be null or a reason"
    )
    return why


def _verdict(saved: Saved, candidates: Ints) -> Verdict:
    survivors = saved.array("survivors", (None,), np.int64)
    _require(np.isin(survivors, candidates), "survivors must be active, distinct arms")
    _require(np.diff(survivors) > 0, "survivors must be increasing")
    leader = checks.count(saved["leader"], "leader", least=0)
    _require(leader in survivors, "leader must be one of the survivors")
    bound = saved["gap_bound"]
    bound = np.inf if bound is None else checks.non_negative(bound, "gap_bound")
    return Verdict(survivors, leader, bound, rejection(saved))


def batches(saved: Saved, active: NDArray[np.bool_]) -> list[Batch]:
    """Return the batches that `saved` holds."""
    lengths = saved.array("lengths", (None,), np.int64)
    _require((lengths >= 1) & (lengths <= len(active)), "lengths must be from 1 to the arms'")
    shape = (int(lengths.sum()),)
    rows = checks.rows(saved.array("rows", shape, np.int64), "rows", len(active))
    _require(active[rows], "rows must be active arms")
    counts, sums = saved.array("counts", shape, np.int64), saved.array("sums", shape)
    _require(counts >= 1, "counts must be positive")
    _require(counts.sum(dtype=float) <= 4 * MOST_PULLS, "counts are too large")
    _require(np.abs(sums) <= 2 * LARGEST_REWARD * counts, "sums are too large")
    _require((scatter := saved.array("scatter", shape)) >= 0, "scatter must not be negative")

    found = []
    for length, end in zip(lengths, np.cumsum(lengths), strict=True):
        part = slice(end - length, end)
        _require(np.diff(rows[part]) > 0, "rows must be increasing within a batch")
        found.append(Batch(rows[part], counts[part], sums[part], scatter[part]))
    return found


def _require(holds: Any, rule: str) -> None:
    if not (holds.all() if isinstance(holds, np.ndarray) else holds):
        raise ValueError(rule)
