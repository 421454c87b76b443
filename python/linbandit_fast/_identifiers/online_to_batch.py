"""Turns a regret policy into an identifier."""

from __future__ import annotations

import copy
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linbandit_fast._batch.engine import copied_pulls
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
    is recommended. `save` needs the policy to be a built-in one.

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
        self._counts: Counter[int] = Counter()
        self._pulls = 0

    @property
    def done(self) -> bool:
        """Whether the budget is spent. From then on, feedback is ignored."""
        return self._pulls >= self._budget

    def recommend(self) -> int:
        """Return a uniform draw from the pulls so far; before the first, the policy's choice."""
        with self._lock:
            if not self._counts:
                return self.select()
            rows, counts = self._tally()
            pull = int(self._quantile * self._pulls)
            return int(rows[np.searchsorted(np.cumsum(counts[:-1]), pull, side="right")])

    def distribution(self) -> dict[int, float]:
        """Return each pulled arm's share of the pulls, which is its chance of being recommended."""
        with self._lock:
            return {row: count / self._pulls for row, count in sorted(self._counts.items())}

    def select(self) -> int:
        """Return the policy's choice, or the recommendation once `done`."""
        with self._lock:
            choice: int = self.recommend() if self.done else self._policy.select()
            return choice

    def select_many(self, n: int) -> Ints:
        """Return up to `n` choices within the budget, or `n` recommendations once `done`."""
        n = checks.count(n, "n", least=0)
        with self._lock:
            if self.done:
                return np.full(n, self.recommend(), dtype=np.int64)
            n = min(n, self._budget - self._pulls)
            if hasattr(self._policy, "select_many"):
                return np.asarray(self._policy.select_many(n), dtype=np.int64)
            return np.array([self._policy.select() for _ in range(n)], dtype=np.int64)

    def update(self, arm: int, reward: float) -> None:
        """Pass one reward to the policy, and count the pull."""
        arm, reward = checks.row(arm, "arm", checks.MAX_ARMS), checks.number(reward, "reward")
        with self._lock:
            if not self.done:
                self._policy.update(arm, reward)
                self._counts[arm] += 1
                self._pulls += 1

    def update_many(self, arms: ArrayLike, rewards: ArrayLike) -> None:
        """Pass rewards to the policy, in one call if it can take them. Stops at the budget."""
        rows, values = copied_pulls(arms, rewards, "arms", checks.MAX_ARMS)
        with self._lock:
            left = self._budget - self._pulls
            rows, values = rows[:left], values[:left]
            if not hasattr(self._policy, "update_many"):
                for row, value in zip(rows.tolist(), values.tolist(), strict=True):
                    self.update(row, value)
            elif len(rows):
                # Counting comes first, so that nothing slow lies between the two changes.
                counts = self._counts + Counter(rows.tolist())
                self._policy.update_many(rows, values)
                self._counts, self._pulls = counts, self._pulls + len(rows)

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

    def _tally(self) -> tuple[Ints, Ints]:
        pairs = np.array(sorted(self._counts.items()), dtype=np.int64).reshape(-1, 2)
        return pairs[:, 0], pairs[:, 1]

    def _dump(self) -> dict[str, Any]:
        # A copy taken under the lock keeps the policy and the counts of one moment.
        with self._lock:
            rows, counts = self._tally()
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
        rows = checks.rows(saved.array("rows", (None,), np.int64), "rows", checks.MAX_ARMS)
        counts = saved.array("counts", rows.shape, np.int64)
        self._counts = Counter(dict(zip(rows.tolist(), counts.tolist(), strict=True)))
        self._pulls = self._counts.total()
        if (np.diff(rows) <= 0).any() or (counts < 1).any() or self._pulls > self._budget:
            raise ValueError("rows must be increasing, and counts positive and within the budget")
