"""The three loops that play a policy: in Rust, a batch at a time, and a round at a time.

Built-in noise is one variate per round whichever arm is pulled, so all three give the same run.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linbandit_fast._batch.engine import BatchPolicy
from linbandit_fast._policies.protocols import plays_natively
from linbandit_fast._simulation.contextual import ContextualProblem
from linbandit_fast._simulation.noises import Bernoulli, checked_sample, is_drawn_ahead
from linbandit_fast._simulation.problem import Problem
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.settings import is_built_in

# A run is played in stretches. The first limit bounds memory, the second the wait for the
# progress bar.
_MOST_ROUNDS = 1 << 14
_STRETCH_SECONDS = 0.05
# Limits on a plugin's rewards held in stock: for one arm, and how many arms.
_MOST_PER_ARM = 256
_MOST_ARMS = 4096


class Run:
    """One policy against one problem. `pulls` counts how often it has pulled each arm."""

    def __init__(
        self, policy: Any, problem: Problem | ContextualProblem, rng: np.random.Generator
    ) -> None:
        self.policy, self.problem = policy, problem
        self.pulls: Ints = np.zeros(problem.means.shape[-1], np.int64)
        self._rewards = Rewards(problem.means.ravel(), problem.noise, rng)
        self._rng = rng

    def stretches(self, limit: int, *, until_done: bool) -> Iterator[Floats]:
        """Play `limit` rounds, or fewer with `until_done`, and yield the pulled arms' gaps."""
        policy, problem = self.policy, self.problem
        in_batches = is_built_in(policy) and isinstance(policy, BatchPolicy)
        play: Callable[[int], tuple[Ints, Floats]]
        if isinstance(problem, ContextualProblem):
            # The cases have a stream of their own, so every policy meets the same ones.
            play = partial(self._with_contexts, problem, self._rng.spawn(1)[0])
        else:
            play = partial(self._with_fixed_arms, problem, in_batches, until_done)

        size = _MOST_ROUNDS if in_batches else 16
        while limit > 0 and not (until_done and policy.done):
            started = time.perf_counter()
            rows, gaps = play(min(size, limit))
            # A plugin's noise may depend on how a batch is cut, so the clock must not cut batches.
            if not in_batches:
                rate = len(rows) / max(time.perf_counter() - started, 1e-9)
                size = min(int(rate * _STRETCH_SECONDS) + 1, _MOST_ROUNDS)
            limit -= len(rows)
            np.add.at(self.pulls, rows, 1)
            yield gaps

    def _with_fixed_arms(
        self, problem: Problem, in_batches: bool, until_done: bool, rounds: int
    ) -> tuple[Ints, Floats]:
        policy = self.policy
        if in_batches:
            rows = policy.select_many(rounds)
            policy.update_many(rows, self._rewards.of_batch(rows))
        elif not (plays_natively(policy) and is_drawn_ahead(problem.noise)):
            rows = _round_by_round(policy, problem, self._rewards, until_done, rounds)
        elif getattr(policy, "done", False):
            rows = np.full(rounds, policy.recommend(), dtype=np.int64)
        else:
            rows = policy._play(problem.means, *self._rewards.variates(rounds))
        return rows, problem._gaps.take(rows)

    def _with_contexts(
        self, problem: ContextualProblem, rng: np.random.Generator, rounds: int
    ) -> tuple[Ints, Floats]:
        policy, cases = self.policy, rng.integers(len(problem.means), size=rounds)
        if is_built_in(policy) and hasattr(policy, "_play_cases") and is_drawn_ahead(problem.noise):
            variates = self._rewards.variates(rounds)
            rows = policy._play_cases(problem.contexts, problem.means, cases, *variates)
        else:
            rows = _case_by_case(policy, problem, self._rewards, cases)
        return rows, problem._best[cases] - problem.means[cases, rows]


def _round_by_round(
    policy: Any, problem: Problem, rewards: Rewards, until_done: bool, rounds: int
) -> Ints:
    select, update, reward_of = policy.select, policy.update, rewards.for_rounds(rounds)
    active = problem._active.data
    n_arms = len(active)
    rows = []
    for _ in range(rounds):
        row = select()
        if not (type(row) is int and 0 <= row < n_arms and active[row]):
            row = checked_row(row, problem._active, "select()")
        update(row, reward_of(row))
        rows.append(row)
        if until_done and policy.done:
            break
    return np.array(rows, dtype=np.int64)


def _case_by_case(policy: Any, problem: ContextualProblem, rewards: Rewards, cases: Ints) -> Ints:
    select, update, reward_of = policy.select, policy.update, rewards.for_rounds(len(cases))
    contexts, n_arms = problem.contexts, problem.means.shape[1]
    rows = []
    for case in cases.tolist():
        context = contexts[case]
        row = select(context)
        if not (type(row) is int and 0 <= row < n_arms):
            row = checked_row(row, np.broadcast_to(True, n_arms), "select(context)")
        update(row, reward_of(case * n_arms + row), context)
        rows.append(row)
    return np.array(rows, dtype=np.int64)


def checked_row(answer: Any, active: NDArray[np.bool_], source: str) -> int:
    """What a policy returned, as the row of an arm that can be pulled."""
    last = len(active) - 1
    rule = f"{source} returned {answer!r}, but must return an int from 0 to {last}"
    if isinstance(answer, bool) or not isinstance(answer, int | np.integer):
        raise TypeError(rule)
    row = int(answer)
    if not 0 <= row <= last:
        raise IndexError(rule)
    if not active[row]:
        raise ValueError(f"{source} returned the retired arm {row}: choose among `arms.active`")
    return row


class Rewards:
    """The rewards of one run, drawn ahead so that a round does not pay for a call into NumPy."""

    def __init__(self, means: Floats, noise: Any, rng: np.random.Generator) -> None:
        self._means = means
        self._noise = noise
        self._rng = rng
        self._stock: dict[int, list[float]] = {}
        self._last_order: dict[int, int] = {}

    def of_batch(self, rows: Ints) -> Floats:
        return checked_sample(self._noise, self._means[rows], self._rng)

    def variates(self, rounds: int) -> tuple[Floats, bool]:
        """A built-in noise's next variates, and whether a reward is their being under the mean."""
        return self._noise._variates(rounds, self._rng), isinstance(self._noise, Bernoulli)

    def for_rounds(self, rounds: int) -> Callable[[int], float]:
        """A function from row to reward that serves the next `rounds` rounds."""
        if not is_drawn_ahead(self._noise):
            return self._from_stock
        # A memoryview gives Python floats, at a fraction of the cost of indexing an array.
        means = self._means.data
        variates, bernoulli = self.variates(rounds)
        variate: Callable[[], float] = iter(variates.data).__next__
        if bernoulli:
            return lambda row: 1.0 if variate() < means[row] else 0.0
        return lambda row: means[row] + variate()

    def _from_stock(self, row: int) -> float:
        """A plugin's noise may depend on the mean, so each arm has a stock of its own."""
        stock = self._stock.get(row)
        if not stock:
            if len(self._stock) == _MOST_ARMS:
                # No policy has seen these rewards, so dropping them biases nothing.
                self._stock.clear()
                self._last_order.clear()
            order = self._last_order[row] = min(4 * self._last_order.get(row, 1), _MOST_PER_ARM)
            stock = self._stock[row] = self.of_batch(np.full(order, row)).tolist()
        return stock.pop()
