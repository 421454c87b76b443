"""Turns a regret policy into an identifier."""

from __future__ import annotations

import copy
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linbandit_fast._policies.batching import works_in_batches
from linbandit_fast._policies.protocols import Identifier, Policy, plays_natively
from linbandit_fast._saving import Saveable, Saved
from linbandit_fast._support import checks
from linbandit_fast._support.checks import Floats, Ints
from linbandit_fast._support.locked import Lock
from linbandit_fast._support.settings import Setting


class OnlineToBatch(Saveable):
    """Play any `policy` for `budget` pulls, then recommend one of those pulls at random.

    This is the online-to-batch conversion. The recommendation's expected gap is exactly the
    policy's regret divided by `budget`, whatever the means and noise.

    `policy` is used, not copied, and needs only `select` and `update`. `seed` decides which pull
    is recommended. `save` needs the policy to be a built-in one. On a space, an arm is its vector,
    and each different one that is pulled is kept.

    >>> import linbandit_fast as lb
    >>> means = [0.0, 1.0]
    >>> search = lb.OnlineToBatch(lb.GaussianTS(2, noise_sd=0.01, seed=0), budget=100, seed=0)
    >>> while not search.done:
    ...     arm = search.select()
    ...     search.update(arm, means[arm])
    >>> search.distribution()
    {0: 0.01, 1: 0.99}
    """

    budget = Setting[int]()

    def __init__(self, policy: Policy, *, budget: int, seed: checks.Seed = None) -> None:
        if not isinstance(policy, Policy) or isinstance(policy, type):
            raise TypeError(f"policy must be an object with select() and update(), not {policy!r}")
        self._lock = Lock()
        self._policy: Any = policy
        self._budget = checks.count(budget, "budget")
        # One draw, made now, keeps the answer steady and makes asking for it free of effects.
        self._quantile = checks.generator(seed).random()
        self._counts: Counter[Any] = Counter()
        self._answer: Any = None
        self._pulls = 0

    @property
    def done(self) -> bool:
        """Whether the budget is spent. From then on, feedback is ignored."""
        return self._pulls >= self._budget

    @property
    def rejected(self) -> None:
        """Always None, since the conversion assumes nothing that results could refute."""

    @property
    def works_in_batches(self) -> bool:
        """Whether its policy does."""
        return works_in_batches(self._policy)

    def recommend(self) -> Any:
        """Return a uniform draw from the pulls so far; before the first, the policy's choice."""
        with self._lock:
            if not self._counts:
                return self.select()
            if (key := self._answer) is None:
                keys, counts = self._tally()
                pull = int(self._quantile * self._pulls)
                key = keys[np.searchsorted(np.cumsum(counts[:-1]), pull, side="right")]
                self._answer = key if self.done else None
            return _arm(key)

    def distribution(self) -> dict[Any, float]:
        """Return each pulled arm's share of the pulls, which is its chance of being recommended.

        A vector is given as a tuple.
        """
        with self._lock:
            shares = ((key, count / self._pulls) for key, count in sorted(self._counts.items()))
            return {k if isinstance(k, int) else tuple(_arm(k).tolist()): p for k, p in shares}

    def select(self) -> Any:
        """Return the policy's choice, or the recommendation once `done`."""
        with self._lock:
            return self.recommend() if self.done else self._policy.select()

    def select_many(self, n: int) -> NDArray[Any]:
        """Return up to `n` choices within the budget, or `n` recommendations once `done`."""
        n = checks.count(n, "n", least=0)
        with self._lock:
            if self.done:
                return np.repeat([self.recommend()], n, axis=0)
            n = min(n, self._budget - self._pulls)
            if hasattr(self._policy, "select_many"):
                choices = np.asarray(self._policy.select_many(n))
            else:
                choices = np.array([self._policy.select() for _ in range(n)])
            return choices.astype(np.int64 if choices.ndim == 1 else np.float64, copy=False)

    def update(self, arm: Any, reward: float) -> None:
        """Pass one reward to the policy, and count the pull."""
        if isinstance(arm, list | tuple) or getattr(arm, "ndim", 0) > 0:
            arm = checks.array(arm, "arm", (None,))
            key: Any = _keys(arm[None])[0]
        else:
            key = arm = checks.row(arm, "arm", checks.MAX_ARMS)
        reward = checks.number(reward, "reward")
        with self._lock:
            if not self.done:
                self._policy.update(arm, reward)
                self._counts[key] += 1
                self._pulls += 1

    def update_many(self, arms: ArrayLike, rewards: ArrayLike) -> None:
        """Pass rewards to the policy, in one call if it can take them. Stops at the budget."""
        # Copying comes first, since another thread may rewrite the inputs.
        rows = _checked(checks.numbers(arms, "arms").copy(), "arms")
        values = checks.array(checks.numbers(rewards, "rewards").copy(), "rewards", (len(rows),))
        with self._lock:
            left = self._budget - self._pulls
            rows, values = rows[:left], values[:left]
            if not hasattr(self._policy, "update_many"):
                for row, value in zip(rows.tolist(), values.tolist(), strict=True):
                    self.update(row, value)
            elif len(rows):
                # Counting comes first, so that nothing slow lies between the two changes.
                totals = {key: self._counts[key] + n for key, n in Counter(_keys(rows)).items()}
                self._policy.update_many(rows, values)
                dict.update(self._counts, totals)
                self._pulls += len(rows)

    def reseed(self, seed: checks.Seed) -> None:
        """Restart the policy's randomness if it has `reseed`, and this object's unless `done`."""
        rng = checks.generator(seed)
        with self._lock:
            if hasattr(self._policy, "reseed"):
                self._policy.reseed(int(rng.integers(2**63)))
            if not self.done:
                self._quantile = rng.random()

    @property
    def _plays_natively(self) -> bool:
        # An identifier inside would end its native loop before the budget is spent.
        return plays_natively(self._policy) and not isinstance(self._policy, Identifier)

    def _play(self, means: Floats, variates: Floats, bernoulli: bool) -> Ints:
        with self._lock:
            left = self._budget - self._pulls
            rows: Ints = self._policy._play(means, variates[:left], bernoulli)
            counts = self._counts + Counter(rows.tolist())
            self._counts, self._pulls = counts, self._pulls + len(rows)
            return rows

    def _tally(self) -> tuple[list[Any], Ints]:
        keys = sorted(self._counts)
        return keys, np.array([self._counts[key] for key in keys], dtype=np.int64)

    def _dump(self) -> dict[str, Any]:
        # A copy taken under the lock keeps the policy and the counts of one moment.
        with self._lock:
            keys, counts = self._tally()
            rows = np.array([*map(_arm, keys)]) if keys else np.empty(0, np.int64)
            settings = {"budget": self._budget, "quantile": self._quantile}
            return {
                "policy": copy.deepcopy(self._policy),
                "rows": rows,
                "counts": counts,
            } | settings

    def _restore(self, saved: Saved) -> None:
        policy: Any = saved.object("policy", Saveable)
        OnlineToBatch.__init__(self, policy, budget=saved["budget"])
        self._quantile = checks.non_negative(saved["quantile"], "quantile")
        if self._quantile >= 1:
            raise ValueError("quantile must be under 1")
        if np.ndim(saved["rows"]) == 2:
            rows = saved.array("rows", (None, None))
        else:
            rows = saved.array("rows", (None,), np.int64)
        keys, counts = _keys(_checked(rows, "rows")), saved.array("counts", (len(rows),), np.int64)
        self._counts = Counter(dict(zip(keys, counts.tolist(), strict=True)))
        self._pulls = self._counts.total()
        if keys != sorted(set(keys)) or (counts < 1).any() or self._pulls > self._budget:
            raise ValueError("rows must be increasing, and counts positive and within the budget")


def _checked(arms: NDArray[Any], name: str) -> NDArray[Any]:
    """Row numbers, or a matrix of points."""
    if arms.ndim == 2:
        return checks.array(arms, name, (None, None))
    return checks.rows(arms, name, checks.MAX_ARMS)


def _keys(arms: NDArray[Any]) -> list[Any]:
    """What each arm is counted under: a row's number, or a point's bytes with no negative zero."""
    return [*arms.tolist()] if arms.ndim == 1 else [point.tobytes() for point in arms + 0.0]


def _arm(key: int | bytes) -> Any:
    return key if isinstance(key, int) else np.frombuffer(key).copy()
