"""The methods of the policies that are given a context each round."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike, NDArray

from linbandit_fast import _checks
from linbandit_fast._checks import Floats, Ints
from linbandit_fast._policies.per_round import PerRound, check_draws


class WithContext(PerRound):
    def _read(self, context: ArrayLike) -> tuple[NDArray[Any], int]:
        """The context as a matrix, and the number of arms that it offers."""
        raise NotImplementedError

    def select(self, context: ArrayLike, among: ArrayLike | None = None) -> int:
        """The arm to pull in this context. `among` restricts it to a list of arms, or by a mask."""
        matrix, n_arms = self._read(context)
        return self._core.select(_checks.among(among, n_arms), matrix)

    def update(self, arm: int, reward: float, context: ArrayLike) -> None:
        """Reports the reward of one pull, with the context in which it was chosen."""
        matrix, n_arms = self._read(context)
        self._core.update(_checks.row(arm, "arm", n_arms), _checks.number(reward, "reward"), matrix)

    def top_k(self, context: ArrayLike, k: int, among: ArrayLike | None = None) -> Ints:
        """`k` different arms under one draw, best first."""
        matrix, n_arms = self._read(context)
        return self._core.top_k(_checks.count(k, "k"), _checks.among(among, n_arms), matrix)

    def probabilities(
        self, context: ArrayLike, among: ArrayLike | None = None, draws: int = 1000
    ) -> Floats:
        """Each arm's chance of being selected in this context, as in `LinTS.probabilities`."""
        matrix, n_arms = self._read(context)
        return self._core.probabilities(check_draws(draws), _checks.among(among, n_arms), matrix)

    def decide(
        self, context: ArrayLike, floor: float, among: ArrayLike | None = None, draws: int = 256
    ) -> tuple[int, float]:
        """An arm, and the probability with which it was chosen, as in `LinTS.decide`."""
        matrix, n_arms = self._read(context)
        subset = _checks.among(among, n_arms)
        return self._core.decide(_checks.number(floor, "floor"), check_draws(draws), subset, matrix)
