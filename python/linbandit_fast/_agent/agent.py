"""`Agent` and its decisions."""

import copy
import math
import os
import time
from collections.abc import Iterable, Iterator, MutableMapping
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from numbers import Real
from typing import Any, Self

from linbandit_fast._agent import history, offers
from linbandit_fast._agent.arms import StoredArms, encoded
from linbandit_fast._agent.drivers import driver
from linbandit_fast._agent.replica import Replica
from linbandit_fast._agent.store import Id, Store, encode, encode_id
from linbandit_fast._evaluation.log import LARGEST_REWARD
from linbandit_fast._policies.bandit import Bandit, arm_records, checked_id, to_json
from linbandit_fast._support import checks

# Settling is a commit of its own, so `decide` does it only after this many seconds and decisions.
# While little has been learnt, each reward matters more, and the decisions are fewer.
_SECONDS_BETWEEN_SYNCS, _DECISIONS_BETWEEN_SYNCS = 0.25, 32
# On closing, a checkpoint is worth writing if it saves the next start this many places.
_NEWS_WORTH_SAVING = 100
# A logged probability is exact for any number of draws, and each costs time in every request.
_DRAWS = 64


@dataclass(frozen=True)
class Decision:
    """What to show. Each probability is the chance that this arm stood in its slot."""

    id: Id
    arms: list[Id]
    probabilities: list[float]

    @property
    def arm(self) -> Id:
        """The first of `arms`."""
        return self.arms[0]


