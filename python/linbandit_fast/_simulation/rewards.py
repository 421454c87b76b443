"""The rewards of one run, drawn ahead so that a round does not pay for a call into NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from linbandit_fast._checks import Floats, Ints
from linbandit_fast._noises import Bernoulli, checked_sample, is_drawn_ahead
from linbandit_fast._simulation.problem import Problem

# Limits on a plugin's rewards held in stock: for one arm, and how many arms.
_MOST_PER_ARM = 256
_MOST_ARMS = 4096


class Rewards:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self._means = problem.means
        self._noise: Any = problem.noise
        self._rng = rng
        self._stock: dict[int, list[float]] = {}
        self._last_order: dict[int, int] = {}

    def of_batch(self, rows: Ints) -> Floats:
        if is_drawn_ahead(self._noise):
            rewards: Floats = self._noise.sample(self._means[rows], self._rng)
            return rewards
        return checked_sample(self._noise, self._means[rows], self._rng)

    def for_rounds(self, rounds: int) -> Callable[[int], float]:
        """A function from row to reward that serves the next `rounds` rounds."""
        if not is_drawn_ahead(self._noise):
            return self._from_stock
        # A memoryview gives Python floats, at a fraction of the cost of indexing an array.
        means = self._means.data
        variate: Callable[[], float] = iter(self._noise._variates(rounds, self._rng).data).__next__
        if isinstance(self._noise, Bernoulli):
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
