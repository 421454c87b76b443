"""The methods of the policies that decide every round, in Rust."""

from __future__ import annotations

from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast import _checks, _native
from linbandit_fast._checks import Floats, Ints, Seed
from linbandit_fast._saving import Saveable, Saved

# A lottery holds one row for each draw.
MAX_DRAWS = 10**8


class PerRound(Saveable):
    """Owns a native policy, which is made from the subclass's parts and a random state."""

    _core: _native.Policy

    def _assemble(self) -> _native.Policy:
        """A native policy made of this one's parts."""
        raise NotImplementedError

    def _start(self, random_state: bytes) -> None:
        core = self._assemble()
        core.set_random_state(random_state)
        self._core = core

    def reseed(self, seed: Seed) -> None:
        """Starts a new sequence of random choices, which a copy needs in order to differ."""
        self._core.set_random_state(_checks.random_state(seed))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_core": self._core.random_state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: part for name, part in state.items() if name != "_core"})
        self._start(state["_core"])

    def _dump(self) -> dict[str, Any]:
        return {"random": np.frombuffer(self._core.random_state(), np.uint8)}

    def _restore(self, saved: Saved) -> None:
        """A subclass restores its parts, and then calls this."""
        random_state = saved.array("random", (32,), np.uint8)
        if not random_state.any():
            raise ValueError("random must not be all zeros")
        self._start(random_state.tobytes())


class FixedArms(PerRound):
    """A policy that needs no context."""

    _plays_natively = True

    def _count_arms(self) -> int:
        raise NotImplementedError

    def select(self) -> int:
        """The row of the arm to pull."""
        return self._core.select()

    def update(self, arm: int, reward: float) -> None:
        """Reports the reward of one pull, of any arm and at any time."""
        # The core checks the values, so the usual types need no more work here.
        if type(arm) is not int or not isinstance(reward, float):
            arm, reward = self._check_pull(arm, reward)
        self._core.update(arm, reward)

    def _check_pull(self, arm: int, reward: float) -> tuple[int, float]:
        return _checks.row(arm, "arm", self._count_arms()), _checks.number(reward, "reward")

    def select_many(self, n: int) -> Ints:
        """`n` independent choices, as from `n` calls of `select`."""
        out = np.empty(_checks.count(n, "n", least=0), np.int64)
        self._core.select_many(out)
        return out

    def update_many(self, arms: ArrayLike, rewards: ArrayLike) -> None:
        """Reports several pulls; or none, if one is refused."""
        rows = _checks.rows(arms, "arms", self._count_arms())
        self._core.update_many(rows, _checks.array(rewards, "rewards", rows.shape))

    def _play(self, means: Floats, variates: Floats, bernoulli: bool) -> Ints:
        """Plays a round for each variate, or until done, and returns the arms pulled.

        A reward is its mean plus the variate or, if `bernoulli`, whether the variate is under it.
        """
        return self._core.play(means, variates, bernoulli)


class Restrictable(_native.Rounds, FixedArms):
    """A policy that can choose among some of the arms, and say how likely its choices are."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        # Under the two oldest protocols, `object` would try to pickle the native base by itself.
        return super().__reduce_ex__(max(int(protocol), 2))

    def _select_among(self, among: ArrayLike) -> int:
        return self._core.select(_checks.among(among, self._count_arms()))

    def top_k(self, k: int, among: ArrayLike | None = None) -> Ints:
        """`k` different arms under one draw, best first."""
        subset = _checks.among(among, self._count_arms())
        return self._core.top_k(_checks.count(k, "k"), subset, None)

    def probabilities(self, among: ArrayLike | None = None, draws: int = 1000) -> Floats:
        """Each arm's chance of being selected. Asking does not change later choices.

        For Thompson sampling these are frequencies in `draws` choices; otherwise they are exact.
        """
        subset = _checks.among(among, self._count_arms())
        return self._core.probabilities(check_draws(draws), subset, None)

    def decide(
        self, floor: float, among: ArrayLike | None = None, draws: int = 256
    ) -> tuple[int, float]:
        """An arm, and the probability with which it was chosen, for a log.

        The arm is sampled from `probabilities` of fresh `draws`, mixed with the uniform
        distribution at weight `floor`. The probability is exact given the draws, and never 0.
        With `floor` above 0, inverse weighting by it is unbiased for every target policy.
        """
        subset = _checks.among(among, self._count_arms())
        return self._core.decide(_checks.number(floor, "floor"), check_draws(draws), subset, None)


def check_draws(draws: int) -> int:
    return _checks.count(draws, "draws", most=MAX_DRAWS)