class Agent:
    """A `Bandit` in production: it logs each decision, and counts each reward once.

    `store` is the path of an SQLite file, or a `postgresql://` URL. Any number of threads,
    processes and hosts may open it, and all learn the same rewards in the same order. `arms` are
    as for `Bandit`; a store that exists takes only the ids that it has never had.

    A decision waits `wait` seconds for its rewards. Silence then counts as `default_reward`, or is
    left out if that is None. `floor` is the share of decisions that are made at random, so that
    other policies can be judged from the log. These three apply to this object's decisions.

    A call returns only once what it wrote is durable. If the store stays locked or out of reach
    for ten seconds, or is full, it raises an `OSError`, and is safe to make again.
    """

    def __init__(
        self,
        store: str | os.PathLike[str],
        arms: Any = None,
        *,
        default_reward: float | None,
        wait: float = 600.0,
        floor: float = 0.05,
    ) -> None:
        if default_reward is not None:
            default_reward = _reward(default_reward, "default_reward")
        self._terms = {"default_reward": default_reward, "wait": checks.positive(wait, "wait")}
        self._floor = checks.number(floor, "floor")
        if not 0 <= self._floor <= 1:
            raise ValueError(f"floor must be from 0 to 1, not {floor}")
        self._store = Store(driver(store), encoded(() if arms is None else arm_records(arms)))
        self._lock, self._replica = self._store.database.lock, Replica(self._store)
        try:
            self.sync()
        except BaseException:
            self._store.database.close()
            raise

    def decide(
        self,
        context: Any = None,
        among: Iterable[Id] | None = None,
        k: int = 1,
        id: Id | None = None,
    ) -> Decision:
        """Chooses `k` arms, or all that are eligible if they are fewer, and logs the decision.

        If a decision has this `id` already, that one is returned, so a request can be retried.
        """
        id = _new_id() if id is None else checked_id(id)
        row: dict[str, Any] = {"id": encode_id(id, "id"), "context": to_json(context)}
        k = checks.count(k, "k")
        if isinstance(among, Iterator):
            among = list(among)
        asked = time.monotonic()
        with self._lock:
            self._store.database.fail_with_those_ahead(asked)
            self._until_sync -= 1
            is_due = self._until_sync < 0 or asked > self._next_sync
            if is_due or not self._replica.is_sound:
                self.sync()
            # This fails if the id exists, or another worker has changed the arms.
            with suppress(KeyError, ValueError):
                if made := self._try(id, context, among, k, row, self._replica.place):
                    return made
            if (stored := self._store.decision(row["id"])) is None:
                self._replica.catch_up()
                if made := self._try(id, context, among, k, row, checks.MAX_COUNT):
                    return made
                stored = self._store.decision(row["id"])
        if stored is None:
            raise KeyError(f"the decision {id!r} has just been trimmed")
        return Decision(id, stored.arms, stored.probabilities)

    def reward(self, id: Id, reward: float, arm: Id | None = None) -> bool:
        """Reports a decision's reward, through any worker. A slate needs the `arm` that earned it.

        True if it counts. A repeat does not, and nor does one that comes after `wait`, which is
        stored as late. An unknown id is a `KeyError`.
        """
        arm = None if arm is None else checked_id(arm)
        return self._store.add_reward(encode(checked_id(id)), _reward(reward, "reward"), arm)

    def sync(self) -> None:
        """Settles and learns all that is due. `decide` keeps up by itself."""
        self._sync(least_news=None)

    @property
    def arms(self) -> MutableMapping[Id, Any]:
        """The arms' records by id, as in `Bandit`. A change reaches every worker."""
        return StoredArms(self._store, self._replica)

    @property
    def bandit(self) -> Bandit:
        """A copy of the model, with all that is due."""
        with self._lock:
            self.sync()
            bandit = copy.deepcopy(self._replica.bandit)
        bandit._lenient = False
        return bandit

    def log(self, since: datetime | float | None = None, k: int | None = None) -> dict[str, Any]:
        """The settled decisions, in order, for `lb.evaluate(policy, **log)`.

        It has `arms`, `rewards`, `probabilities` and `contexts`, and `among` unless all of today's
        arms were always on offer. Each has an entry for each decision. `since` is a `datetime` or a
        Unix time. `k` picks among mixed sizes of slate.
        """
        start = -math.inf if since is None else _seconds(since, "since")
        size = None if k is None else checks.count(k, "k")
        self.sync()
        # On a connection of its own, so that decisions go on meanwhile.
        reader = Store(self._store.database.driver, None)
        with closing(reader.database) as database:
            log = database.transaction(lambda: history.read_log(reader, start, size), writes=False)
        with self._lock:
            self._replica.catch_up()
            has_conflicts = bool(self._replica.bandit._conflicts)
        if has_conflicts:
            bandit = self.bandit
            log["contexts"] = [history.without_conflicts(each, bandit) for each in log["contexts"]]
        return log

    def trim(self, before: datetime | float) -> int:
        """Deletes the settled decisions that were made before this time, and counts them.

        The model keeps what they taught, in a checkpoint, which itself holds recent records.
        """
        seconds = _seconds(before, "before")
        with self._lock:
            self.sync()
            self._replica.save()
        return self._store.trim(seconds)

    def close(self) -> None:
        """Settles what is due and disconnects. Nothing is lost if this is never called."""
        with self._lock, closing(self._store.database), suppress(OSError, ValueError):
            self._sync(_NEWS_WORTH_SAVING)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        settings = "".join(f", {name}={value}" for name, value in self._terms.items())
        return f"Agent({self._store.database.driver.title!r}{settings}, floor={self._floor})"

    def __reduce__(self) -> Any:
        raise TypeError("an Agent cannot be copied or pickled; open another on the same store")

    def _sync(self, least_news: int | None) -> None:
        with self._lock:
            self._store.settle()
            self._replica.save_if_due(self._replica.catch_up(), least_news)
            self._until_sync = min(self._replica.place // 8, _DECISIONS_BETWEEN_SYNCS)
            self._next_sync = time.monotonic() + _SECONDS_BETWEEN_SYNCS

    def _try(
        self, id: Id, context: Any, among: Any, k: int, row: dict[str, Any], changes_up_to: int
    ) -> Decision | None:
        bandit = self._replica.bandit
        arms, probabilities = bandit.decide(context, self._floor, among, _DRAWS, k=k)
        decision = Decision(id, list(arms), list(map(float, probabilities)))
        numbers = None if among is None else self._replica.numbers_of(among)
        is_new = self._store.add_decision(
            **row,
            **self._terms,
            awaited=len(decision.arms),
            known=self._replica.place,
            offered=len(self._replica.ids if numbers is None else numbers),
            arms=encode(decision.arms),
            probabilities=encode(decision.probabilities),
            among=None if numbers is None else offers.pack(numbers),
            changes_up_to=changes_up_to,
        )
        return decision if is_new else None


def _new_id() -> str:
    """It cannot be guessed, and rises with time, which keeps an index's recent pages together."""
    return f"{time.time_ns() // 10**6:012x}{os.urandom(10).hex()}"


def _reward(value: float, name: str) -> float:
    if abs(reward := checks.number(value, name)) > LARGEST_REWARD:
        raise ValueError(f"{name} must be rescaled to lie within 1e100, not {reward}")
    return reward


def _seconds(moment: datetime | float, name: str) -> float:
    if isinstance(moment, datetime):
        return moment.timestamp()
    if not isinstance(moment, Real) or math.isnan(moment):
        raise TypeError(f"{name} must be a datetime, or a time as from time.time(), not {moment!r}")
    return float(moment)
