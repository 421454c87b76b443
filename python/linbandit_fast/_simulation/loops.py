"""A run, and its choice among three loops: in Rust, a batch at a time, or a round at a time."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from linbandit_fast._policies.batching import works_in_batches
from linbandit_fast._simulation import games
from linbandit_fast._simulation.contextual import ContextualProblem
from linbandit_fast._simulation.noises import is_drawn_ahead
from linbandit_fast._simulation.problem import Problem
from linbandit_fast._simulation.rewards import Rewards
from linbandit_fast._simulation.truths import Drifting, Listed, Unlisted
from linbandit_fast._support.checks import Floats

# A run is played in stretches. The first limit bounds memory, the second the wait for the
# progress bar.
_MOST_ROUNDS = 1 << 14
_STRETCH_SECONDS = 0.05
_GAMES = {Listed: games.Rows, Drifting: games.DriftingRows, Unlisted: games.Points}


class Run:
    """One policy against one problem."""

    def __init__(
        self, policy: Any, problem: Problem | ContextualProblem, rng: np.random.Generator
    ) -> None:
        self.policy, self.problem = policy, problem
        self._rewards = Rewards(problem.noise, rng)
        self.game: Any
        if isinstance(problem, ContextualProblem):
            self.game = games.Cases(problem, self._rewards, rng.spawn(1)[0])
        else:
            self.game = _GAMES[type(problem._truth)](problem._truth, self._rewards)

    def stretches(self, limit: int, *, until_done: bool) -> Iterator[Floats]:
        """Play `limit` rounds, or fewer with `until_done`, and yield the pulled arms' gaps."""
        policy, game = self.policy, self.game
        in_batches = hasattr(game, "batch") and works_in_batches(policy)
        natively = game.is_native(policy) and is_drawn_ahead(self.problem.noise)
        size = _MOST_ROUNDS if in_batches else 16
        while limit > 0 and not (until_done and policy.done):
            started, rounds = time.perf_counter(), game.room(min(size, limit), limit)
            if in_batches:
                arms = self._batch(rounds)
            elif natively:
                arms = game.natively(policy, rounds)
            else:
                arms = game.by_rounds(policy, rounds, until_done)
            # A plugin's noise may depend on how a batch is cut, so the clock must not cut batches.
            if not in_batches:
                rate = len(arms) / max(time.perf_counter() - started, 1e-9)
                size = min(int(rate * _STRETCH_SECONDS) + 1, _MOST_ROUNDS)
            limit -= len(arms)
            yield game.settle(arms)

    def _batch(self, rounds: int) -> Any:
        answer = self.policy.select_many(rounds)
        if not hasattr(answer, "__len__") or not 1 <= len(answer) <= rounds:
            raise ValueError(
                f"select_many({rounds}) must return from 1 to {rounds} arms, "
                f"not {len(answer) if hasattr(answer, '__len__') else repr(answer)}"
            )
        arms, means = self.game.batch(answer)
        # The policy may reuse the array that it returned.
        pulled = arms.copy()
        self.policy.update_many(arms, self._rewards.around(means))
        return pulled
