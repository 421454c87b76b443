"""The tables of a store, and opening or making them.

Users' ids and records are kept as JSON in ASCII, which both databases store whatever it spells.
"""

import os
from collections.abc import Callable

from linbandit_fast._agent.database import Database
from linbandit_fast._agent.drivers import not_a_store

VERSION = 1

_TABLES = """
CREATE TABLE linbandit_store (                  -- one row
    version INTEGER NOT NULL,
    model_key TEXT NOT NULL,                    -- in hexadecimal
    head BIGINT NOT NULL DEFAULT 0,             -- the last place in the order of learning
    last_change BIGINT NOT NULL DEFAULT 0,      -- the place of the last change of an arm
    trimmed BIGINT NOT NULL DEFAULT 0,          -- the last place that was deleted
    checkpoint_due BIGINT NOT NULL DEFAULT 0
);
CREATE TABLE linbandit_checkpoint (             -- one row
    place BIGINT NOT NULL,
    model {bytes}                               -- a saved Bandit that has learnt up to that place
);
CREATE TABLE linbandit_arms (                   -- every id that there has been, numbered from 0
    number BIGINT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE
);
CREATE TABLE linbandit_changes (
    place BIGINT PRIMARY KEY,
    arm TEXT NOT NULL,
    record TEXT                                 -- NULL deletes the arm
);
CREATE TABLE linbandit_decisions (
    serial {serial},
    id TEXT NOT NULL UNIQUE,
    place BIGINT NOT NULL DEFAULT 0,            -- 0 until it settles
    awaited INTEGER NOT NULL,                   -- slots with no reward
    made DOUBLE PRECISION NOT NULL,             -- Unix time, by the clock of the database
    wait DOUBLE PRECISION NOT NULL,
    default_reward DOUBLE PRECISION,
    known BIGINT NOT NULL,                      -- the place up to which its worker had learnt
    offered BIGINT NOT NULL,                    -- the number of eligible arms
    arms TEXT NOT NULL,                         -- this and the next two are lists, by slot
    probabilities TEXT NOT NULL,
    rewards TEXT NOT NULL,                      -- null for silence
    receipts TEXT NOT NULL DEFAULT '',          -- a random word from each call that counted
    late TEXT,                                  -- as rewards, if any came late
    among {bytes},                              -- numbers of arms, packed, or NULL for all
    context TEXT NOT NULL
);
CREATE INDEX linbandit_order ON linbandit_decisions (place, serial);
INSERT INTO linbandit_checkpoint (place) VALUES (0)
"""


def open_tables(database: Database, fill: Callable[[], None] | None) -> bytes:
    """The model's key. An empty database becomes a store if there is a way to `fill` it."""
    driver = database.driver

    def is_store() -> bool:
        found = database.rows(driver.FIND_STORE)
        if (found and not found[0][0]) or (not found and fill is None):
            raise not_a_store(driver.title)
        return bool(found)

    def make() -> None:
        for sql in driver.BEFORE_TABLES:
            database.run(sql)
        if fill is None or is_store():
            return
        for sql in [*_TABLES.format_map(driver.TYPES).split(";"), *driver.AFTER_TABLES]:
            database.run(sql)
        database.run(
            "INSERT INTO linbandit_store (version, model_key) VALUES (:version, :key)",
            version=VERSION,
            key=os.urandom(32).hex(),
        )
        fill()

    if not is_store():
        for sql in driver.claim():
            database.rows(sql)
        database.transaction(make)
    versions = database.rows("SELECT version FROM linbandit_store")
    if len(versions) != 1 or not isinstance(version := versions[0][0], int):
        raise not_a_store(driver.title)
    if version > VERSION:
        raise ValueError(
            f"the store {driver.title} has version {version}, which is newer than {VERSION}; "
            "upgrade linbandit-fast"
        )
    return bytes.fromhex(database.rows("SELECT model_key FROM linbandit_store")[0][0])
