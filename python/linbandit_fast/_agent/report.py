"""What a store says of its agent: how much it has decided and earned, and on which arms."""

import math
import warnings
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

import numpy as np

from linbandit_fast._agent.drivers import driver
from linbandit_fast._agent.history import columns
from linbandit_fast._agent.replica import Replica
from linbandit_fast._agent.store import Id, Store, decode_all
from linbandit_fast._evaluation import evaluate
from linbandit_fast._support.checks import Floats

# A period should have enough decisions for its mean reward to say something.
_LEAST_IN_A_PERIOD = 50


class Summary:
    """It only reads the store. Arrays have an entry for each slot of each settled decision."""

    def __init__(self, name: str) -> None:
        store = Store(driver(name), None)
        with closing(store.database):
            self.title = store.database.driver.title
            rows = store.rows(
                """SELECT place, made, default_reward, offered, arms, probabilities, rewards, late
                FROM linbandit_decisions ORDER BY place, serial"""
            )
            (replica := Replica(store)).catch_up()
        self.conflicts = dict(replica.bandit._conflicts)
        self.decisions = len(rows)
        late = decode_all([row[-1] for row in rows if row[-1]])
        self.late = sum(len(slots) - slots.count(None) for slots in late)

        settled = [row[1:-1] for row in rows if row[0]]
        made, defaults, offered, arms, probabilities, rewards = columns(settled, 6)
        slates = decode_all(arms)
        self.made, self.sizes = np.array(made, float), np.array(list(map(len, slates)), int)
        numbers: dict[Id, int] = {}
        self.arms = np.array([numbers.setdefault(a, len(numbers)) for s in slates for a in s], int)
        self.ids = list(numbers)
        given = _slots(rewards)
        self.silent = int(np.isnan(given).sum())
        self.rewards = np.where(np.isnan(given), self._by_slot(defaults), given)
        self._probabilities, self._offered = _slots(probabilities), self._by_slot(offered)

    def summary(self, periods: int, most_arms: int | None = None) -> dict[str, Any]:
        """Plain JSON, over at most this many periods, and the arms that were shown most."""
        shown = np.bincount(self.arms, minlength=len(self.ids))
        leading = np.argsort(-shown, kind="stable")[:most_arms]
        means = _means(self.arms, self.rewards, len(self.ids))

        periods = min(periods, math.ceil(len(self.made) / _LEAST_IN_A_PERIOD))
        counts, edges = np.histogram(self.made, max(periods, 1))
        period = np.digitize(self._by_slot(self.made), edges[1:-1])
        shares = np.zeros((len(self.ids), periods))
        np.add.at(shares, (self.arms, period), 1)
        with np.errstate(invalid="ignore"):
            shares /= shares.sum(axis=0)
        return {
            "store": self.title,
            "decisions": self.decisions,
            "settled": len(self.made),
            "pending": self.decisions - len(self.made),
            "rewards": len(self.rewards) - self.silent,
            "silent": self.silent,
            "late": self.late,
            "mean_reward": _plain(_means(0 * self.arms, self.rewards, 1)[0]),
            "gain_over_uniform": [gain for k in np.unique(self.sizes) if (gain := self._gain(k))],
            "conflicts": self.conflicts,
            "periods": [
                {
                    "start": _time(edges[at]),
                    "end": _time(edges[at + 1]),
                    "decisions": int(counts[at]),
                    "mean_reward": _plain(mean),
                }
                for at, mean in enumerate(_means(period, self.rewards, periods))
            ],
            "arms_shown": len(self.ids),
            "arms": [
                {
                    "arm": self.ids[arm],
                    "shown": int(shown[arm]),
                    "share": shown[arm] / len(self.arms),
                    "mean_reward": _plain(means[arm]),
                    "share_by_period": list(map(_plain, shares[arm])),
                }
                for arm in leading
            ],
        }

    def _gain(self, k: int) -> dict[str, Any] | None:
        """Of the decisions of `k` arms. Uniform play gives each eligible arm an equal chance."""
        slots = np.flatnonzero(self._by_slot(self.sizes) == k).reshape(-1, k)
        if not len(slots := slots[~np.isnan(self.rewards[slots]).any(axis=1)]):
            return None
        log = self.arms[slots], self.rewards[slots], self._probabilities[slots]
        with warnings.catch_warnings(action="ignore"):  # poor overlap shows in the interval
            loss = evaluate(1 / self._offered[slots], *log, baseline="logged")
        return {
            "k": int(k),
            "decisions": len(slots),
            "value": _plain(0 - loss.value),
            "interval": [_plain(0 - end) for end in reversed(loss.interval)],
        }

    def _by_slot(self, values: Any) -> Floats:
        return np.array(values, float).repeat(self.sizes)


def _slots(lists: Any) -> Floats:
    return np.array(decode_all([text[1:-1] for text in lists]), float)


def _means(groups: Any, rewards: Floats, count: int) -> Floats:
    """NaN for a group with no reward."""
    kept = ~np.isnan(rewards)
    with np.errstate(invalid="ignore"):
        sums = np.bincount(groups[kept], rewards[kept], count)
        return sums / np.bincount(groups[kept], minlength=count)


def _plain(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
