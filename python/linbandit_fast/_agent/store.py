"""What workers read from a store and write to it. Each method is atomic, and harmless to repeat.

Whatever the model learns has a *place* in one order: a change of an arm gets it at once, and a
decision when it settles. Until then a decision's place is 0. Places rise, with gaps. They are given
out under the lock on the store's one row, so whoever sees a place sees all before it.
"""

import json
import os
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from linbandit_fast._agent.database import Database
from linbandit_fast._agent.drivers import Driver
from linbandit_fast._agent.schema import open_tables

Id: TypeAlias = str | int
# The most rows that a transaction settles or deletes, and the most places that one read covers.
BATCH = 4096
# PostgreSQL's index takes keys of about 2,700 bytes.
_LONGEST_ID = 2000

encode: Callable[[Any], str] = json.JSONEncoder(separators=(",", ":")).encode


def encode_id(id: Id, name: str) -> str:
    if len(text := encode(id)) > _LONGEST_ID:
        raise ValueError(f"{name} must be at most {_LONGEST_ID:,} characters long as JSON")
    return text


class Head(NamedTuple):
    """How far the store has come, in places."""

    place: int
    checkpoint: int
    checkpoint_due: int


class Stored(NamedTuple):
    """A decision as it stands. A slot with no reward has None."""

    arms: list[Id]
    probabilities: list[float]
    rewards: list[float | None]
    late: list[float | None] | None
    receipts: str
    is_open: bool


