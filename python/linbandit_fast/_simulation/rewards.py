"""The rewards of one run, drawn ahead so that a round does not pay for a call into NumPy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from linbandit_fast._simulation.noises import Bernoulli, checked_sample, is_drawn_ahead
from linbandit_fast._support.checks import Floats

# Limits on a plugin's rewards held in stock: for one arm, and how many arms.
_MOST_PER_ARM = 256
_MOST_ARMS = 4096


class Rewards:
    def __init__(self, noise: Any, rng: np.random.Generator) -> None:
        self.noise, self._rng = noise, rng
        self._stock: dict[int, list[float]] = {}
        self._last_order: dict[int, int] = {}

    def around(self, means: Floats) -> Floats:
        return checked_sample(self.noise, means, self._rng)

    def variates(self, rounds: int) -> tuple[Floats, bool]:
        """A built-in noise's next variates, and whether a reward is their being under the mean."""
        return self.noise._variates(rounds, self._rng), isinstance(self.noise, Bernoulli)

    def of_means(self, rounds: int) -> Callable[[float], float]:
        """A function from a mean to its reward, which serves the next `rounds` rounds."""
        if not is_drawn_ahead(self.noise):
            return lambda mean: float(self.around(np.array([mean]))[0])
        variate, bernoulli = self._one_by_one(rounds)
        if bernoulli:
            return lambda mean: 1.0 if variate() < mean else 0.0
        return lambda mean: float(mean) + variate()

    def of_rows(self, means: Floats, rounds: int) -> Callable[[int], float]:
        """The same from a row, and quicker. Every call must give the same `means`."""
        if not is_drawn_ahead(self.noise):
            return partial(self._from_stock, means)
        (variate, bernoulli), mean = self._one_by_one(rounds), means.data
        if bernoulli:
            return lambda row: 1.0 if variate() < mean[row] else 0.0
        return lambda row: mean[row] + variate()

    def _one_by_one(self, rounds: int) -> tuple[Callable[[], float], bool]:
        variates, bernoulli = self.variates(rounds)
        # A memoryview gives Python floats, at a fraction of the cost of indexing an array.
        return iter(variates.data).__next__, bernoulli

    def _from_stock(self, means: Floats, row: int) -> float:
        """A plugin's noise may depend on the mean, so each arm has a stock of its own."""
        stock = self._stock.get(row)
        if not stock:
            if len(self._stock) == _MOST_ARMS:
                # No policy has seen these rewards, so dropping them biases nothing.
                self._stock.clear()
                self._last_order.clear()
            order = self._last_order[row] = min(4 * self._last_order.get(row, 1), _MOST_PER_ARM)
            stock = self._stock[row] = self.around(np.full(order, means[row])).tolist()
        return stock.pop()
