"""One run's dealings with its problem: how a pull is checked, what it pays, and what it costs.

There is a game for each kind of problem. `loops.py` chooses which of its methods plays a policy.
Built-in noise is one variate per round whichever arm is pulled, so all of them give the same run.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from linbandit_fast._policies.on_space import OnSpace
from linbandit_fast._policies.protocols import plays_natively
from linbandit_fast._simulation.contextual import ContextualProblem
from linbandit_fast._simulation.rewards import Rewards
from linbandit_fast._simulation.truths import (
    Drifting,
    Listed,
    Unlisted,
    check_means,
    checked_row,
    checked_rows,
)
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.settings import is_built_in

# The most numbers in the means or the points of one stretch.
_MOST_NUMBERS = 1 << 20


class Rows:
    """Listed arms whose means last. `pulls` counts how often each has been pulled."""

    def __init__(self, truth: Listed, rewards: Rewards) -> None:
        self._truth, self._rewards = truth, rewards
        self.pulls: Ints | None = np.zeros(len(truth.active), np.int64)

    def room(self, wanted: int, left: int) -> int:
        """Gets ready for the next stretch, and returns how many of `wanted` rounds it may have."""
        return wanted

    def is_native(self, policy: Any) -> bool:
        return plays_natively(policy)

    def natively(self, policy: Any, rounds: int) -> Any:
        if getattr(policy, "done", False):
            return np.full(rounds, policy.recommend(), dtype=np.int64)
        return policy._play(self._truth.means, *self._rewards.variates(rounds))

    def batch(self, answer: Any) -> tuple[Ints, Floats]:
        """What `select_many` returned, checked, and its means."""
        rows = checked_rows(answer, self._truth.active)
        return rows, self._truth.means.take(rows)

    def by_rounds(self, policy: Any, rounds: int, until_done: bool) -> Ints:
        reward_of = self._rewards.of_rows(self._truth.means, rounds)
        return _row_by_row(policy, self._truth.active, reward_of, rounds, until_done)

    def settle(self, rows: Ints) -> Floats:
        """Counts the pulls of a stretch, and returns their gaps."""
        _count(self.pulls, rows)
        return self._truth.gaps.take(rows)


class DriftingRows:
    """Listed arms whose means change each round. They are computed in blocks of a fixed size."""

    def __init__(self, truth: Drifting, rewards: Rewards) -> None:
        self._truth, self._rewards = truth, rewards
        self.pulls: Ints | None = np.zeros(len(truth.active), np.int64)
        self._block = max(1, _MOST_NUMBERS // max(len(truth.active), truth.arms.dim))
        # The means of the rounds to come, and the round after the last of those.
        self._ahead, self._end = np.empty((0, 0)), 0

    def room(self, wanted: int, left: int) -> int:
        if not len(self._ahead):
            rounds = range(self._end, self._end + min(self._block, left))
            self._ahead, self._end = self._truth.means(rounds), rounds.stop
            check_means(self._ahead, self._rewards.noise, self._truth.active, rounds)
        return min(wanted, len(self._ahead))

    def is_native(self, policy: Any) -> bool:
        return plays_natively(policy) and not hasattr(policy, "done")

    def natively(self, policy: Any, rounds: int) -> Any:
        return policy._play(self._ahead[:rounds], *self._rewards.variates(rounds))

    def batch(self, answer: Any) -> tuple[Ints, Floats]:
        rows = checked_rows(answer, self._truth.active)
        return rows, self._ahead[np.arange(len(rows)), rows]

    def by_rounds(self, policy: Any, rounds: int, until_done: bool) -> Ints:
        around, means = self._rewards.of_means(rounds), iter(self._ahead)
        active = self._truth.active
        return _row_by_row(policy, active, lambda row: around(next(means)[row]), rounds, until_done)

    def settle(self, rows: Ints) -> Floats:
        _count(self.pulls, rows)
        means, self._ahead = np.split(self._ahead, [len(rows)])
        best = means.max(axis=1, where=self._truth.active, initial=-np.inf)
        return np.asarray(best - means[np.arange(len(rows)), rows])


class Points:
    """The points of a space, which are too many to count the pulls of."""

    pulls: Ints | None = None

    def __init__(self, truth: Unlisted, rewards: Rewards) -> None:
        self._truth, self._rewards = truth, rewards

    def room(self, wanted: int, left: int) -> int:
        return min(wanted, _MOST_NUMBERS // self._truth.arms.dim)

    def is_native(self, policy: Any) -> bool:
        shape = getattr(policy, "_shape", None)
        return plays_natively(policy) and isinstance(shape, OnSpace) and bool(shape.arms._core)

    def natively(self, policy: Any, rounds: int) -> Any:
        return policy._shape.play(policy._core, self._truth.theta, *self._rewards.variates(rounds))

    def batch(self, answer: Any) -> tuple[Floats, Floats]:
        points = checks.array(answer, "the points from select_many()", (None, self._truth.arms.dim))
        return points, self._truth.means(points)

    def by_rounds(self, policy: Any, rounds: int, until_done: bool) -> Floats:
        truth, around, points = self._truth, self._rewards.of_means(rounds), []
        for _ in range(rounds):
            points.append(point := truth.checked(policy.select(), "select()"))
            policy.update(point.copy(), around(truth.means(point[None])[0]))
            if until_done and policy.done:
                break
        return np.array(points)

    def settle(self, points: Floats) -> Floats:
        return self._truth.gaps(points)


class Cases:
    """A context each round. The cases have a stream of their own, so all policies meet the same."""

    def __init__(
        self, problem: ContextualProblem, rewards: Rewards, rng: np.random.Generator
    ) -> None:
        self._problem, self._rewards, self._rng = problem, rewards, rng
        self.pulls: Ints | None = np.zeros(problem.means.shape[1], np.int64)

    def room(self, wanted: int, left: int) -> int:
        self._cases = self._rng.integers(len(self._problem.means), size=wanted)
        return wanted

    def is_native(self, policy: Any) -> bool:
        return is_built_in(policy) and hasattr(policy, "_play_cases")

    def natively(self, policy: Any, rounds: int) -> Any:
        problem, variates = self._problem, self._rewards.variates(rounds)
        return policy._play_cases(problem.contexts, problem.means, self._cases, *variates)

    def by_rounds(self, policy: Any, rounds: int, until_done: bool) -> Ints:
        select, update, problem = policy.select, policy.update, self._problem
        reward_of = self._rewards.of_rows(problem.means.ravel(), rounds)
        records = problem._records if getattr(policy, "_takes_records", False) else None
        contexts, n_arms, rows = records or problem.contexts, problem.means.shape[1], []
        for case in self._cases.tolist():
            context = contexts[case]
            row = select(context)
            if not (type(row) is int and 0 <= row < n_arms):
                row = checked_row(row, np.broadcast_to(True, n_arms), "select(context)")
            update(row, reward_of(case * n_arms + row), context)
            rows.append(row)
        return np.array(rows, dtype=np.int64)

    def settle(self, rows: Ints) -> Floats:
        _count(self.pulls, rows)
        return np.asarray(self._problem._best[self._cases] - self._problem.means[self._cases, rows])


def _row_by_row(
    policy: Any, mask: Any, reward_of: Callable[[int], float], rounds: int, until_done: bool
) -> Ints:
    select, update, active, n_arms, rows = policy.select, policy.update, mask.data, len(mask), []
    for _ in range(rounds):
        row = select()
        if not (type(row) is int and 0 <= row < n_arms and active[row]):
            row = checked_row(row, mask, "select()")
        update(row, reward_of(row))
        rows.append(row)
        if until_done and policy.done:
            break
    return np.array(rows, dtype=np.int64)


def _count(pulls: Any, rows: Ints) -> None:
    np.add.at(pulls, rows, 1)