class Store:
    def __init__(self, driver: Driver, arms: Mapping[str, str] | None) -> None:
        """`arms` has ids and records as JSON. With None, the store must exist, and is only read."""
        self.database = database = Database(driver, create=arms is not None)
        self.rows, self._run = database.rows, database.run
        try:
            fill = None if arms is None else lambda: self._change(arms)
            self.key = open_tables(database, fill)
            if arms and self._never_had(arms):
                database.transaction(lambda: self._change(self._never_had(arms, lock=True)))
        except BaseException:
            database.close()
            raise

    def head(self) -> Head:
        sql = "SELECT head, place, checkpoint_due FROM linbandit_store, linbandit_checkpoint"
        return Head(*self.rows(sql)[0])

    # Arms.

    def change_arms(self, records: Mapping[str, str | None]) -> None:
        """A record of None deletes its arm."""
        self.database.transaction(lambda: self._change(records))

    def arm_numbers(self, start: int = 0) -> list[Id]:
        """The ids that the store has ever had, in the order of their numbers."""
        sql = "SELECT id FROM linbandit_arms WHERE number >= :start ORDER BY number"
        return decode_all([id for (id,) in self.rows(sql, start=start)])

    def _never_had(self, arms: Mapping[str, str], lock: bool = False) -> dict[str, str]:
        if lock:
            self._run("UPDATE linbandit_store SET head = head")
        had = {id for (id,) in self.rows("SELECT id FROM linbandit_arms")}
        return {id: record for id, record in arms.items() if id not in had}

    def _change(self, records: Mapping[str, str | None]) -> None:
        self._run(
            "UPDATE linbandit_store SET head = head + :n, last_change = head + :n", n=len(records)
        )
        first = self.head().place - len(records) + 1
        self.database.run_each(
            "INSERT INTO linbandit_arms (number, id) "
            "VALUES ((SELECT coalesce(max(number), -1) + 1 FROM linbandit_arms), :id) "
            "ON CONFLICT (id) DO NOTHING",
            [{"id": id} for id in records],
        )
        self.database.run_each(
            "INSERT INTO linbandit_changes (place, arm, record) VALUES (:place, :arm, :record)",
            [
                {"place": place, "arm": id, "record": record}
                for place, (id, record) in enumerate(records.items(), first)
            ],
        )

    # Decisions and rewards. The usual case of each is one statement.

    def add_decision(self, **columns: Any) -> bool:
        """False if the id exists, or if an arm has changed beyond the place `changes_up_to`."""
        sql = """
            INSERT INTO linbandit_decisions (id, awaited, made, wait, default_reward, known,
                offered, arms, probabilities, rewards, among, context)
            SELECT :id, :awaited, clock(), :wait, :default_reward, :known,
                :offered, :arms, :probabilities, :rewards, :among, :context
            FROM linbandit_store WHERE last_change <= :changes_up_to
            ON CONFLICT (id) DO NOTHING"""
        return self._run(sql, **columns, rewards=_silence(columns["awaited"])) == 1

    def decision(self, id: str) -> Stored | None:
        sql = """
            SELECT arms, probabilities, rewards, coalesce(late, 'null'), receipts,
                place = 0 AND clock() <= made + wait
            FROM linbandit_decisions WHERE id = :id"""
        for *lists, receipts, is_open in self.rows(sql, id=id):
            arms, probabilities, rewards, late = decode_all(lists)
            return Stored(arms, probabilities, rewards, late, receipts, bool(is_open))
        return None

    def add_reward(self, id: str, reward: float, arm: Id | None) -> bool:
        """Whether it counts. A write goes through only if the row is still as it was thought."""
        # By this a call knows its own write, if the connection broke before it heard of the commit.
        receipt = os.urandom(6).hex() + " "
        # The sum keeps a planner from searching all pending decisions instead of the index of ids.
        sql = """
            UPDATE linbandit_decisions
            SET rewards = :new, awaited = awaited - 1, receipts = receipts || :receipt
            WHERE id = :id AND place + 0 = 0 AND clock() <= made + wait AND rewards = :old
                AND arms = coalesce(:arms, arms)"""
        slate = None if arm is None else encode([arm])
        old, new = _silence(1), encode([reward])
        while not self._run(sql, id=id, old=old, new=new, receipt=receipt, arms=slate):
            if (stored := self.decision(id)) is None:
                raise KeyError(f"no decision has the id {id}")
            slot = _slot(stored.arms, arm)
            if receipt in stored.receipts or stored.rewards[slot] is not None:
                return receipt in stored.receipts
            if not stored.is_open and self._add_late(id, reward, slot, stored):
                return False
            slate, old, new = None, encode(stored.rewards), _with(stored.rewards, slot, reward)
        return True

    def _add_late(self, id: str, reward: float, slot: int, stored: Stored) -> bool:
        late = stored.late or [None] * len(stored.arms)
        sql = """
            UPDATE linbandit_decisions SET late = :new
            WHERE id = :id AND coalesce(late, 'null') = :old AND rewards = :rewards"""
        was = {"old": encode(stored.late), "rewards": encode(stored.rewards)}
        return (
            late[slot] is not None
            or self._run(sql, id=id, new=_with(late, slot, reward), **was) == 1
        )

    def settle(self) -> None:
        """Gives places to the decisions before the first one that is still waiting for a reward."""
        due = f"""
            SELECT min(serial), max(serial), count(*) FROM (
                SELECT serial FROM linbandit_decisions WHERE place = 0 AND serial < coalesce((
                    SELECT serial FROM linbandit_decisions
                    WHERE place = 0 AND awaited > 0 AND clock() <= made + wait
                    ORDER BY serial LIMIT 1
                ), {2**63 - 1}) ORDER BY serial LIMIT {BATCH}
            ) AS due"""
        # The last test leaves out a decision whose own commit came after the search.
        place = """
            UPDATE linbandit_decisions
            SET place = serial - :last + (SELECT head FROM linbandit_store)
            WHERE place = 0 AND serial BETWEEN :first AND :last
                AND (awaited = 0 OR clock() > made + wait)"""

        def work() -> None:
            self._run("UPDATE linbandit_store SET head = head + :n", n=last - first + 1)
            self._run(place, first=first, last=last)

        count = BATCH
        while count == BATCH:
            [(first, last, count)] = self.rows(due)
            if count:
                self.database.transaction(work)

    # Learning.

    def lessons(self, after: int, up_to: int) -> tuple[list[Any], int]:
        """What has these places, in order, and the last place that was trimmed.

        A change is (place, None, arm, record, None), and a decision is
        (place, rewards, arms, context, default reward). One statement sees one moment.
        """
        sql = """
            SELECT place, rewards, arms, context, default_reward FROM linbandit_decisions
                WHERE place > :after AND place <= :up_to
            UNION ALL SELECT place, NULL, arm, record, NULL FROM linbandit_changes
                WHERE place > :after AND place <= :up_to
            UNION ALL SELECT -trimmed, NULL, NULL, NULL, NULL FROM linbandit_store
            ORDER BY 1"""
        first, *lessons = self.rows(sql, after=after, up_to=up_to)
        return lessons, -first[0]

    def checkpoint(self) -> tuple[int, bytes]:
        place, model = self.rows("SELECT place, model FROM linbandit_checkpoint")[0]
        return place, model

    def claim_checkpoint(self, place: int, next_due: int) -> bool:
        """True for only one of the workers that find a checkpoint due."""
        sql = "UPDATE linbandit_store SET checkpoint_due = :due WHERE checkpoint_due <= :place"
        return self._run(sql, place=place, due=next_due) == 1

    def save_checkpoint(self, place: int, model: bytes, next_due: int) -> None:
        sql = "UPDATE linbandit_checkpoint SET place = :place, model = :model WHERE place <= :place"

        def work() -> None:
            if self._run(sql, place=place, model=model):
                self._run("UPDATE linbandit_store SET checkpoint_due = :due", due=next_due)

        self.database.transaction(work)

    def trim(self, before: float) -> int:
        """Deletes the decisions that were made before this time and are in the checkpoint."""
        old = "FROM linbandit_decisions WHERE place > 0 AND place <= :up_to AND made < :before"
        search = f"SELECT max(place) FROM (SELECT place {old} ORDER BY place LIMIT {BATCH}) AS old"

        def work() -> int:
            self._run("UPDATE linbandit_store SET trimmed = :last WHERE trimmed < :last", last=last)
            return self._run(f"DELETE {old}", up_to=last, before=before)

        deleted, covered = 0, self.head().checkpoint
        while last := self.rows(search, up_to=covered, before=before)[0][0]:
            deleted += self.database.transaction(work)
        # The changes that were overruled before the oldest decision that is left.
        [(known,)] = self.rows("SELECT min(known) FROM linbandit_decisions")
        [(trimmed,)] = self.rows("SELECT trimmed FROM linbandit_store")
        self._run(
            """DELETE FROM linbandit_changes WHERE place IN (
                SELECT place FROM (
                    SELECT place, record, max(place) OVER (PARTITION BY arm) AS latest
                    FROM linbandit_changes WHERE place <= :up_to
                ) AS changes WHERE place < latest OR record IS NULL)""",
            up_to=trimmed if known is None else min(known, trimmed),
        )
        return deleted


def decode_all(texts: Any) -> list[Any]:
    """One parse of many JSON texts is several times as fast as one for each."""
    values: list[Any] = json.loads(f"[{','.join(texts)}]")
    return values


@lru_cache(16)
def _silence(slots: int) -> str:
    return encode([None] * slots)


def _slot(arms: list[Id], arm: Id | None) -> int:
    if arm is None and len(arms) > 1:
        raise ValueError(f"the decision has {len(arms)} arms, so `arm` must say which is rewarded")
    if arm is not None and arm not in arms:
        raise ValueError(f"arm must be one of the decision's, {arms}, not {arm!r}")
    return 0 if arm is None else arms.index(arm)


def _with(rewards: list[float | None], slot: int, reward: float) -> str:
    return encode([*rewards[:slot], reward, *rewards[slot + 1 :]])
